package kube

import (
	"context"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/utils/ptr"
)

// Autoscaler is an HPA that aims for a percentage of a request.
type Autoscaler struct {
	Name    string
	Percent int64
}

// Autoscaler returns the HPA that a change to the pod's request would mislead, or nil.
func (c connection) Autoscaler(ctx context.Context, pod *Pod, resource Resource) (*Autoscaler, error) {
	if pod.Controller == (Owner{}) {
		return nil, nil
	}
	var scalers autoscalingv2.HorizontalPodAutoscalerList
	if err := c.getFrom(autoscalingv2.SchemeGroupVersion, pod.Namespace, "horizontalpodautoscalers").Do(ctx).Into(&scalers); err != nil {
		return nil, err
	}
	for _, scaler := range scalers.Items {
		for _, metric := range scaler.Spec.Metrics {
			name, target := "", autoscalingv2.MetricTarget{}
			if on := metric.Resource; on != nil {
				name, target = string(on.Name), on.Target
			} else if on := metric.ContainerResource; on != nil {
				name, target = string(on.Name), on.Target
			}
			if Resource(name) == resource && target.Type == autoscalingv2.UtilizationMetricType && scales(scaler.Spec.ScaleTargetRef, pod.Controller) {
				return &Autoscaler{scaler.Name, int64(ptr.Deref(target.AverageUtilization, 0))}, nil
			}
		}
	}
	return nil, nil
}

// scales knows a ReplicaSet's owner by name, which spares the daemon the right to read workloads.
func scales(target autoscalingv2.CrossVersionObjectReference, controller Owner) bool {
	kind, _, _ := strings.Cut(controller.Kind, ".")
	if target.Kind == kind {
		return target.Name == controller.Name
	}
	hash, found := strings.CutPrefix(controller.Name, target.Name+"-")
	return kind == "ReplicaSet" && found && !strings.Contains(hash, "-")
}
