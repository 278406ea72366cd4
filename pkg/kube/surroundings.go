package kube

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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

// Surroundings fails only if the pod itself cannot be read.
func (u *User) Surroundings(ctx context.Context, namespace, name, uid string) (*Surroundings, error) {
	pod, err := u.Pod(ctx, namespace, name)
	if err != nil {
		return nil, err
	} else if pod.UID != uid && pod.NodeUID() != uid {
		return nil, ErrReplaced
	}
	s := &Surroundings{Pod: *pod}
	parts := []struct {
		name string
		read func(context.Context, *Surroundings) error
	}{{"its workload", u.readOwner}, {"its HPA", u.readAutoscaler}, {"its Events", u.readProbeFailures}, {"its node", u.readNode}, {"LimitRanges and quotas", u.readPolicy}}
	errs := make([]error, len(parts))
	var reads sync.WaitGroup
	for i, part := range parts {
		reads.Go(func() { errs[i] = part.read(ctx, s) })
	}
	reads.Wait()
	for i, err := range errs {
		if err != nil {
			s.Unread = append(s.Unread, parts[i].name)
		}
	}
	return s, nil
}

func (u *User) readOwner(ctx context.Context, s *Surroundings) error {
	if kind, _, _ := strings.Cut(s.Controller.Kind, "."); kind != "Node" {
		s.Owner = Owner{kind, s.Controller.Name}
	}
	follow := func(object metav1.Object) {
		if owner := metav1.GetControllerOf(object); owner != nil {
			s.Owner = Owner{owner.Kind, owner.Name}
		}
	}
	switch s.Owner.Kind {
	case "Job":
		var job batchv1.Job
		if err := u.getFrom(batchv1.SchemeGroupVersion, s.Namespace, "jobs").Name(s.Owner.Name).Do(ctx).Into(&job); err != nil {
			return err
		}
		follow(&job)
	case "ReplicaSet":
		var set appsv1.ReplicaSet
		if err := u.getFrom(appsv1.SchemeGroupVersion, s.Namespace, "replicasets").Name(s.Owner.Name).Do(ctx).Into(&set); err != nil {
			return err
		}
		follow(&set)
		s.TemplateLimits = map[string]int64{}
		for _, c := range set.Spec.Template.Spec.Containers {
			s.TemplateLimits[c.Name] = c.Resources.Limits.Cpu().MilliValue()
		}
	}
	return nil
}

func (u *User) readAutoscaler(ctx context.Context, s *Surroundings) (err error) {
	s.Autoscaler, err = u.Autoscaler(ctx, &s.Pod, CPU)
	return err
}

func (u *User) readProbeFailures(ctx context.Context, s *Surroundings) error {
	var events corev1.EventList
	if err := u.get(s.Namespace, "events").Param("fieldSelector", "reason=Unhealthy,involvedObject.uid="+s.UID).Do(ctx).Into(&events); err != nil {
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

func (u *User) readNode(ctx context.Context, s *Surroundings) error {
	var (
		node corev1.Node
		pods corev1.PodList
	)
	if err := u.get("", "nodes").Name(s.NodeName).Do(ctx).Into(&node); err != nil {
		return err
	}
	// Any resource version will do, which lets the server answer from its cache.
	err := u.get("", "pods").Param("resourceVersion", "0").
		Param("fieldSelector", "status.phase!=Succeeded,status.phase!=Failed,spec.nodeName="+node.Name).Do(ctx).Into(&pods)
	if err != nil {
		return err
	}
	s.Node = &Node{Name: node.Name, Millicores: node.Status.Allocatable.Cpu().MilliValue(), Memory: node.Status.Allocatable.Memory().Value()}
	for i := range pods.Items {
		s.Node.Pods = append(s.Node.Pods, podFacts(&pods.Items[i]))
	}
	return nil
}

func (u *User) readPolicy(ctx context.Context, s *Surroundings) error {
	var (
		ranges corev1.LimitRangeList
		quotas corev1.ResourceQuotaList
	)
	err := errors.Join(u.get(s.Namespace, "limitranges").Do(ctx).Into(&ranges), u.get(s.Namespace, "resourcequotas").Do(ctx).Into(&quotas))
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
