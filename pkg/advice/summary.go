// Package advice judges a container from its events. It is pure: it reads no clock, file or API.
package advice

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

const (
	// Window is how much of the past the daemon judges.
	Window = time.Minute
	// DefaultBudget is the share of wall time that a container may lose before it is harmed.
	DefaultBudget = 0.01
	// LongStall is the length from which a CPU stall counts against the budget.
	LongStall = 10 * time.Millisecond
	// SaturatedUse is the share of its limit from which a harmed container's demand is unknown.
	SaturatedUse = 0.9

	// StartUp is how long a pod's container must have run, and be Ready, before it is judged.
	StartUp = time.Minute

	// maxNames bounds the spenders that a summary tells apart, since a workload chooses their names.
	maxNames = 1000
)

// Summary adds up the events of one container. It is a stall.Sink, and its zero value is ready.
type Summary struct {
	stall.Identity
	stall.Tally
	// Range runs from the Start to the last event. A caller that knows of a later end may set it.
	Range stall.Interval

	// Stalls counts CPU stalls, where spans that touch are one stall.
	Stalls  int
	Longest time.Duration
	// Long is the time in CPU stalls of LongStall or more.
	Long time.Duration
	// Harm reaches from the first of those stalls to the end of the last.
	Harm stall.Interval
	// Charged and Throttled are the sums of the periods' Used and Throttled.
	Charged, Throttled time.Duration
	// ThrottledPeriods is what the container's own nr_throttled counts.
	ThrottledPeriods int
	// Spent is the CPU time of all Spenders.
	Spent          time.Duration
	LastOOM        *stall.OOM
	LastContention *stall.Contention
	Gaps           int
	// LastGap is where the last of them ends.
	LastGap stall.Time

	// contentions counts those events, and crowded says that in one the neighbours were busy enough to be the cause.
	contentions int
	crowded     bool
	current     stall.Interval
	spenders    map[[2]string]stall.Spender
}

// Emit adds an event. Only its part after the Start counts.
func (s *Summary) Emit(_ stall.ID, event stall.Event) {
	switch e := event.(type) {
	case *stall.Start:
		*s = Summary{Identity: e.Identity, Range: stall.Interval{Start: e.Time}}
	case *stall.Span:
		event = s.clipSpan(e)
		if e.Cause.IsCPU() {
			s.addStall(s.inRange(e.Interval))
		}
	case *stall.CoarseSpan:
		event = s.clipSpan(&e.Span)
	case *stall.Sample:
		event = s.clipSample(e)
	case *stall.Period:
		if e.Throttled > 0 && !e.Shared {
			s.ThrottledPeriods++
		}
		s.Charged += e.Share(e.Used, s.inRange(e.Interval))
		s.Throttled += e.Share(e.Throttled, s.inRange(e.Interval))
	case *stall.Spenders:
		s.addSpenders(e.Threads)
	case *stall.OOM:
		s.LastOOM = new(*e)
	case *stall.Contention:
		s.addContention(e)
	case *stall.Gap:
		s.Gaps, s.LastGap = s.Gaps+1, max(s.LastGap, e.End)
	}
	s.Add(event)
	if _, ended := event.(*stall.End); ended || event.At() > s.Range.End {
		s.Range.End = max(s.Range.Start, event.At())
	}
}

func (s *Summary) inRange(i stall.Interval) stall.Interval {
	return stall.Interval{Start: max(i.Start, s.Range.Start), End: i.End}
}

func (s *Summary) clipSpan(span *stall.Span) *stall.Span {
	if span.Start >= s.Range.Start {
		return span
	}
	inside := s.inRange(span.Interval)
	return &stall.Span{Interval: inside, Cause: span.Cause, Held: span.Share(span.Held, inside), Throttled: span.Share(span.Throttled, inside)}
}

