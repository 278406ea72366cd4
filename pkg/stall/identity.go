package stall

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	// BudgetAnnotation sets the share of time that a pod may lose.
	BudgetAnnotation = "throttle-trace/stall-budget"
	// IgnoreLabel, set to "true", marks a pod that is meant to be capped.
	IgnoreLabel = "throttle-trace/ignore"
)

// ID stands for an entity from its Start to its End. A restarted container gets a new one.
type ID uint64

// Kind is the kind of an entity. Only containers have periods and spans.
type Kind uint8

const (
	// Container is a pod's container, or a cgroup that goes by its path.
	Container Kind = iota
	// Pod is a pod as a whole.
	Pod
	// Node is the machine.
	Node
)

// Name is what users call an entity: either its Kubernetes names, or a cgroup path.
// It stays the same when a container restarts. Every field is Printable.
type Name struct {
	Namespace string `json:"namespace,omitempty"`
	Pod       string `json:"pod,omitempty"`
	Container string `json:"container,omitempty"`
	Cgroup    string `json:"cgroup,omitempty"`
}

// String returns namespace/pod/container, or the path.
func (n Name) String() string {
	if n.Pod == "" {
		return n.Cgroup
	}
	return strings.TrimSuffix(n.Namespace+"/"+n.Pod+"/"+n.Container, "/")
}

// Compare orders names.
func (n Name) Compare(other Name) int {
	if n.Pod != other.Pod || n.Namespace != other.Namespace {
		return cmp.Or(strings.Compare(n.Namespace, other.Namespace), strings.Compare(n.Pod, other.Pod))
	}
	return cmp.Or(strings.Compare(n.Container, other.Container), strings.Compare(n.Cgroup, other.Cgroup))
}

// Identity says what an entity is.
type Identity struct {
	Kind Kind `json:"kind"`
	Name
	// Path is that of its cgroup, below the mount.
	Path        string `json:"path,omitempty"`
	PodUID      string `json:"pod_uid,omitempty"`
	ContainerID string `json:"container_id,omitempty"`
}

// Printable escapes control characters and invalid UTF-8, so that a name that a workload
// chose stays text in a terminal and is a valid label value.
func Printable(name string) string {
	var text strings.Builder
	for len(name) > 0 {
		r, size := utf8.DecodeRuneInString(name)
		if strconv.IsPrint(r) && (r != utf8.RuneError || size > 1) {
			text.WriteRune(r)
		} else {
			for _, b := range []byte(name[:size]) {
				fmt.Fprintf(&text, `\x%02x`, b)
			}
		}
		name = name[size:]
	}
	return text.String()
}

// Filter selects entities. An empty field matches everything.
type Filter struct {
	Namespace, Pod, Container string
	// Pods selects the pods whose names it matches.
	Pods *regexp.Regexp
	// Cgroup selects that cgroup and all below it.
	Cgroup string
}

// Matches says whether the filter selects an entity.
func (f Filter) Matches(entity *Identity) bool {
	is := func(want, have string) bool { return want == "" || want == have }
	return is(f.Namespace, entity.Namespace) && is(f.Pod, entity.Pod) && is(f.Container, entity.Container) &&
		(f.Pods == nil || f.Pods.MatchString(entity.Pod)) &&
		(f.Cgroup == "" || isAtOrBelow(entity.Path, f.Cgroup))
}

func isAtOrBelow(path, top string) bool {
	rest, found := strings.CutPrefix(path, strings.TrimSuffix(top, "/"))
	return found && (rest == "" || rest[0] == '/')
}

// Filtered passes on the events of the node, and of the entities that a filter selects.
func Filtered(filter Filter, sink Sink) Sink {
	selected := map[ID]bool{}
	return SinkFunc(func(id ID, event Event) {
		if start, ok := event.(*Start); ok && (start.Kind == Node || filter.Matches(&start.Identity)) {
			selected[id] = true
		}
		if selected[id] {
			sink.Emit(id, event)
		}
	})
}
