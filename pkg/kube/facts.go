package kube

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
)

var (
	heapSetting  = regexp.MustCompile(`-Xmx\w+|--max[-_]old[-_]space[-_]size=\d+|\bGOMEMLIMIT\b`)
	sandboxClass = regexp.MustCompile(`gvisor|runsc|kata|firecracker|sandbox`)
)

func podFacts(pod *corev1.Pod) Pod {
	_, static := pod.Annotations[corev1.MirrorPodAnnotationKey]
	class := ptr.Deref(pod.Spec.RuntimeClassName, "")
	facts := Pod{
		Namespace: pod.Namespace, Name: pod.Name, UID: string(pod.UID), NodeName: pod.Spec.NodeName, Generation: pod.Generation,
		Labels: pod.Labels, Annotations: pod.Annotations, QoS: string(pod.Status.QOSClass), Priority: ptr.Deref(pod.Spec.Priority, 0),
		Static: static, Sizer: sizerOf(pod), Own: resourceFacts(pod.Spec.Resources), spec: &pod.Spec,
		Ending: pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed,
		// A class such as nvidia is plain runc, and declares no overhead.
		Sandboxed: class != "" && (len(pod.Spec.Overhead) > 0 || sandboxClass.MatchString(class)),
	}
	if owner := metav1.GetControllerOf(pod); owner != nil {
		facts.Controller = Owner{schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind().String(), owner.Name}
	}
	for _, fields := range pod.ManagedFields {
		if fields.Manager == daemonManager && fields.Time != nil {
			facts.ResizedByDaemon = fields.Time.Time
		}
	}
	facts.noteConditions(pod.Status.Conditions)
	for i := range pod.Spec.Containers {
		facts.Containers = append(facts.Containers, containerFacts(&pod.Spec.Containers[i], pod.Status.ContainerStatuses))
	}
	for i := range pod.Spec.InitContainers {
		spec := &pod.Spec.InitContainers[i]
		container := containerFacts(spec, pod.Status.InitContainerStatuses)
		container.Sidecar = ptr.Deref(spec.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways
		container.Init = !container.Sidecar
		facts.Containers = append(facts.Containers, container)
	}
	return facts
}

// noteConditions prefers a pending resize, which is newer than one in progress.
func (p *Pod) noteConditions(conditions []corev1.PodCondition) {
	for _, c := range conditions {
		switch {
		case c.Status != corev1.ConditionTrue:
		case c.Type == corev1.ContainersReady:
			p.ReadySince = c.LastTransitionTime.Time
		case c.Type == corev1.PodResizePending:
			p.Resize, p.ResizeMessage = cmp.Or(ResizeState(c.Reason), Deferred), c.Message
		case c.Type == corev1.PodResizeInProgress && p.Resize == Settled:
			p.Resize, p.ResizeMessage = cmp.Or(ResizeState(c.Reason), InProgress), c.Message
		}
	}
}

func sizerOf(pod *corev1.Pod) string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(pod.Labels)), maps.Keys(pod.Annotations))
	for _, mark := range [][2]string{
		{"vpaObservedContainers", "VPA"}, {"vpaUpdates", "VPA"}, {"vpaInPlaceUpdated", "VPA"}, {"vpaCpuStartupBoost/", "VPA"},
		{"kueue.x-k8s.io/", "Kueue"}, {"kai.scheduler/", "the KAI scheduler"},
	} {
		if slices.ContainsFunc(keys, func(key string) bool { return strings.HasPrefix(key, mark[0]) }) {
			return mark[1]
		}
	}
	return ""
}

// fixedHeap returns only the setting: the environment also holds secrets.
func fixedHeap(spec *corev1.Container) string {
	words := slices.Concat(spec.Command, spec.Args)
	for _, variable := range spec.Env {
		words = append(words, variable.Name, variable.Value)
	}
	return heapSetting.FindString(strings.Join(words, " "))
}

func containerFacts(spec *corev1.Container, statuses []corev1.ContainerStatus) Container {
	facts := Container{Name: spec.Name, Resources: resourceFacts(&spec.Resources), FixedHeap: fixedHeap(spec)}
	for _, policy := range spec.ResizePolicy {
		if policy.RestartPolicy == corev1.RestartContainer {
			facts.RestartsOn = append(facts.RestartsOn, Resource(policy.ResourceName))
		}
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
		if status.Name != spec.Name {
			continue
		}
		running := status.State.Running
		if facts.Down = running == nil && status.ContainerID != ""; running != nil {
			_, facts.ID, _ = strings.Cut(status.ContainerID, "://")
			facts.Ready, facts.Started = status.Ready, running.StartedAt.Time
		}
	}
	return facts
}
