package resize

import (
	"fmt"
	"math"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/advice"
	"github.com/throttle-trace/throttle-trace/pkg/kube"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
	"github.com/throttle-trace/throttle-trace/pkg/whatif"
)

const (
	// minEvidence is how long throttling must have gone on.
	minEvidence = 10 * time.Second
	// leadIn takes in the work that came before the first stall, and caused it.
	leadIn = 200 * time.Millisecond

	stepFactor   = 1.25
	stepPressure = 0.10

	// A predicted raise is by a factor within these.
	leastFactor, mostFactor, mostFactorIfUnsure = 1.3, 4, 2
	unluckyStall                                = 200 * time.Millisecond

	// spare is added for what a short time cannot show.
	spare = 1.08

	// contendedShare of the time spent waiting for a CPU, beyond the throttling, is worth heeding.
	contendedShare = 0.05
)

// evidence is what the tracer saw of a container in its present run.
type evidence struct {
	advice.Case
	// kernel holds the limits in its cgroups.
	kernel stall.Limits
	// since is where start-up, and the time under earlier limits, end.
	since stall.Time
}

// last judges the last while, or what there is of it.
func (e *evidence) last(d time.Duration) *advice.Explanation {
	return advice.Assess(e.Case, max(e.since, e.Now.Mono.Add(-d)))
}

// need is harm that a higher limit should cure.
type need struct {
	resource kube.Resource
	// byPod says that the limit which hurts is the pod's.
	byPod bool
	// stall is the share of wall time that it lost.
	stall                float64
	saturated, contended bool
	// stepwise says that the raise is not predicted, so that the next must wait longer.
	stepwise bool
	story    string
	// size gives the limit to go to, or 0 if none would do.
	size func(change kube.Change) int64
	// predict gives the stall to expect after a change. It may be nil.
	predict func(change kube.Change) float64
}

func stepUp(change kube.Change) int64 {
	return int64(math.Ceil(float64(change.From.Limit) * stepFactor))
}

func cpuNeed(e *evidence, rule Rule) *need {
	judged := e.last(advice.Window)
	if judged.Gaps > 0 {
		judged = advice.Assess(e.Case, judged.LastGap.Add(time.Microsecond))
	}
	if judged.Wall() < minEvidence || judged.Throttling(e.Budget) == advice.Harmless {
		return nil
	}
	if rule == Predict {
		// The quiet time before a load began would thin out its stall, and the limit would come out too low.
		if judged.Harm.Length() < minEvidence {
			return nil
		}
		judged = advice.Assess(e.Case, max(judged.Range.Start, judged.Harm.Start.Add(-leadIn)))
	}
	held := judged.CPUStall()
	// Reclaim burns quota, so thrash is to be cured first.
	if judged.HeldFromInside() || (judged.Thrashing() && judged.MemoryLoss() > held) {
		return nil
	}
	waited, _ := judged.Duration(stall.CPUSome)
	n := &need{
		resource: kube.CPU, byPod: judged.HeldByPod(), stall: judged.StallRatio(), size: stepUp,
		saturated: judged.Throttling(e.Budget) == advice.Saturated,
		// PSI counts both throttling and waiting for a CPU.
		contended: judged.Verdict == advice.Contended || (waited > 2*held && judged.OfWall(waited-held) > contendedShare),
		story: fmt.Sprintf("it stood still for %.0f%% of the last %.0f s, for up to %d ms at a time",
			100*judged.OfWall(held), judged.Wall().Seconds(), judged.Longest.Milliseconds()),
	}
	if n.stepwise = rule == Step || n.saturated; n.stepwise && !limitCausesPressure(judged.Summary) {
		return nil
	} else if n.saturated {
		return n
	}
	model := e.Model(judged.Summary)
	n.predict = func(change kube.Change) float64 {
		return model.Predict(whatif.Change{Millicores: change.To.Limit, OfPod: change.Container == ""}).Likely
	}
	if n.stepwise {
		return n
	}
	backlogs, longest := model.Backlogs()
	if backlogs < advice.MinBacklogs {
		return nil
	}
	n.size = func(change kube.Change) int64 {
		// In a short time one unlucky burst would decide alone, and a raise cannot be taken back.
		// If it was no accident, the next raise will meet it.
		luck := judged.OfWall(unluckyStall) - float64(unluckyStall)/float64(advice.Window)
		smallest, found := model.Smallest(change.Container == "", e.Budget+luck)
		limit, most := change.From.Limit, int64(mostFactor)
		if !found {
			return 0
		} else if longest > advice.LongBacklog {
			most = mostFactorIfUnsure
		}
		return min(max(int64(float64(smallest)*spare), int64(float64(limit)*leastFactor)), roundDown(kube.CPU, limit*most))
	}
	return n
}

// limitCausesPressure tells throttling from contention, which PSI counts alike and which
// a higher limit does not cure. Without PSI, the traced stall stands in for it.
func limitCausesPressure(s *advice.Summary) bool {
	// The pod's limit is the sum of its containers', so it rises with them.
	held := s.OfWall(s.Held[stall.OwnLimit] + s.Held[stall.AncestorLimit])
	pressure := held
	if average, known := s.Get(stall.CPUSomeAvg60); known {
		pressure = float64(average) / 100 / 100
	}
	return pressure > stepPressure && held >= pressure/2
}

// memoryNeed asks for harm that began over a minute ago, and has not let up.
func memoryNeed(e *evidence) *need {
	spans := []time.Duration{20 * time.Second, 40 * time.Second, advice.Window, advice.Window + 4*time.Second}
	var (
		judged        *advice.Explanation
		covered, lost time.Duration
	)
	for _, span := range spans {
		judged = e.last(span)
		if judged.Wall() < span || float64(judged.MemoryLoss()-lost) <= e.Budget*float64(span-covered) {
			return nil
		}
		covered, lost = span, judged.MemoryLoss()
	}
	limits := judged.Limits.Binding()
	workingSet, _ := judged.WorkingSet()
	// What is read once also keeps a cgroup at its limit, and would only fill a larger one.
	switch verdict := judged.MemoryVerdict(); {
	case verdict == advice.MemoryLimit && judged.Thrashing():
	case verdict == advice.MemoryHigh && (judged.Thrashing() || workingSet >= limits.MemoryHigh*9/10):
	default:
		return nil
	}
	// The pod's cgroup also holds the sandbox, so it fills first where the two limits are equal.
	own := judged.Limits.Own
	full := own.MemoryMax > 0 && (judged.Held[stall.MemoryHigh] > 0 || judged.Values[stall.MemoryUsage] >= own.MemoryMax*8/10)
	return &need{
		resource: kube.Memory, byPod: !full, stall: judged.OfWall(lost), stepwise: true, size: stepUp,
		story: fmt.Sprintf("it waited for memory for %.0f%% of the last %.0f s, at its limit", 100*judged.OfWall(lost), judged.Wall().Seconds()),
	}
}

// stallOf is the share of time that a resource's limit is blamed for.
func stallOf(resource kube.Resource, judged *advice.Explanation) float64 {
	if resource == kube.CPU {
		return judged.StallRatio()
	}
	return judged.OfWall(judged.MemoryLoss())
}
