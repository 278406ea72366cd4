package kube

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedappsv1 "k8s.io/client-go/kubernetes/typed/apps/v1"
	typedautoscalingv2 "k8s.io/client-go/kubernetes/typed/autoscaling/v2"
	typedbatchv1 "k8s.io/client-go/kubernetes/typed/batch/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

// ErrReplaced says that a name now belongs to another pod.
var ErrReplaced = errors.New("the pod has been replaced")

// Surroundings is a pod with what bears on a change to it. What could not be read is empty.
type Surroundings struct {
	Pod
	// Owner is the workload whose template the pod comes from. It is empty for a bare pod.
	Owner Owner
	// TemplateLimits has the CPU limit in millicores of each container of a Deployment's template.
	TemplateLimits map[string]int64
	// Autoscaler is the owner's HPA on CPU utilisation, or nil.
	Autoscaler    *Autoscaler
	ProbeFailures []ProbeFailure
	// Node is nil unless it and its pods were read.
	Node *Node
	// LimitOptional says that no LimitRange or ResourceQuota asks for a CPU limit.
	LimitOptional bool
	// Unread lists what could not be read.
	Unread []string
}

// Owner names a workload.
type Owner struct {
	Kind, Name string
}

// Autoscaler is an HPA that aims for a percentage of the CPU request.
type Autoscaler struct {
	Name    string
	Percent int64
}

// ProbeFailure is known to the second. Kubernetes keeps the first and last of a series.
type ProbeFailure struct {
	Container, Kind string
	Time            time.Time
}

// Node is what a node can give, and the pods that are on it.
type Node struct {
	Name               string
	Millicores, Memory int64
	Pods               []Pod
}

// Reader reads with the user's own credentials. It changes nothing.
type Reader struct {
	core        *typedcorev1.CoreV1Client
	apps        *typedappsv1.AppsV1Client
	batch       *typedbatchv1.BatchV1Client
	autoscaling *typedautoscalingv2.AutoscalingV2Client
}

// NewReader finds the cluster that kubectl would use, or returns ErrNoCluster.
func NewReader(kubeconfig string) (*Reader, error) {
	config, err := userConfig(kubeconfig)
	if err != nil {
		return nil, err
	}
	config.WarningHandler = rest.NoWarnings{}
	core, err := typedcorev1.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	// These fail only where that one did.
	return &Reader{core, typedappsv1.NewForConfigOrDie(config), typedbatchv1.NewForConfigOrDie(config), typedautoscalingv2.NewForConfigOrDie(config)}, nil
}

// Surroundings fails only if the pod itself cannot be read.
func (r *Reader) Surroundings(ctx context.Context, namespace, name, uid string) (*Surroundings, error) {
	pod, err := r.core.Pods(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	} else if string(pod.UID) != uid && pod.Annotations[corev1.MirrorPodAnnotationKey] != uid {
		return nil, ErrReplaced
	}
	s := &Surroundings{Pod: podFacts(pod)}
	parts := []struct {
		name string
		read func(context.Context, *corev1.Pod, *Surroundings) error
	}{{"its workload and HPA", r.readOwner}, {"its Events", r.readProbeFailures}, {"its node", r.readNode}, {"LimitRanges and quotas", r.readPolicy}}
	errs := make([]error, len(parts))
	var reads sync.WaitGroup
	for i, part := range parts {
		reads.Go(func() { errs[i] = part.read(ctx, pod, s) })
	}
	reads.Wait()
	for i, err := range errs {
		if err != nil {
			s.Unread = append(s.Unread, parts[i].name)
		}
	}
	return s, nil
}

