package whatif

import (
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

const (
	ms     = time.Millisecond
	period = 100 * ms
	dawn   = stall.Time(time.Hour)
)

func limit(millicores int64) stall.Limit {
	return stall.Limit{CPU: stall.Bandwidth{Quota: period * time.Duration(millicores) / 1000, Period: period}}
}

// bursts is the trace of work that arrives at once, at an offset into every second, for threads that share it.
func bursts(limits stall.Limits, work, offset time.Duration, threads time.Duration) *Trace {
	t, quota := &Trace{}, limits.Own.CPU.Quota
	t.Emit(1, &stall.Start{Instant: stall.Instant{Time: dawn}})
	t.Emit(1, &limits)
	for second := range time.Duration(20) {
		start, from := dawn.Add(second*time.Second), offset
		for left := work; left > 0; start, from = start.Add(period), 0 {
			p := stall.Period{Interval: stall.Interval{Start: start, End: start.Add(period)}, Quota: quota, Used: min(left, quota, (period-from)*threads)}
			held := stall.Interval{Start: start.Add(from + p.Used/threads), End: p.End}
			if left -= p.Used; left > 0 && held.Length() > 0 {
				p.Throttled = held.Length() * threads
				t.Emit(1, &stall.Span{Interval: held, Held: held.Length()})
			}
			t.Emit(1, &p)
		}
	}
	t.Range.End = dawn.Add(20 * time.Second)
	return t
}

func TestBurstsNeedALimitThatFitsThem(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		millicores := rapid.Int64Range(100, 400).Draw(t, "limit")
		threads := time.Duration(rapid.IntRange(1, 4).Draw(t, "threads"))
		work := limit(millicores).CPU.Quota * time.Duration(rapid.IntRange(21, 24).Draw(t, "tenths")) / 10
		trace := bursts(stall.Limits{Own: limit(millicores)}, work, time.Duration(rapid.IntRange(0, 50).Draw(t, "offset"))*ms, threads)
		m := New(trace, nil, 10*ms)
		if count, _ := m.Backlogs(); count != 20 || math.Abs(m.Parallelism()-float64(threads)) > 0.01 {
			t.Fatalf("%d backlogs at a parallelism of %v", count, m.Parallelism())
		}
		// A burst that takes most of a period is seldom held for long, so somewhat less will do.
		fits := float64(work) / float64(period) * 1000
		if smallest, found := m.Smallest(false, 0.01); !found || float64(smallest) < 0.8*fits || float64(smallest) > 1.1*fits+Step {
			t.Fatalf("bursts of %v need %dm", work, smallest)
		}
		before := Prediction{High: 1, Likely: 1}
		for raised := millicores; raised < 3*millicores; raised += millicores / 4 {
			p := m.Predict(Change{Millicores: raised})
			if p.Low > p.Likely || p.Likely > p.High || p.Likely > before.Likely+1e-6 {
				t.Fatalf("%+v at %dm, after %+v", p, raised, before)
			}
			before = p
		}
		if before != (Prediction{}) {
			t.Fatalf("%+v with room to spare", before)
		}
	})
}

func TestThePodsLimitIsSharedWithSiblings(t *testing.T) {
	// Each fits its own limit, and both together do not fit the pod's.
	limits := stall.Limits{Own: limit(500), Ancestors: limit(500)}
	app, sidecar := bursts(limits, 40*ms, 0, 1), bursts(limits, 40*ms, 0, 1)
	alone, together := New(app, nil, 10*ms), New(app, []*Trace{sidecar}, 10*ms)
	if !alone.Meets(Change{}, 0.001) || together.Meets(Change{}, 0.001) || !together.Meets(Change{Millicores: 800, OfPod: true}, 0.001) {
		t.Errorf("alone %+v, together %+v", alone.Predict(Change{}), together.Predict(Change{}))
	}
}

func TestThreadsAndBurstAreReplayed(t *testing.T) {
	parallel := New(bursts(stall.Limits{Own: limit(1000)}, 250*ms, 0, 4), nil, 10*ms)
	if parallel.Meets(Change{}, 0.01) || !parallel.Meets(Change{Threads: 1}, 0.01) {
		t.Error("one thread cannot outrun a whole core")
	}
	for work, want := range map[time.Duration]bool{55 * ms: true, 75 * ms: false} {
		if New(bursts(stall.Limits{Own: limit(300)}, work, 0, 1), nil, 10*ms).Meets(Change{Burst: true}, 0.001) != want {
			t.Errorf("%v with twice 30 ms saved up: want %v", work, want)
		}
	}
}
