package main

import (
	"time"

	"k8s.io/autoscaler/vertical-pod-autoscaler/pkg/recommender/logic"
	"k8s.io/autoscaler/vertical-pod-autoscaler/pkg/recommender/model"
)

// Once a minute VPA gets metrics-server's rate over this long.
const vpaWindow = 15 * time.Second

// vpa is VPA's own recommender, with its default settings.
type vpa struct {
	state   *model.AggregateContainerState
	minutes int64
}

func newVPA() *vpa { return &vpa{state: model.NewAggregateContainerState()} }

func (v *vpa) addMinute(usedInWindow time.Duration) {
	v.minutes++
	v.state.AddSample(&model.ContainerUsageSample{
		MeasureStart: time.Unix(1e9+60*v.minutes, 0), Resource: model.ResourceCPU,
		Usage: model.CPUAmountFromCores(float64(usedInWindow) / float64(vpaWindow)),
	})
}

// recommend gives requests in millicores.
func (v *vpa) recommend() (lower, target, upper int64) {
	recommender := logic.CreatePodResourceRecommender(logic.RecommendationConfig{
		SafetyMarginFraction: 0.15, PodMinCPUMillicores: 25, PodMinMemoryMb: 250,
		TargetCPUPercentile: 0.9, LowerBoundCPUPercentile: 0.5, UpperBoundCPUPercentile: 0.95, ConfidenceIntervalCPU: 24 * time.Hour,
		TargetMemoryPercentile: 0.9, LowerBoundMemoryPercentile: 0.5, UpperBoundMemoryPercentile: 0.95, ConfidenceIntervalMemory: 24 * time.Hour,
	})
	got := recommender.GetRecommendedPodResources(model.ContainerNameToAggregateStateMap{"app": v.state})["app"]
	return int64(got.LowerBound[model.ResourceCPU]), int64(got.Target[model.ResourceCPU]), int64(got.UpperBound[model.ResourceCPU])
}

// vpaLimit is the target after a day of the load, unthrottled and repeated. It is the limit
// of a pod whose limit equals its request.
func vpaLimit(l load) int64 {
	used := make([]time.Duration, l.length/vpaWindow)
	for _, j := range l.jobs {
		used[int(j.At/vpaWindow)%len(used)] += j.Cost
	}
	v := newVPA()
	for minute := range 24 * 60 {
		v.addMinute(used[minute%len(used)])
	}
	_, target, _ := v.recommend()
	return target
}