func (r *Reader) readOwner(ctx context.Context, pod *corev1.Pod, s *Surroundings) error {
	follow := func(object metav1.Object) {
		if owner := metav1.GetControllerOf(object); owner != nil && owner.Kind != "Node" {
			s.Owner = Owner{owner.Kind, owner.Name}
		}
	}
	switch follow(pod); s.Owner.Kind {
	case "":
		return nil
	case "Job":
		job, err := r.batch.Jobs(pod.Namespace).Get(ctx, s.Owner.Name, metav1.GetOptions{})
		if err == nil {
			follow(job)
		}
		return err
	case "ReplicaSet":
		set, err := r.apps.ReplicaSets(pod.Namespace).Get(ctx, s.Owner.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		follow(set)
		s.TemplateLimits = map[string]int64{}
		for _, c := range set.Spec.Template.Spec.Containers {
			s.TemplateLimits[c.Name] = c.Resources.Limits.Cpu().MilliValue()
		}
	}
	scalers, err := r.autoscaling.HorizontalPodAutoscalers(pod.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	for _, scaler := range scalers.Items {
		if target := scaler.Spec.ScaleTargetRef; s.Owner == (Owner{target.Kind, target.Name}) {
			for _, metric := range scaler.Spec.Metrics {
				if on := metric.Resource; on != nil && on.Name == corev1.ResourceCPU && on.Target.Type == autoscalingv2.UtilizationMetricType && on.Target.AverageUtilization != nil {
					s.Autoscaler = &Autoscaler{scaler.Name, int64(*on.Target.AverageUtilization)}
				}
			}
		}
	}
	return nil
}

func (r *Reader) readProbeFailures(ctx context.Context, pod *corev1.Pod, s *Surroundings) error {
	events, err := r.core.Events(pod.Namespace).List(ctx, metav1.ListOptions{FieldSelector: "reason=Unhealthy,involvedObject.uid=" + string(pod.UID)})
	if err != nil {
		return err
	}
	for _, event := range events.Items {
		_, container, _ := strings.Cut(strings.TrimSuffix(event.InvolvedObject.FieldPath, "}"), "{")
		kind, _, _ := strings.Cut(strings.ToLower(event.Message), " ")
		s.ProbeFailures = append(s.ProbeFailures, ProbeFailure{container, kind, event.LastTimestamp.Time})
		if event.FirstTimestamp.Before(&event.LastTimestamp) {
			s.ProbeFailures = append(s.ProbeFailures, ProbeFailure{container, kind, event.FirstTimestamp.Time})
		}
	}
	return nil
}

func (r *Reader) readNode(ctx context.Context, pod *corev1.Pod, s *Surroundings) error {
	node, err := r.core.Nodes().Get(ctx, pod.Spec.NodeName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	// Any resource version will do, which lets the server answer from its cache.
	pods, err := r.core.Pods("").List(ctx, metav1.ListOptions{
		ResourceVersion: "0", FieldSelector: "status.phase!=Succeeded,status.phase!=Failed,spec.nodeName=" + node.Name,
	})
	if err != nil {
		return err
	}
	s.Node = &Node{Name: node.Name, Millicores: node.Status.Allocatable.Cpu().MilliValue(), Memory: node.Status.Allocatable.Memory().Value()}
	for i := range pods.Items {
		s.Node.Pods = append(s.Node.Pods, podFacts(&pods.Items[i]))
	}
	return nil
}

func (r *Reader) readPolicy(ctx context.Context, pod *corev1.Pod, s *Surroundings) error {
	ranges, err := r.core.LimitRanges(pod.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	quotas, err := r.core.ResourceQuotas(pod.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	s.LimitOptional = true
	for _, limits := range ranges.Items {
		for _, rule := range limits.Spec.Limits {
			s.LimitOptional = s.LimitOptional && rule.Max.Cpu().IsZero() && rule.Default.Cpu().IsZero() && rule.MaxLimitRequestRatio.Cpu().IsZero()
		}
	}
	for _, quota := range quotas.Items {
		_, counted := quota.Spec.Hard[corev1.ResourceLimitsCPU]
		s.LimitOptional = s.LimitOptional && !counted
	}
	return nil
}
