// Package kube reads the Kubernetes API into plain facts about pods, and sends resizes and events.
package kube

import (
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// Pod is what the API says of a pod.
type Pod struct {
	Namespace, Name, UID string
	Labels, Annotations  map[string]string
	QoS                  string
	Priority             int32
	Static               bool
	Deleting             bool
	// PodLevelResources says that the pod has resources of its own, beside its containers'.
	PodLevelResources bool
	// Resizing says that the kubelet has not finished with an earlier resize, of anyone's.
	Resizing   bool
	Containers []Container
}

// Container is what the API says of one of a pod's containers. Of init containers only sidecars count.
type Container struct {
	Name string
	// ID is the runtime's, and is empty unless the container is running.
	ID      string
	Ready   bool
	Started time.Time
	// CPULimitMillicores is that of the spec, and 0 for none.
	CPULimitMillicores                  int64
	CPURequestMillicores, MemoryRequest int64
	Sidecar                             bool
	// ProbeTimeouts has the timeout of each kind of probe, such as "liveness".
	ProbeTimeouts map[string]time.Duration
	// FixedHeap is a setting that caps its heap, such as -Xmx, or "".
	FixedHeap string
	// RestartsOnCPUResize says that its resizePolicy for CPU is RestartContainer.
	RestartsOnCPUResize bool

	// A patch finds the container by its index, and checks the limit as it is written.
	index    int
	cpuLimit string
}

func podFacts(pod *corev1.Pod) Pod {
	_, static := pod.Annotations[corev1.MirrorPodAnnotationKey]
	facts := Pod{
		Namespace: pod.Namespace, Name: pod.Name, UID: string(pod.UID), Labels: pod.Labels, Annotations: pod.Annotations,
		Static: static, Deleting: pod.DeletionTimestamp != nil,
		QoS: string(pod.Status.QOSClass), Priority: ptr.Deref(pod.Spec.Priority, 0),
		PodLevelResources: pod.Spec.Resources != nil,
		Resizing: slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return (c.Type == corev1.PodResizePending || c.Type == corev1.PodResizeInProgress) && c.Status == corev1.ConditionTrue
		}),
	}
	for index := range pod.Spec.Containers {
		facts.Containers = append(facts.Containers, containerFacts(&pod.Spec.Containers[index], index, pod.Status.ContainerStatuses))
	}
	for index := range pod.Spec.InitContainers {
		if spec := &pod.Spec.InitContainers[index]; spec.RestartPolicy != nil {
			sidecar := containerFacts(spec, index, pod.Status.InitContainerStatuses)
			sidecar.Sidecar = true
			facts.Containers = append(facts.Containers, sidecar)
		}
	}
	return facts
}

// Guaranteed says that its requests and limits must stay equal.
func (p *Pod) Guaranteed() bool { return p.QoS == string(corev1.PodQOSGuaranteed) }

// Container returns the container of a name, or nil.
func (p *Pod) Container(name string) *Container {
	if i := slices.IndexFunc(p.Containers, func(c Container) bool { return c.Name == name }); i >= 0 {
		return &p.Containers[i]
	}
	return nil
}

// Requests adds up the requests of the containers.
func (p *Pod) Requests() (millicores, memory int64) {
	for _, c := range p.Containers {
		millicores, memory = millicores+c.CPURequestMillicores, memory+c.MemoryRequest
	}
	return millicores, memory
}

var heapSetting = regexp.MustCompile(`-Xmx\w+|--max[-_]old[-_]space[-_]size=\d+|\bGOMEMLIMIT\b`)

// fixedHeap returns only the setting: the environment also holds secrets.
func fixedHeap(spec *corev1.Container) string {
	words := slices.Concat(spec.Command, spec.Args)
	for _, variable := range spec.Env {
		words = append(words, variable.Name, variable.Value)
	}
	return heapSetting.FindString(strings.Join(words, " "))
}

func containerFacts(spec *corev1.Container, index int, statuses []corev1.ContainerStatus) Container {
	limit := spec.Resources.Limits.Cpu()
	facts := Container{
		Name: spec.Name, CPULimitMillicores: limit.MilliValue(), index: index, cpuLimit: limit.String(),
		CPURequestMillicores: spec.Resources.Requests.Cpu().MilliValue(), MemoryRequest: spec.Resources.Requests.Memory().Value(), FixedHeap: fixedHeap(spec),
		RestartsOnCPUResize: slices.Contains(spec.ResizePolicy,
			corev1.ContainerResizePolicy{ResourceName: corev1.ResourceCPU, RestartPolicy: corev1.RestartContainer}),
	}
	for kind, probe := range map[string]*corev1.Probe{"liveness": spec.LivenessProbe, "readiness": spec.ReadinessProbe, "startup": spec.StartupProbe} {
		if probe == nil {
			continue
		} else if facts.ProbeTimeouts == nil {
			facts.ProbeTimeouts = map[string]time.Duration{}
		}
		facts.ProbeTimeouts[kind] = time.Duration(probe.TimeoutSeconds) * time.Second
	}
	for _, status := range statuses {
		if running := status.State.Running; status.Name == spec.Name && running != nil {
			_, facts.ID, _ = strings.Cut(status.ContainerID, "://")
			facts.Ready, facts.Started = status.Ready, running.StartedAt.Time
		}
	}
	return facts
}
