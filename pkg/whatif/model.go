package whatif

import (
	"math"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

const (
	// phases is how many positions of the work against the periods are tried.
	phases = 4
	// margin is added to the lowest limit that the replay passes.
	margin = 1.06
	// slack widens a range for what the model leaves out: ticks, slices and chance.
	slack = 0.004
	// drift widens it in proportion: the same work takes more or less CPU from run to run.
	drift = 0.08
	// Step is the granularity of limits in millicores: systemd rounds quotas to it.
	Step = 10
	// maxMillicores ends the search for a limit.
	maxMillicores = 1024_000
)

// Model replays a container, and the others that share its pod's quota.
type Model struct {
	// members has the container first.
	members  []member
	pod      stall.Bandwidth
	podFired stall.Time
	within   stall.Interval
	atLeast  time.Duration
}

type member struct {
	*demand
	limit stall.Bandwidth
	burst time.Duration
	fired stall.Time
	made  map[draw][]arrival
}

type draw struct {
	guess guess
	phase int
}

// New makes a model that counts stalls of atLeast or more.
func New(subject *Trace, siblings []*Trace, atLeast time.Duration) *Model {
	m := &Model{pod: subject.Limits.Ancestors.CPU, podFired: subject.ancestorFired, within: subject.Range, atLeast: atLeast}
	for i, t := range append([]*Trace{subject}, siblings...) {
		// The periods of a container with no limit hold the use of its whole pod.
		if i > 0 && (!t.Limits.Own.CPU.Limited() || !subject.Limits.Own.CPU.Limited()) {
			continue
		}
		next := member{demand: infer(t), limit: t.Limits.Own.CPU, burst: t.Limits.Burst, made: map[draw][]arrival{}}
		for _, p := range t.periods {
			if !p.Inferred {
				next.fired = p.End
				break
			}
		}
		m.members = append(m.members, next)
	}
	if !m.members[0].limit.Limited() || m.podFired == 0 {
		m.podFired = m.members[0].fired
	}
	return m
}

// Parallelism is how many CPUs the container uses when it has a backlog.
func (m *Model) Parallelism() float64 { return m.members[0].speed }

// Backlogs returns how often a limit made work pile up, and for how long at most.
func (m *Model) Backlogs() (count int, longest time.Duration) {
	subject := m.members[0]
	for _, b := range subject.backlogs[:subject.stalled] {
		longest = max(longest, b.Length())
	}
	return subject.stalled, longest
}

// Change is what is different in a replay.
type Change struct {
	// Millicores is the new limit, or 0 to keep it.
	Millicores int64
	// OfPod gives that limit to the pod. Otherwise it is the container's, and the pod's moves by
	// as much, since it is the sum of its containers'.
	OfPod bool
	// Threads caps the parallelism, unless it is 0.
	Threads int
	// Burst lets the container save up one more quota.
	Burst bool
}

func withCores(limit stall.Bandwidth, cores float64) stall.Bandwidth {
	limit.Quota = max(time.Duration(cores*float64(limit.Period)), time.Millisecond)
	return limit
}

func (m *Model) limits(change Change) (own, pod stall.Bandwidth) {
	own, pod = m.members[0].limit, m.pod
	cores := float64(change.Millicores) / 1000
	switch {
	case change.Millicores == 0:
	case change.OfPod && own == pod: // the kubelet hands a pod's limit down to a container with none
		own, pod = withCores(own, cores), withCores(pod, cores)
	case change.OfPod || !own.Limited():
		pod = withCores(pod, cores)
	case pod.Limited():
		own, pod = withCores(own, cores), withCores(pod, pod.Cores()+cores-own.Cores())
	default:
		own = withCores(own, cores)
	}
	return own, pod
}

// stallRatio is the result of one replay.
func (m *Model) stallRatio(change Change, d draw) float64 {
	own, pod := m.limits(change)
	period := max(own.Period, pod.Period)
	queues := make([]queue, len(m.members))
	for i, member := range m.members {
		if member.made[d] == nil {
			member.made[d] = member.arrivals(d.guess, period*time.Duration(d.phase)/phases)
		}
		limit, burst, speed := member.limit, member.burst, member.speed
		if i == 0 {
			if limit = own; change.Burst {
				burst = own.Quota
			}
			if change.Threads > 0 {
				speed = min(speed, float64(change.Threads))
			}
		} else if change.OfPod && limit == m.pod {
			limit = pod
		}
		queues[i] = queue{bucket: newBucket(limit, burst, member.fired, m.within.Start), arrivals: member.made[d], speed: speed}
	}
	stalled := replay(queues, newBucket(pod, 0, m.podFired, m.within.Start), m.within.Start, m.within.End.Add(period), m.atLeast)
	return min(1, float64(stalled)/float64(m.within.Length()))
}

// Prediction is a share of wall time, with the range that it should lie in.
type Prediction struct {
	Low, Likely, High float64
}

// Predict replays the container with a change.
func (m *Model) Predict(change Change) Prediction {
	p := Prediction{Low: 1}
	for phase := range phases {
		ratio := m.stallRatio(change, draw{likely, phase})
		p = Prediction{min(p.Low, ratio), p.Likely + ratio/phases, max(p.High, ratio)}
	}
	p.Low = max(0, min(p.Low, m.stallRatio(change, draw{best, 0}))*(1-drift)-slack)
	if p.High = max(p.High, m.stallRatio(change, draw{worst, 0})); p.High > 0 {
		p.High = min(1, p.High*(1+drift)+slack)
	}
	return p
}

// Meets says whether a change keeps the stall within a budget, wherever the periods fall.
func (m *Model) Meets(change Change, budget float64) bool {
	for phase := range phases {
		if m.stallRatio(change, draw{cautious, phase}) > budget {
			return false
		}
	}
	return true
}

// Smallest returns the lowest limit that should meet a budget, or false if none would,
// because another limit is in the way.
func (m *Model) Smallest(ofPod bool, budget float64) (millicores int64, found bool) {
	meets := func(millicores float64) bool {
		return m.Meets(Change{Millicores: int64(math.Ceil(millicores)), OfPod: ofPod}, budget)
	}
	low, high := float64(Step), 1000*m.Parallelism()
	for ; !meets(high); high *= 2 {
		if low = high; high > maxMillicores {
			return 0, false
		}
	}
	for high > low*1.02 {
		if middle := math.Sqrt(low * high); meets(middle) {
			high = middle
		} else {
			low = middle
		}
	}
	return RoundUp(int64(math.Ceil(high * margin))), true
}

// RoundUp returns the next multiple of Step.
func RoundUp(millicores int64) int64 { return (millicores + Step - 1) / Step * Step }
