package main

import (
	"time"

	"k8s.io/autoscaler/vertical-pod-autoscaler/pkg/recommender/logic"
	"k8s.io/autoscaler/vertical-pod-autoscaler/pkg/recommender/model"
)

// vpaLimit is the target of VPA's own recommender, with its default settings, after a day of
// the load, unthrottled and repeated. It is the limit of a pod whose limit equals its request.
func vpaLimit(l load) int64 {
	// Once a minute it gets metrics-server's rate over 15 s.
	const window = 15 * time.Second
	used := make([]time.Duration, l.length/window)
	for _, j := range l.jobs {
		used[int(j.at/window)%len(used)] += j.cost
	}
	state := model.NewAggregateContainerState()
	for minute := range 24 * 60 {
		state.AddSample(&model.ContainerUsageSample{
			MeasureStart: time.Unix(1e9+60*int64(minute), 0), Resource: model.ResourceCPU,
			Usage: model.CPUAmountFromCores(float64(used[minute%len(used)]) / float64(window)),
		})
	}
	recommender := logic.CreatePodResourceRecommender(logic.RecommendationConfig{
		SafetyMarginFraction: 0.15, PodMinCPUMillicores: 25, PodMinMemoryMb: 250,
		TargetCPUPercentile: 0.9, LowerBoundCPUPercentile: 0.5, UpperBoundCPUPercentile: 0.95, ConfidenceIntervalCPU: 24 * time.Hour,
		TargetMemoryPercentile: 0.9, LowerBoundMemoryPercentile: 0.5, UpperBoundMemoryPercentile: 0.95, ConfidenceIntervalMemory: 24 * time.Hour,
	})
	return int64(recommender.GetRecommendedPodResources(model.ContainerNameToAggregateStateMap{"app": state})["app"].Target[model.ResourceCPU])
}
