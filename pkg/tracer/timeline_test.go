package tracer

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

const ms = stall.Time(time.Millisecond)

// arrival is something added to a timeline when the kernel reports it.
type arrival struct {
	at  stall.Time
	add func(*timeline)
}

// Timers of random phases report random waits, with drains at random times. What comes out
// must be exactly the union of the waits, in order, whenever the drains fell.
func TestTimelineEmitsTheUnionOnce(t *testing.T) {
	const period, start = 100 * ms, 1000 * ms
	rapid.Check(t, func(t *rapid.T) {
		var (
			arrivals      []arrival
			want          [stall.CPUCauses]stall.Set
			used, reclaim time.Duration
		)
		millis := func(limit int, name string) stall.Time {
			return stall.Time(rapid.IntRange(0, limit).Draw(t, name)) * ms
		}
		for cause := range stall.CPUCauses {
			phase, since := millis(99, "phase"), stall.Time(0)
			for n := range stall.Time(12) {
				fired := start + phase + (n+1)*period
				if rapid.IntRange(0, 2).Draw(t, "idle") == 0 {
					since = 0
					continue
				}
				// A queue in debt is reported again with the same start.
				if since == 0 || rapid.Bool().Draw(t, "released") {
					since = fired - millis(100, "wait")
				}
				wait := stall.Interval{Start: since, End: fired}
				want[cause].Add(wait)
				arrivals = append(arrivals, arrival{fired, func(l *timeline) { l.addWait(cause, wait) }})
				if cause == stall.OwnLimit {
					used += time.Millisecond
					arrivals = append(arrivals, arrival{fired, func(l *timeline) {
						l.addPeriod(stall.Period{Interval: stall.Interval{Start: fired - period, End: fired}, Used: time.Millisecond})
					}})
				}
			}
		}
		for at := start + 30*ms; at < start+12*period; at += 30*ms + millis(300, "rest") {
			span := stall.Span{Interval: stall.Interval{Start: at - 30*ms, End: at}, Cause: stall.Reclaim, Held: time.Duration(millis(30, "reclaim"))}
			reclaim += span.Held
			arrivals = append(arrivals, arrival{at, func(l *timeline) { l.addMemory(span); l.addNote(&stall.Sample{Interval: span.Interval}) }})
		}
		slices.SortStableFunc(arrivals, func(a, b arrival) int { return cmp.Compare(a.at, b.at) })

		line, out := newTimeline(start), &orderChecker{t: t}
		for _, next := range arrivals {
			if rapid.Bool().Draw(t, "drain") {
				line.flush(next.at-period-ms, 1, out)
			}
			next.add(&line)
		}
		line.close(start)
		line.flush(0, 1, out)

		for cause := range stall.CPUCauses {
			for _, first := range want[:cause] {
				for _, wait := range first {
					want[cause].Remove(wait)
				}
			}
			if !slices.Equal(out.held[cause], want[cause]) {
				t.Fatalf("%v: got %v, want %v", cause, out.held[cause], want[cause])
			}
		}
		if !out.ended || out.used != used || (reclaim-out.reclaim).Abs() > 20*time.Microsecond {
			t.Fatalf("ended %v; used %v of %v; reclaim %v of %v", out.ended, out.used, used, out.reclaim, reclaim)
		}
	})
}

func TestTimelineGivesBackTheRoomOfABacklog(t *testing.T) {
	line, periods := newTimeline(ms), 0
	for at := ms; at <= 10_000*ms; at += ms {
		line.addPeriod(stall.Period{Interval: stall.Interval{Start: at, End: at + ms}})
	}
	count := stall.SinkFunc(func(stall.ID, stall.Event) { periods++ })
	line.flush(9990*ms, 1, count)
	room := cap(line.periods)
	if line.flush(stall.Never, 1, count); room > 100 || periods != 10_000 {
		t.Errorf("it kept room for %d periods, and emitted %d", room, periods)
	}
}

// orderChecker holds a stream to the contract of stall.Event.
type orderChecker struct {
	t             *rapid.T
	at, periodEnd stall.Time
	spans         []stall.Span
	held          [stall.CPUCauses]stall.Set
	used, reclaim time.Duration
	ended         bool
}

func (c *orderChecker) Emit(_ stall.ID, event stall.Event) {
	if event.At() < c.at || c.ended {
		c.t.Fatalf("%+v came after %v", event, c.at)
	}
	c.at = event.At()
	switch e := event.(type) {
	case *stall.Span:
		c.spans = append(c.spans, *e)
		if !e.Cause.IsCPU() {
			c.reclaim += e.Held
			break
		}
		for _, set := range c.held {
			if set.Overlap(e.Interval) > 0 {
				c.t.Fatalf("%+v repeats time", e)
			}
		}
		c.held[e.Cause].Add(e.Interval)
	case *stall.Period:
		if e.Start < c.periodEnd || e.Length() == 0 || (e.Inferred && len(c.spans) == 0) {
			c.t.Fatalf("%+v overlaps, is empty, or was inferred for nothing", e)
		}
		for _, span := range c.spans {
			if span.Clip(e.Interval) != span.Interval || span.Held > span.Length() {
				c.t.Fatalf("%+v is not within %+v", span, e)
			}
		}
		c.spans, c.periodEnd, c.used = nil, e.End, c.used+e.Used
	case *stall.End:
		c.ended = len(c.spans) == 0
	}
}
