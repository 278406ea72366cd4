// Package kube reads the Kubernetes API into plain facts about pods, and sends resizes and events.
package kube

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Pod is what the API says of a pod.
type Pod struct {
	Namespace, Name, UID string
	NodeName             string
	// Generation grows with each change of the spec.
	Generation          int64
	Labels, Annotations map[string]string
	QoS                 string
	Priority            int32
	// Controller is the pod's direct owner, and its kind has the API group, as in ReplicaSet.apps.
	Controller Owner
	Static     bool
	// Ending says that it is being deleted, or has run to its end.
	Ending bool
	// Sandboxed says that its runtime class keeps containers inside a kernel of their own.
	Sandboxed bool
	// Sizer names another system that sets or accounts for its resources, or is "".
	Sizer string
	// ReadySince is when its containers last all became Ready.
	ReadySince time.Time
	// Own holds its pod-level resources.
	Own        Resources
	Containers []Container

	Resize ResizeState
	// ResizeMessage is the kubelet's word on that.
	ResizeMessage string
	// ResizedByDaemon is when a daemon last patched it, by the API server's own record.
	ResizedByDaemon time.Time

	// A patch checks the old values as they are written.
	spec *corev1.PodSpec
}

// ResizeState is how far the kubelet is with the last resize, of anyone's.
type ResizeState string

// The states. Just after a patch, the kubelet has yet to leave Settled.
const (
	Settled    ResizeState = ""
	InProgress ResizeState = "InProgress"
	Error      ResizeState = "Error"
	Deferred   ResizeState = "Deferred"
	Infeasible ResizeState = "Infeasible"
)

// Container is what the API says of one of a pod's containers.
type Container struct {
	Name string
	// ID is the runtime's, and is empty unless the container is running.
	ID      string
	Ready   bool
	Started time.Time
	// Down says that it has run, and does not now.
	Down bool
	Resources
	// Init is an ordinary init container, and Sidecar one that goes on running.
	Init, Sidecar bool
	// ProbeTimeouts has the timeout of each kind of probe, such as "liveness".
	ProbeTimeouts map[string]time.Duration
	// FixedHeap is a setting that caps its heap, such as -Xmx, or "".
	FixedHeap string
	// RestartsOn lists the resources whose resizePolicy is RestartContainer.
	RestartsOn []Resource
}

// Guaranteed says that its requests and limits must stay equal.
func (p *Pod) Guaranteed() bool { return p.QoS == string(corev1.PodQOSGuaranteed) }

// BestEffort says that it has no requests or limits, and can be given none.
func (p *Pod) BestEffort() bool { return p.QoS == string(corev1.PodQOSBestEffort) }

// NodeUID is the UID that containerd and the cgroups know it by, which differs for a static pod.
func (p *Pod) NodeUID() string { return cmp.Or(p.Annotations[corev1.MirrorPodAnnotationKey], p.UID) }

// Critical says that the kubelet evicts others for its sake, and never it.
func (p *Pod) Critical() bool { return p.Static || p.Priority >= 2_000_000_000 }

// Container returns the container of a name, or nil.
func (p *Pod) Container(name string) *Container {
	if i := slices.IndexFunc(p.Containers, func(c Container) bool { return c.Name == name }); i >= 0 {
		return &p.Containers[i]
	}
	return nil
}

// Amount returns what the spec has for a target.
func (p *Pod) Amount(target Target) Amount {
	if container := p.Container(target.Container); container != nil {
		return *container.Of(target.Resource)
	}
	return *p.Own.Of(target.Resource)
}

// Targets lists all that the spec could have a limit for.
func (p *Pod) Targets() []Target {
	targets := []Target{{"", CPU}, {"", Memory}}
	for i := range p.Containers {
		targets = append(targets, Target{p.Containers[i].Name, CPU}, Target{p.Containers[i].Name, Memory})
	}
	return targets
}

// Total adds up the containers that run together.
func (p *Pod) Total(resource Resource) (total Amount) {
	for i := range p.Containers {
		if c := &p.Containers[i]; !c.Init {
			total = Amount{total.Limit + c.Of(resource).Limit, total.Request + c.Of(resource).Request}
		}
	}
	return total
}

// Requests adds up the requests of the containers that run together.
func (p *Pod) Requests() (millicores, memory int64) {
	return p.Total(CPU).Request, p.Total(Memory).Request
}
