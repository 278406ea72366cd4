package resize

import (
	"fmt"
	"slices"
	"strings"

	"github.com/throttle-trace/throttle-trace/pkg/kube"
)

// Obstacle is why a container is not raised. The zero value is none.
type Obstacle struct {
	// Code is for metrics, and Text for people.
	Code, Text string
}

const resumeHint = "; remove the label " + optInLabel + " and add it again to resume"

// BarePod stands for no owner, among owner kinds.
const BarePod = "Pod"

// DefaultOwnerKinds are known to leave a resized pod alone. An operator may recreate one.
func DefaultOwnerKinds() []string {
	return []string{BarePod, "ReplicaSet.apps", "StatefulSet.apps", "DaemonSet.apps", "Job.batch", "ReplicationController"}
}

// allowsOwner takes a kind in any case, with its group or for any group.
func (p Policy) allowsOwner(kind string) bool {
	bare, _, _ := strings.Cut(kind, ".")
	// People name the workload, whose pods belong to something in between.
	above := map[string]string{"ReplicaSet.apps": "Deployment", "Job.batch": "CronJob"}[kind]
	return slices.ContainsFunc(p.OwnerKinds, func(allowed string) bool {
		allowedBare, _, _ := strings.Cut(allowed, ".")
		return strings.EqualFold(allowed, kind) || strings.EqualFold(allowed, bare) || (above != "" && strings.EqualFold(allowedBare, above))
	})
}

// podObstacle holds for all of a pod, however it fares.
func (p Policy) podObstacle(pod *kube.Pod, own settings) Obstacle {
	kind := pod.Controller.Kind
	if kind == "" {
		kind = BarePod
	}
	switch {
	case pod.Static:
		return Obstacle{"static", "a static pod cannot be resized"}
	case pod.Sandboxed:
		return Obstacle{"sandboxed", "its runtime is a sandbox, whose containers have no cgroups on the node"}
	case pod.BestEffort():
		return Obstacle{"best-effort", "the pod is BestEffort, and has no limit to raise"}
	case pod.Sizer != "":
		return Obstacle{"managed", "the pod's resources are managed by " + pod.Sizer}
	case !p.allowsOwner(kind):
		return Obstacle{"owner-kind", fmt.Sprintf("its owner's kind, %s, is not in --resize-owner-kinds", kind)}
	case own.unreadable != nil:
		return Obstacle{"bad-annotation", own.unreadable.Error()}
	}
	return Obstacle{}
}

// containerObstacle holds however a container fares. seen is nil if it is not traced.
func containerObstacle(pod *kube.Pod, container *kube.Container, seen *evidence, pastStartUp bool) Obstacle {
	limit := container.CPU.Limit
	switch {
	case container.Init && pastStartUp:
		return Obstacle{"init-container", "it is an ordinary init container"}
	case container.Init:
	case container.Down:
		return Obstacle{"not-running", "it is not running, and a resize now could leave the pod's cgroup too small"}
	case pastStartUp && seen == nil:
		return Obstacle{"untraced", "its cgroup was not found on the node, or containerd does not name it"}
	case pastStartUp && pod.Guaranteed() && limit > 0 && limit%1000 == 0 && !seen.kernel.Own.CPU.Limited():
		return Obstacle{"exclusive-cpus", "it has exclusive CPUs, or the kubelet sets no quota"}
	}
	return Obstacle{}
}

// obstacle is what stands between a need and its raise, short of the new limit's size.
func (p Policy) obstacle(c *Case, n *need, last *Entry) Obstacle {
	pod, resource := c.Pod, n.resource
	switch general := p.podObstacle(pod, c.settings); {
	case general != Obstacle{}:
		return general
	case slices.ContainsFunc(pod.Containers, func(other kube.Container) bool {
		// A pod's own limit is handed down, so its change can restart any of them.
		return (other.Name == last.Container || last.Container == "") && slices.Contains(other.RestartsOn, resource)
	}):
		return Obstacle{"restart-policy", "its resizePolicy for " + resource.Noun() + " is RestartContainer"}
	case pod.Guaranteed() && !c.settings.allowRequests:
		return Obstacle{"guaranteed", "the pod is Guaranteed, so its limit cannot rise without its request; annotate " + allowAnnotation + ": requests to raise both"}
	case pod.Guaranteed() && pod.Critical():
		return Obstacle{"critical", "the pod is system-critical, so a higher request could evict its neighbours"}
	case n.saturated && !c.settings.allowSaturated:
		return Obstacle{"saturated", "it uses all of its limit, so its demand is unknown; annotate " + allowAnnotation + ": saturated to raise it anyway"}
	case n.contended:
		return Obstacle{"contended", "it waits more for a CPU than for its quota, which a higher limit does not cure"}
	case c.settings.ceilings[resource] == 0:
		return Obstacle{"no-ceiling", "memory is never raised until the daemon has a --max-memory"}
	case last.State == Overridden:
		return Obstacle{"overridden", "someone else changed its limit" + resumeHint}
	case pod.Resize == kube.Infeasible || pod.Resize == kube.Deferred || pod.Resize == kube.Error:
		return Obstacle{"stuck", fmt.Sprintf("an earlier resize of the pod is stuck at %s", pod.Resize)}
	case pod.Resize == kube.Settled && !pod.InKernel(c.Container.Name, resource, c.kernel):
		return Obstacle{"stuck", "its cgroups do not have the limits that its spec asks for; recreate the pod"}
	}
	return Obstacle{}
}
