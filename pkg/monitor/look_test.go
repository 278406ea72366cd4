package monitor

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/container"
	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

func TestLooksOnlyAtTheHarmedAndForFiveSecondsInFiveMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, began := history.New(history.DefaultBytes), time.Now()
		now := func() stall.Time { return stall.Time(time.Hour + time.Since(began)) }
		stalls := []time.Duration{9 * time.Millisecond, 50 * time.Millisecond}
		for id, path := range []string{"/harmless", "/harmed"} {
			h.Emit(stall.ID(id), &stall.Start{Instant: stall.Instant{Time: now()}, Identity: stall.Identity{Name: stall.Name{Cgroup: path}, Path: path}})
		}
		looks := make(chan stall.Interval, 100)
		m := &Monitor{History: h, Wishes: func() map[string]container.Wishes { return nil }, Inspect: func(filter stall.Filter) func() {
			if filter.Cgroup != "/harmed" {
				t.Errorf("looked at %s", filter.Cgroup)
			}
			start := now()
			return func() { looks <- stall.Interval{Start: start, End: now()} }
		}}

		for range 20 * time.Minute / Interval {
			for range 2 * Interval / time.Second {
				time.Sleep(time.Second / 2)
				for id, held := range stalls {
					h.Emit(stall.ID(id), &stall.Span{Interval: stall.Interval{Start: now().Add(-held), End: now()}, Held: held})
				}
			}
			m.Judge(stall.Anchor{Mono: now()})
		}
		if synctest.Wait(); len(looks) != 4 {
			t.Errorf("%d looks in 20 minutes", len(looks))
		}
		for last := (stall.Interval{}); len(looks) > 0; {
			look := <-looks
			if look.Length() > 5*time.Second || look.Start.Sub(last.End) < 5*time.Minute {
				t.Errorf("%v came after %v", look, last)
			}
			last = look
		}
	})
}
