package advice

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// Request is a line of a request log.
type Request struct {
	Time     time.Time
	Duration time.Duration
}

// Stamp says which end of a request its time is.
type Stamp string

// The stamps. The zero value is for a log that does not say.
const (
	AtStart Stamp = "start"
	AtEnd   Stamp = "end"
)

// RequestLog is the requests that a container served.
type RequestLog struct {
	Requests []Request
	Stamp    Stamp
}

// RequestImpact is how much of the requests' latency fell in stalls.
type RequestImpact struct {
	// Count is of the requests within the range, and Outside of the others.
	Count, Outside int
	Stamp          Stamp
	// Guessed says that the log did not say which end its times are.
	Guessed     bool
	Percentiles []Percentile
}

// Percentile describes the requests within half a point of one.
type Percentile struct {
	Percent          int
	Latency, Stalled time.Duration
}

// stalls is all the time that a container stood still.
type stalls struct {
	cpu stall.Set
	// memory is in order of ends, and holds only time that was not CPU stall too.
	memory  []stall.Span
	longest time.Duration
}

func collectStalls(events Events) *stalls {
	s := &stalls{}
	events(0, stall.SinkFunc(func(_ stall.ID, event stall.Event) {
		switch span := stall.SpanOf(event); {
		case span == nil:
		case span.Cause.IsCPU():
			s.cpu.Add(span.Interval)
		case span.Cause.IsMemory():
			s.memory = append(s.memory, stall.Span{Interval: span.Interval, Held: span.Held - span.Throttled})
			s.longest = max(s.longest, span.Length())
		}
	}))
	return s
}

func (s *stalls) within(i stall.Interval) time.Duration {
	total := s.cpu.Overlap(i)
	for _, span := range s.memory[sort.Search(len(s.memory), func(n int) bool { return s.memory[n].End > i.Start }):] {
		if span.End > i.End.Add(s.longest) {
			break
		}
		total += span.Share(span.Held, i)
	}
	return min(total, i.Length())
}

func requestImpact(c *Case, within stall.Interval) *RequestImpact {
	all := collectStalls(c.Events)
	if c.Requests.Stamp != "" {
		impact, _ := measureRequests(c, all, within, c.Requests.Stamp)
		return impact
	}
	// Only the right reading lines slow requests up with stalls. Most logs are written at the end.
	impact, stalled := measureRequests(c, all, within, AtEnd)
	if other, more := measureRequests(c, all, within, AtStart); more > stalled {
		impact = other
	}
	impact.Guessed = true
	return impact
}

func measureRequests(c *Case, all *stalls, within stall.Interval, stamp Stamp) (impact *RequestImpact, stalled time.Duration) {
	var served []Percentile
	for _, request := range c.Requests.Requests {
		start := c.Now.MonoTime(request.Time)
		if stamp == AtEnd {
			start = start.Add(-request.Duration)
		}
		if interval := (stall.Interval{Start: start, End: start.Add(request.Duration)}); interval.Clip(within) == interval {
			served = append(served, Percentile{Latency: request.Duration, Stalled: all.within(interval)})
			stalled += served[len(served)-1].Stalled
		}
	}
	impact = &RequestImpact{Count: len(served), Outside: len(c.Requests.Requests) - len(served), Stamp: stamp}
	if len(served) == 0 {
		return impact, 0
	}
	slices.SortFunc(served, func(a, b Percentile) int {
		return cmp.Or(cmp.Compare(a.Latency, b.Latency), cmp.Compare(a.Stalled, b.Stalled))
	})
	for _, percent := range []int{50, 95, 99} {
		middle, reach := (len(served)*percent+99)/100-1, len(served)/200
		var latency, held time.Duration
		for _, request := range served[middle-reach : min(len(served), middle+reach+1)] {
			latency, held = latency+request.Latency, held+request.Stalled
		}
		at := served[middle].Latency
		impact.Percentiles = append(impact.Percentiles, Percentile{percent, at, time.Duration(float64(at) * float64(held) / float64(max(1, latency)))})
	}
	return impact, stalled
}
