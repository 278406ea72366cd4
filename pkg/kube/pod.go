// Package kube reads the Kubernetes API into plain facts about pods, and sends resizes and events.
package kube

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Pod is what the API says of a pod.
type Pod struct {
	Namespace, Name, UID string
	Labels, Annotations  map[string]string
	Guaranteed           bool
	Static               bool
	Deleting             bool
	// PodLevelResources says that the pod has resources of its own, beside its containers'.
	PodLevelResources bool
	// Resizing says that the kubelet has not finished with an earlier resize, of anyone's.
	Resizing   bool
	Containers []Container
}

// Container is what the API says of one of a pod's containers. Init containers are left out.
type Container struct {
	Name string
	// ID is the runtime's, and is empty unless the container is running.
	ID      string
	Ready   bool
	Started time.Time
	// CPULimitMillicores is that of the spec, and 0 for none.
	CPULimitMillicores int64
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
		Guaranteed: pod.Status.QOSClass == corev1.PodQOSGuaranteed, Static: static, Deleting: pod.DeletionTimestamp != nil,
		PodLevelResources: pod.Spec.Resources != nil,
		Resizing: slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return (c.Type == corev1.PodResizePending || c.Type == corev1.PodResizeInProgress) && c.Status == corev1.ConditionTrue
		}),
	}
	for index := range pod.Spec.Containers {
		facts.Containers = append(facts.Containers, containerFacts(pod, index))
	}
	return facts
}

func containerFacts(pod *corev1.Pod, index int) Container {
	spec := &pod.Spec.Containers[index]
	limit := spec.Resources.Limits.Cpu()
	facts := Container{
		Name: spec.Name, CPULimitMillicores: limit.MilliValue(), index: index, cpuLimit: limit.String(),
		RestartsOnCPUResize: slices.Contains(spec.ResizePolicy,
			corev1.ContainerResizePolicy{ResourceName: corev1.ResourceCPU, RestartPolicy: corev1.RestartContainer}),
	}
	for _, status := range pod.Status.ContainerStatuses {
		if running := status.State.Running; status.Name == spec.Name && running != nil {
			_, facts.ID, _ = strings.Cut(status.ContainerID, "://")
			facts.Ready, facts.Started = status.Ready, running.StartedAt.Time
		}
	}
	return facts
}
