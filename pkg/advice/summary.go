// Package advice judges a container from its events. It is pure: it reads no clock, file or API.
package advice

import (
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

const (
	// DefaultBudget is the share of wall time that a container may lose before it is harmed.
	DefaultBudget = 0.01
	// LongStall is the length from which a CPU stall counts against the budget.
	LongStall = 10 * time.Millisecond
	// SaturatedUse is the share of its limit from which a harmed container's demand is unknown.
	SaturatedUse = 0.9
)

// Summary adds up the events of one container. It is a stall.Sink, and its zero value is ready.
type Summary struct {
	stall.Identity
	// Range runs from the Start to the last event. A caller that knows of a later end may set it.
	Range  stall.Interval
	Limits stall.Limits

	Held [stall.Causes]time.Duration
	// Stalls counts CPU stalls, where spans that touch are one stall.
	Stalls  int
	Longest time.Duration
	// Long is the time in CPU stalls of LongStall or more.
	Long time.Duration

	Periods, StalledPeriods int
	// Charged and Throttled are the sums of the periods' Used and Throttled.
	Charged, Throttled time.Duration
	stall.Readings

	Gaps   int
	Unseen time.Duration

	current  stall.Interval
	inPeriod bool
}

// Emit adds an event. Only its part after the Start counts.
func (s *Summary) Emit(_ stall.ID, event stall.Event) {
	switch e := event.(type) {
	case *stall.Start:
		*s = Summary{Identity: e.Identity, Range: stall.Interval{Start: e.Time}}
	case *stall.Limits:
		s.Limits = *e
	case *stall.Span:
		s.addSpan(e)
	case *stall.Period:
		s.addPeriod(e)
	case *stall.Sample:
		s.addSample(e)
	case *stall.Gap:
		s.Gaps++
		s.Unseen += e.Unseen
	}
	s.Range.End = max(s.Range.End, s.Range.Start, event.At())
}

func (s *Summary) inRange(i stall.Interval) stall.Interval {
	return stall.Interval{Start: max(i.Start, s.Range.Start), End: i.End}
}

func (s *Summary) addSpan(span *stall.Span) {
	inside := s.inRange(span.Interval)
	s.Held[span.Cause] += span.Share(span.Held, inside)
	if !span.Cause.IsCPU() || inside.Length() == 0 {
		return
	}
	s.inPeriod = true
	if s.Stalls == 0 || inside.Start > s.current.End {
		s.Stalls++
		s.current = stall.Interval{Start: inside.Start, End: inside.Start}
	}
	before := s.current.Length()
	s.current.End = inside.End
	length := s.current.Length()
	s.Longest = max(s.Longest, length)
	if before >= LongStall {
		s.Long += length - before
	} else if length >= LongStall {
		s.Long += length
	}
}

func (s *Summary) addPeriod(period *stall.Period) {
	inside := s.inRange(period.Interval)
	s.Charged += period.Share(period.Used, inside)
	s.Throttled += period.Share(period.Throttled, inside)
	s.Periods++
	if s.inPeriod {
		s.StalledPeriods++
	}
	s.inPeriod = false
}

func (s *Summary) addSample(sample *stall.Sample) {
	readings := sample.Readings
	if sample.Start < s.Range.Start && sample.Length() > 0 {
		share := float64(s.inRange(sample.Interval).Length()) / float64(sample.Length())
		for m := range stall.Counters {
			readings.Values[m] = int64(float64(readings.Values[m]) * share)
		}
	}
	s.Accumulate(&readings)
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

// CPUStall is the time in which any limit held the container.
func (s *Summary) CPUStall() (total time.Duration) {
	for _, held := range s.Held[:stall.CPUCauses] {
		total += held
	}
	return total
}

// MemoryStall is unknown where the kernel has no PSI for the cgroup.
func (s *Summary) MemoryStall() (time.Duration, bool) { return s.Duration(stall.MemorySome) }

// CPUUsed is the cgroup's own count where there is one, and otherwise what its quota was charged.
func (s *Summary) CPUUsed() (time.Duration, bool) {
	if used, known := s.Duration(stall.CPUUsage); known {
		return used, true
	}
	return s.Charged, s.Limits.Own.CPU.Limited()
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