func (s *Summary) clipSample(sample *stall.Sample) *stall.Sample {
	if sample.Start >= s.Range.Start || sample.Length() == 0 {
		return sample
	}
	clipped := *sample
	clipped.Interval = s.inRange(sample.Interval)
	for m := range stall.Counters {
		clipped.Values[m] = int64(float64(sample.Values[m]) * float64(clipped.Length()) / float64(sample.Length()))
	}
	return &clipped
}

func (s *Summary) addStall(held stall.Interval) {
	if held.Length() == 0 {
		return
	}
	if s.Stalls == 0 || held.Start > s.current.End {
		s.Stalls++
		s.current = stall.Interval{Start: held.Start, End: held.Start}
	}
	before := s.current.Length()
	s.current.End = held.End
	length := s.current.Length()
	s.Longest = max(s.Longest, length)
	if before >= LongStall {
		s.Long += length - before
	} else if length >= LongStall {
		s.Long += length
	}
	if length >= LongStall {
		s.Harm = stall.Interval{Start: cmp.Or(s.Harm.Start, s.current.Start), End: held.End}
	}
}

func (s *Summary) addContention(c *stall.Contention) {
	if len(c.Neighbours) > 0 || s.LastContention == nil {
		s.LastContention = new(*c)
	}
	var used time.Duration
	for _, other := range c.Neighbours {
		used += other.Used
	}
	s.contentions, s.crowded = s.contentions+1, s.crowded || used >= c.Waited/2
}

func (s *Summary) addSpenders(threads []stall.Spender) {
	if s.spenders == nil {
		s.spenders = map[[2]string]stall.Spender{}
	}
	for _, thread := range threads {
		s.Spent += thread.Used
		names := [2]string{thread.Process, thread.Thread}
		if before, seen := s.spenders[names]; seen || len(s.spenders) < maxNames {
			thread.Used, thread.Count = thread.Used+before.Used, max(thread.Count, before.Count)
			s.spenders[names] = thread
		}
	}
}

// Spenders returns who used the CPU in the stalled periods that were inspected, most first.
// Count is the most threads in one period.
func (s *Summary) Spenders() []stall.Spender {
	return slices.SortedFunc(maps.Values(s.spenders), func(a, b stall.Spender) int {
		return cmp.Or(cmp.Compare(b.Used, a.Used), cmp.Compare(a.TID, b.TID))
	})
}

// Wall is the length of the range.
func (s *Summary) Wall() time.Duration { return s.Range.Length() }

// OfWall returns d as a share of the range.
func (s *Summary) OfWall(d time.Duration) float64 {
	if s.Wall() == 0 {
		return 0
	}
	return float64(d) / float64(s.Wall())
}

// CPUUsed is what its own quota was charged, which is up to date. Without one it is the
// cgroup's count as of the last sample.
func (s *Summary) CPUUsed() (time.Duration, bool) {
	if s.Limits.Own.CPU.Limited() {
		return s.Charged, true
	}
	return s.Duration(stall.CPUUsage)
}

// Utilisation is the mean use of the binding CPU limit, and 0 with no limit.
func (s *Summary) Utilisation() float64 {
	limit := s.Limits.Binding().CPU
	if !limit.Limited() {
		return 0
	}
	return s.OfWall(s.Charged) / limit.Cores()
}

// StallRatio is the share of wall time that is compared with the budget.
func (s *Summary) StallRatio() float64 { return s.OfWall(s.Long) }

// Throttling is how a container fares under its CPU limits.
type Throttling uint8

const (
	// Harmless throttling is within the budget.
	Harmless Throttling = iota
	// Harmful throttling is over the budget, although the mean use fits the limit.
	Harmful
	// Saturated is harmful, with so much use that the demand is unknown.
	Saturated
)

// Throttling judges the CPU stalls against a budget.
func (s *Summary) Throttling(budget float64) Throttling {
	switch {
	case s.StallRatio() <= budget:
		return Harmless
	case s.Utilisation() >= SaturatedUse:
		return Saturated
	}
	return Harmful
}
