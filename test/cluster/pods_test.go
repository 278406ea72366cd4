//go:build e2e

package cluster

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/throttle-trace/throttle-trace/pkg/advice"
	"github.com/throttle-trace/throttle-trace/test/lab"
)

// pod has a first container called app.
type pod struct {
	corev1.Pod
}

type option func(*pod)

func amounts(cpu, memory string) corev1.ResourceList {
	list := corev1.ResourceList{}
	for name, text := range map[corev1.ResourceName]string{corev1.ResourceCPU: cpu, corev1.ResourceMemory: memory} {
		if text != "" {
			list[name] = resource.MustParse(text)
		}
	}
	return list
}

func job(name string, args ...string) corev1.Container {
	return corev1.Container{Name: name, Image: lab.JobImage, Command: []string{"throttle-trace"}, Args: args}
}

// bursty does 30 ms of work a second under 130m. A name may begin with a namespace and a slash.
func bursty(name string, options ...option) *pod {
	p := &pod{corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{}, Annotations: map[string]string{}},
		Spec: corev1.PodSpec{
			TerminationGracePeriodSeconds: new(int64(1)), AutomountServiceAccountToken: new(false), HostNetwork: true, // all three save the emulator time
			Containers: []corev1.Container{job("app", "-work=30ms", "-every=1s", "-all-in", "-log")},
		},
	}}
	p.Namespace, p.Name = split(name)
	p.app().Resources = corev1.ResourceRequirements{Requests: amounts("10m", "16Mi"), Limits: amounts("130m", "64Mi")}
	for _, change := range options {
		change(p)
	}
	return p
}

func split(name string) (namespace, pod string) {
	if namespace, pod, found := strings.Cut(name, "/"); found {
		return namespace, pod
	}
	return "default", name
}

func (p *pod) app() *corev1.Container { return &p.Spec.Containers[0] }

func (p *pod) manifest() string {
	text, _ := json.Marshal(p.Pod) // it is a pod
	return "# " + p.Name + "\n---\n" + string(text) + "\n"
}

func optedIn(p *pod) { p.Labels["throttle-trace/resize"] = "enabled" }

func paused(p *pod) { doing("-paused")(p) }

func guaranteed(p *pod) { p.app().Resources.Requests = nil }

// doing adds flags, of which the last counts.
func doing(args ...string) option {
	return func(p *pod) { p.app().Args = append(p.app().Args, args...) }
}

func limited(cpu, memory string) option {
	return func(p *pod) { p.app().Resources.Limits = amounts(cpu, memory) }
}

func annotated(name, value string) option {
	return func(p *pod) { p.Annotations["throttle-trace/"+name] = value }
}

// create also removes the pods when the step ends.
func (s *site) create(t *testing.T, pods ...*pod) {
	var manifests strings.Builder
	for _, p := range pods {
		manifests.WriteString(p.manifest())
	}
	s.Apply(t, manifests.String())
	t.Cleanup(func() {
		remove := s.Command("delete", "--filename=-", "--ignore-not-found", "--wait=false")
		remove.Stdin = strings.NewReader(manifests.String())
		lab.Output(t, remove)
	})
}

func (s *site) get(t *testing.T, name string) *pod {
	var p pod
	namespace, name := split(name)
	lab.Check(t, json.Unmarshal([]byte(s.Kubectl(t, "--namespace="+namespace, "get", "pod", name, "--output=json")), &p.Pod))
	return &p
}

// cgroups is a shell pattern for those of a pod's running containers, or of the one named.
func (p *pod) cgroups(only string) string {
	var patterns []string
	for _, status := range slices.Concat(p.Status.ContainerStatuses, p.Status.InitContainerStatuses) {
		if status.State.Running != nil && (only == "" || status.Name == only) {
			class := strings.TrimPrefix(strings.ToLower(string(p.Status.QOSClass)), "guaranteed")
			patterns = append(patterns, fmt.Sprintf("/sys/fs/cgroup/kubepods/%s/pod%s/%s", class, p.UID, strings.TrimPrefix(status.ContainerID, "containerd://")))
		}
	}
	return strings.Join(patterns, " ")
}

// read returns a file of the cgroup of a pod's app.
func (s *site) read(t *testing.T, p *pod, file string) string {
	return s.Node.Run(t, "cat "+p.cgroups("app")+"/"+file)
}

// pastStartUp waits until the pods are.
func (s *site) pastStartUp(t *testing.T, names ...string) (pods []*pod) {
	for _, name := range names {
		var p *pod
		s.Until(t, name+" to be ready", lab.StartTimeout, func() bool {
			p = s.get(t, name)
			return len(p.Status.ContainerStatuses) > 0 && !slices.ContainsFunc(p.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return !c.Ready })
		})
		for _, status := range p.Status.ContainerStatuses {
			time.Sleep(time.Until(status.State.Running.StartedAt.Add(advice.StartUp + time.Second)))
		}
		pods = append(pods, p)
	}
	return pods
}

// begin starts the work of paused pods.
func (s *site) begin(t *testing.T, pods ...*pod) {
	var cgroups []string
	for _, p := range pods {
		cgroups = append(cgroups, p.cgroups(""))
	}
	s.Node.Run(t, "for cgroup in "+strings.Join(cgroups, " ")+"; do read pid <$cgroup/cgroup.procs; kill -USR1 $pid; done")
}

// events returns the daemon's on a pod in the order of their arrival, each as its reason and its message.
func (s *site) events(t *testing.T, name string) string {
	namespace, name := split(name)
	return s.Kubectl(t, "--namespace="+namespace, "get", "events", "--sort-by=.metadata.resourceVersion", "--field-selector=source=throttle-trace,involvedObject.name="+name,
		`--output=jsonpath={range .items[*]}{.reason}: {.message}{"\n"}{end}`)
}

// awaitEvent waits for an Event that has all the words.
func (s *site) awaitEvent(t *testing.T, name string, timeout time.Duration, words ...string) {
	t.Helper()
	for deadline := time.Now().Add(timeout); ; time.Sleep(2 * time.Second) {
		all := s.events(t, name)
		for event := range strings.Lines(all) {
			if !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(event, word) }) {
				t.Log(name, strings.TrimSpace(event))
				return
			}
		}
		if time.Now().After(deadline) {
			t.Errorf("%s has no Event with %q, but:\n%s", name, words, all)
			return
		}
	}
}

// patches is the API server's own count of the changes to its spec.
func (p *pod) patches() int { return int(p.Generation - 1) }

func (s *site) checkPatches(t *testing.T, want int, names ...string) {
	t.Helper()
	for _, name := range names {
		if got := s.get(t, name).patches(); got != want {
			t.Errorf("%s has had %d patches, want %d:\n%s", name, got, want, s.events(t, name))
		}
	}
}
