// Package whatif predicts a container's stall under other limits. It works out from the
// periods when work must have arrived, and replays that through a model of the quota. It is pure.
package whatif

import (
	"slices"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// Trace collects the CPU events of one container. It is a stall.Sink, and its zero value is ready.
type Trace struct {
	// Range runs from the Start to the last event. A caller that knows of a later end may set it.
	Range  stall.Interval
	Limits stall.Limits
	// Stalls are those of the container's own limit and its ancestors'.
	Stalls stall.Set

	periods []stall.Period
	// ancestorFired is a time at which an ancestor's timer fired, or 0.
	ancestorFired stall.Time
}

// Emit adds an event.
func (t *Trace) Emit(_ stall.ID, event stall.Event) {
	switch e := event.(type) {
	case *stall.Start:
		*t = Trace{Range: stall.Interval{Start: e.Time}}
	case *stall.Limits:
		t.Limits = *e
	case *stall.Span:
		if e.Cause == stall.OwnLimit || e.Cause == stall.AncestorLimit {
			t.Stalls.Add(e.Interval)
		}
		if e.Cause == stall.AncestorLimit && t.ancestorFired == 0 {
			t.ancestorFired = e.End
		}
	case *stall.Period:
		if e.End == t.ancestorFired && !e.Shared {
			t.ancestorFired = 0 // that span was only cut by the container's own period
		}
		t.periods = append(t.periods, *e)
	}
	t.Range.End = max(t.Range.End, event.At())
}

// free returns the parts of a period in which no limit held the container.
func (t *Trace) free(period *stall.Period, into stall.Set) stall.Set {
	into = append(into[:0], period.Interval)
	for _, held := range t.Stalls.Within(period.Interval) {
		into.Remove(held)
	}
	return into
}

// Parallelism is how many CPUs the container uses when it has a backlog. It is read from
// stalled periods that follow a stalled one, since those begin with work waiting.
func (t *Trace) Parallelism() float64 {
	var speeds, anyStalled []float64
	most, wasStalled := 1.0, false
	for i := range t.periods {
		p := &t.periods[i]
		held := t.Stalls.Overlap(p.Interval)
		most = max(most, float64(p.Used)/float64(p.Length()))
		if ran := p.Length() - held; held > 0 && ran > time.Millisecond {
			speed := float64(p.Used) / float64(ran)
			if p.Throttled > 0 {
				speed = min(speed, max(1, float64(p.Throttled)/float64(held)+0.5)) // no more than the CPUs that were held
			}
			if anyStalled = append(anyStalled, speed); wasStalled {
				speeds = append(speeds, speed)
			}
		}
		wasStalled = held > 0
	}
	const enough = 3
	if len(speeds) < enough {
		speeds = anyStalled
	}
	if len(speeds) == 0 {
		return most
	}
	slices.Sort(speeds)
	return max(most, speeds[len(speeds)*3/4])
}
