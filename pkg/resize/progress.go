package resize

import (
	"fmt"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/advice"
	"github.com/throttle-trace/throttle-trace/pkg/kube"
)

const (
	// answerTime outlasts the API server's own deadline for a request that we gave up on.
	answerTime = 70 * time.Second
	// A deferred resize would land at any later time, when the need may have passed.
	deferredTime = time.Minute
	// The kubelet tries again after an error, and some pass.
	applyTime = 2 * time.Minute
	// A raise has helped if it took away this share of the stall, and this share of what it was predicted to.
	leastGain, leastOfPredicted = 0.1, 0.25
)

// measureTime is how long the effect of a raise is watched.
func measureTime(resource kube.Resource) time.Duration {
	if resource == kube.CPU {
		return shortWait
	}
	return advice.Window
}

// progress returns the state that an entry moves on to, and why. It is pure. seen is of the
// container that the raise was for, and is nil while that is not running or not traced.
func progress(e *Entry, now time.Time, pod *kube.Pod, seen *evidence) (State, string) {
	limit, age := pod.Amount(e.Target).Limit, now.Sub(e.Time)
	switch {
	case e.State == Intended && limit == e.From.Limit && age > answerTime:
		return Unanswered, ""
	case e.State == Overridden || pod.Generation <= e.Generation:
		return e.State, ""
	case !e.mayHaveLeft(limit):
		return Overridden, ""
	case (e.State == Intended || e.State == Unanswered) && limit == e.To.Limit:
		return Accepted, "the patch had arrived"
	case e.State == Withdrawing && limit == e.From.Limit:
		return Withdrawn, ""
	case e.State == Accepted || e.State == Stuck || e.State == Withdrawing:
		return landing(e, age, pod, seen)
	case e.State == Applied && seen != nil:
		return effect(e, seen)
	case e.State == Unhelpful && seen != nil:
		// A good minute shows that the load has changed, and the next harm is a new case.
		if judged := seen.last(advice.Window); judged.Wall() >= advice.Window && stallOf(e.Resource, judged) <= seen.Budget {
			return Done, ""
		}
	}
	return e.State, ""
}

// landing trusts only the cgroups for success: conditions come late, and may be cleared early.
func landing(e *Entry, age time.Duration, pod *kube.Pod, seen *evidence) (State, string) {
	switch {
	case seen != nil && pod.InKernel(e.Harmed, e.Resource, seen.kernel):
		return Applied, ""
	case e.State == Stuck:
	case seen != nil && e.Container != "" && pod.InContainer(e.Harmed, e.Resource, seen.kernel):
		if age > applyTime {
			return Stuck, "the container's cgroup has the new limit and the pod's does not; recreate the pod"
		}
		return Accepted, ""
	case pod.Resize == kube.Infeasible, pod.Resize == kube.Deferred && age > deferredTime:
		return Withdrawing, fmt.Sprintf("the kubelet found it %s: %s", pod.Resize, pod.ResizeMessage)
	case seen != nil && age > applyTime:
		return Withdrawing, fmt.Sprintf("it had not reached the cgroups after %.0f s. %s", age.Seconds(), pod.ResizeMessage)
	}
	return e.State, ""
}

func effect(e *Entry, seen *evidence) (State, string) {
	judged := seen.last(measureTime(e.Resource))
	if judged.Wall() < measureTime(e.Resource) {
		return Applied, ""
	}
	after := stallOf(e.Resource, judged)
	figures := fmt.Sprintf("it stalled for %.1f%% of the time before", 100*e.Before)
	wanted := leastGain * e.Before
	if e.Predicted != nil {
		wanted = max(wanted, leastOfPredicted*(e.Before-*e.Predicted))
		figures += fmt.Sprintf(", %.1f%% was predicted", 100**e.Predicted)
	}
	figures += fmt.Sprintf(", and %.1f%% was measured in the %.0f s after", 100*after, judged.Wall().Seconds())
	// One that was saturated, and still is, stalls about as much and gets more done.
	stillSaturated := e.Resource == kube.CPU && e.Predicted == nil && judged.Throttling(seen.Budget) == advice.Saturated
	if after > seen.Budget && e.Before-after < wanted && !stillSaturated {
		return Unhelpful, figures
	}
	return Done, figures
}
