// Package remote finds, from outside a cluster, the pods that a user means and the daemons that have seen them.
package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/throttle-trace/throttle-trace/pkg/kube"
)

// Query is what the user typed.
type Query struct {
	// Target is a pod, KIND/NAME, or "".
	Target, Selector, Node string
	// Namespace is "" for the context's, or for all where a node is named.
	Namespace     string
	AllNamespaces bool
	// Past says that pods which have gone count too.
	Past bool
}

// Scope is whom a query means.
type Scope struct {
	// Namespace is "" for all.
	Namespace string
	// Names matches the pods, and is nil for all of them.
	Names *regexp.Regexp
	// Pods are those that exist now, if the query names or selects any.
	Pods []kube.Pod
	// Nodes is nil for all.
	Nodes []string
}

// kind is a kind of workload. Its pods are named for it, and then as suffix has it.
type kind struct {
	group, singular, short, suffix string
}

// random is the alphabet of Kubernetes' generated names.
const random = "[bcdfghjklmnpqrstvwxz2456789]"

func kindOf(typed string) (kind, bool) {
	kinds := []kind{
		{"", "pod", "po", ""}, {"", "node", "no", ""},
		{"apps", "deployment", "deploy", "-" + random + "{5,10}-" + random + "{5}"},
		{"apps", "statefulset", "sts", `-\d+`},
		{"apps", "daemonset", "ds", "-" + random + "{5}"},
		{"apps", "replicaset", "rs", "-" + random + "{5}"},
		{"batch", "job", "job", `(-\d+)?-` + random + "{5}"},
	}
	typed, _, _ = strings.Cut(strings.ToLower(typed), ".")
	i := slices.IndexFunc(kinds, func(k kind) bool { return typed == k.singular || typed == k.singular+"s" || typed == k.short })
	return kinds[max(i, 0)], i >= 0
}

// Resolve reads no more than it needs, so that a viewer needs few rights.
func Resolve(ctx context.Context, user *kube.User, q Query) (Scope, error) {
	typedKind, name, hasKind := strings.Cut(q.Target, "/")
	if !hasKind {
		typedKind, name = "pod", q.Target
	}
	k, known := kindOf(typedKind)
	if k.singular == "node" {
		q.Node, name = name, ""
	}
	switch {
	case !known || strings.HasSuffix(q.Target, "/"):
		return Scope{}, fmt.Errorf("cannot make sense of %q: give a pod, or deployment/NAME, statefulset/, daemonset/, replicaset/, job/ or node/", q.Target)
	case name != "" && (q.Selector != "" || q.AllNamespaces):
		return Scope{}, errors.New("a name cannot go with --selector or --all-namespaces")
	}
	s := Scope{Namespace: cmp.Or(q.Namespace, user.Namespace)}
	if q.AllNamespaces || (q.Node != "" && q.Namespace == "" && name == "") {
		s.Namespace = ""
	}
	var err error
	switch {
	case name != "":
		err = s.findNamed(ctx, user, k, name, q.Past)
	case q.Selector != "":
		if s.Pods, err = user.Pods(ctx, s.Namespace, q.Selector); err == nil && len(s.Pods) == 0 {
			err = fmt.Errorf("no pod matches %q in %s", q.Selector, cmp.Or(s.Namespace, "any namespace"))
		}
		s.match()
	case s.Namespace != "" && q.Node == "" && !q.Past:
		var pods []kube.Pod
		pods, err = user.Pods(ctx, s.Namespace, "")
		s.Nodes = nodesOf(pods)
	}
	// Pods that have gone may have been anywhere.
	if q.Node != "" {
		s.Nodes = []string{q.Node}
	} else if len(s.Pods) > 0 && (!q.Past || q.Selector != "") {
		s.Nodes = nodesOf(s.Pods)
	}
	return s, err
}

func (s *Scope) findNamed(ctx context.Context, user *kube.User, k kind, name string, past bool) (err error) {
	if k.singular == "pod" {
		var pod *kube.Pod
		if pod, err = user.Pod(ctx, s.Namespace, name); err == nil {
			s.Pods = []kube.Pod{*pod}
		}
	} else {
		var selector string
		if selector, err = user.Selector(ctx, k.group, k.singular+"s", s.Namespace, name); err == nil {
			s.Pods, err = user.Pods(ctx, s.Namespace, selector)
		}
	}
	s.match(regexp.QuoteMeta(name) + k.suffix)
	if apierrors.IsNotFound(err) && past {
		return nil
	} else if apierrors.IsNotFound(err) {
		return fmt.Errorf("%w in namespace %s; for one that has gone, give --since", err, s.Namespace)
	}
	return err
}

// match adds the names of the pods, since a long name is cut and then fits no pattern.
func (s *Scope) match(patterns ...string) {
	for _, pod := range s.Pods {
		patterns = append(patterns, regexp.QuoteMeta(pod.Name))
	}
	s.Names = regexp.MustCompile("^(" + strings.ToValidUTF8(strings.Join(patterns, "|"), "?") + ")$")
}

// nodesOf is nil if no pod has a node yet.
func nodesOf(pods []kube.Pod) (nodes []string) {
	for _, pod := range pods {
		if pod.NodeName != "" {
			nodes = append(nodes, pod.NodeName)
		}
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
}
