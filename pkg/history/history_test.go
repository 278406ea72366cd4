package history

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"runtime"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

const (
	microsecond = stall.Time(time.Microsecond)
	period      = 100 * time.Millisecond
	dawn        = stall.Time(time.Hour)
)

// transcript is a sink that keeps events as text, since they are reused.
type transcript []string

func (t *transcript) Emit(id stall.ID, event stall.Event) {
	*t = append(*t, fmt.Sprintf("%d %T %#v", id, event, reflect.ValueOf(event).Elem()))
}

func start(name string) *stall.Start {
	return &stall.Start{Instant: stall.Instant{Time: dawn}, Identity: stall.Identity{Name: stall.Name{Cgroup: name}, Path: name}}
}

// events draws the life of one container.
func events(t *rapid.T) []stall.Event {
	all, now := []stall.Event{start("/a")}, dawn
	duration := func() time.Duration { return time.Duration(rapid.Int64Range(0, 3e5).Draw(t, "µs")) * time.Microsecond }
	for range rapid.IntRange(0, 400).Draw(t, "events") {
		now = now.Add(duration()) + microsecond
		within, instant := stall.Interval{Start: now.Add(-duration()), End: now}, stall.Instant{Time: now}
		switch rapid.IntRange(0, 7).Draw(t, "kind") {
		case 0:
			all = append(all, &stall.Span{Interval: within, Cause: stall.Cause(rapid.IntRange(0, int(stall.Causes)-1).Draw(t, "cause")), Held: duration()})
		case 1:
			sample := &stall.Sample{Interval: within, Throttled: rapid.Bool().Draw(t, "throttled")}
			for m := range stall.Measures {
				if rapid.Bool().Draw(t, "known") {
					sample.Set(m, rapid.Int64().Draw(t, "value"))
				}
			}
			all = append(all, sample)
		case 2:
			limit := stall.Limit{CPU: stall.Bandwidth{Quota: duration(), Period: duration()}, MemoryMax: rapid.Int64().Draw(t, "bytes")}
			all = append(all, &stall.Limits{Instant: instant, Own: limit, Burst: duration(), Ancestors: stall.Limit{MemoryHigh: 7}})
		case 4:
			name := stall.Printable(rapid.String().Draw(t, "name"))
			all = append(all,
				&stall.CoarseSpan{Span: stall.Span{Interval: within, Cause: stall.Refault, Held: duration(), Throttled: duration()}},
				&stall.Spenders{Interval: within, Threads: []stall.Spender{{Process: name, Thread: "GC", PID: 1, TID: 2, Count: 3, Used: duration()}, {}}},
				&stall.Contention{Interval: within, Waited: duration(), Weight: 1, ParentWeight: 2, Neighbours: []stall.Neighbour{{Name: name, Used: duration()}}},
				&stall.OOM{Instant: instant, Cause: stall.NodeMemory, PID: 1, Process: name, Usage: 2, Limit: 3})
		case 3:
			all = append(all, &stall.Gap{Interval: within, Loss: stall.WalkCut, Unseen: duration()}, &stall.Resize{Instant: instant, FromMillicores: 1, ToMillicores: 2})
		default:
			all = append(all, &stall.Period{
				Interval: within, Quota: duration(), Used: duration(), Throttled: duration(),
				Shared: rapid.Bool().Draw(t, "shared"), Inferred: rapid.Bool().Draw(t, "inferred"),
			})
		}
	}
	return append(all, &stall.End{Instant: stall.Instant{Time: now}})
}

func sent(s *Subscription) []byte {
	var stream bytes.Buffer
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	_ = s.Send(ended, &stream) // a buffer takes everything
	return stream.Bytes()
}

func TestEventsComeBackAsTheyWent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := New(DefaultBytes)
		subscription := h.Subscribe(stall.Filter{}, 0)
		var want, streamed, replayed transcript
		for _, event := range events(t) {
			want.Emit(1, event)
			h.Emit(1, event)
		}
		h.Replay(1, 0, &replayed)
		if err := Read(bytes.NewReader(sent(subscription)), &streamed, nil); err != nil {
			t.Fatal(err)
		}
		if !slices.Equal(streamed, want) || !slices.Equal(replayed, want) {
			t.Fatalf("want %v\nstreamed %v\nreplayed %v", want, streamed, replayed)
		}
	})
}

func TestReplayBeginsWithTheLimitsThatHeld(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h, all := New(DefaultBytes), events(t)
		after := all[rapid.IntRange(0, len(all)-1).Draw(t, "from")].At() + 1
		begin := start("/a")
		begin.Time = after
		var want, got, held transcript
		want.Emit(1, begin)
		for _, event := range all {
			h.Emit(1, event)
			if _, isLimits := event.(*stall.Limits); event.At() >= after {
				want.Emit(1, event)
			} else if isLimits {
				held = nil
				held.Emit(1, event)
			}
		}
		if want = slices.Insert(want, 1, held...); after > all[len(all)-1].At() {
			want = nil // it had ended
		}
		if h.Replay(1, after, &got); !slices.Equal(got, want) {
			t.Fatalf("want %v after %v\ngot %v", want, held, got)
		}
	})
}

func TestDamagedStreamIsAnErrorAndNoPanic(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := New(0)
		subscription := h.Subscribe(stall.Filter{}, 0)
		for _, event := range events(t) {
			h.Emit(1, event)
		}
		stream, discard := sent(subscription), stall.SinkFunc(func(stall.ID, stall.Event) {})
		if err := Read(bytes.NewReader(stream[:len(stream)-1]), discard, nil); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Fatalf("a cut stream gave %v", err)
		}
		at := rapid.IntRange(0, len(stream)-1).Draw(t, "at")
		stream[at] ^= byte(rapid.IntRange(1, 255).Draw(t, "bits"))
		if err := Read(bytes.NewReader(stream), discard, nil); at < len(streamHeader) && err == nil {
			t.Fatal("a foreign header was accepted")
		}
	})
}

// busy gives containers 1 to n a period every 100 ms. The first `stalling` stall in each.
func busy(h *History, n, stalling stall.ID, length time.Duration) (end stall.Time) {
	for id := range n {
		h.Emit(id+1, start(fmt.Sprint("/", id+1)))
	}
	var (
		p    stall.Period
		span stall.Span
	)
	for step := range length / period {
		jitter := func(step time.Duration) time.Duration { return step * 37 % 200 * time.Microsecond }
		p.Interval = stall.Interval{Start: dawn.Add(step*period + jitter(step)), End: dawn.Add((step+1)*period + jitter(step+1))}
		p.Quota, p.Used = 50*time.Millisecond, 9*time.Millisecond+jitter(step)
		span = stall.Span{Interval: stall.Interval{Start: p.End.Add(-period / 2), End: p.End}, Held: period / 2}
		for id := range n {
			if id < stalling {
				h.Emit(id+1, &span)
			}
			h.Emit(id+1, &p)
		}
	}
	return p.End
}

func kept(h *History, id stall.ID, end stall.Time) (length time.Duration) {
	h.Replay(id, 0, stall.SinkFunc(func(_ stall.ID, event stall.Event) {
		if begin, ok := event.(*stall.Start); ok {
			length = end.Sub(begin.Time)
		}
	}))
	return length
}

func TestDefaultSizeHoldsTenMinutesOf250Containers(t *testing.T) {
	h := New(DefaultBytes)
	end := busy(h, 250, 25, 12*time.Minute)
	if length := kept(h, 250, end); length < Retention || length > Retention+time.Minute || h.Stats().Bytes > DefaultBytes {
		t.Errorf("kept %v in %d bytes", length, h.Stats().Bytes)
	}
}

func TestUnstalledContainersGiveWayFirst(t *testing.T) {
	const size = 100 << 10
	h := New(size)
	end := busy(h, 10, 1, 5*time.Minute)
	if stalled, calm := kept(h, 1, end), kept(h, 10, end); stalled < 5*time.Minute || calm > 3*time.Minute || h.Stats().Bytes > size {
		t.Errorf("kept %v of the stalled and %v of the calm in %d bytes", stalled, calm, h.Stats().Bytes)
	}
}

func TestBriefContainersPushNothingOutAndAreLeftOutOnceEnded(t *testing.T) {
	h := New(DefaultBytes)
	end := busy(h, 10, 0, 5*time.Minute)
	for id := range stall.ID(10_000) {
		h.Emit(100+id, start(fmt.Sprint("/brief/", id)))
		h.Emit(100+id, &stall.End{Instant: stall.Instant{Time: end}})
	}
	if length := kept(h, 1, end); length < 5*time.Minute {
		t.Errorf("kept %v of a calm container", length)
	}
	for after, want := range map[stall.Time]int{end: 10_010, end + 1: 10} {
		if got := len(h.SubjectsAfter(stall.Filter{}, after)); got != want {
			t.Errorf("%d subjects, want %d", got, want)
		}
	}
	if h.Emit(1, &stall.Period{Interval: stall.Interval{Start: end, End: end.Add(2 * Retention)}}); len(h.Running(stall.Filter{})) != 10 || len(h.Totals()) != 10 || h.Stats().Bytes > 20<<10 {
		t.Errorf("%d series are left, in %d bytes", len(h.series), h.Stats().Bytes)
	}
}

func TestBriefContainersTakeNoMoreThanIsCounted(t *testing.T) {
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	h, before := New(DefaultBytes), heap()
	for id := range stall.ID(10_000) {
		h.Emit(id, start(fmt.Sprint("/brief/", id)))
		h.Emit(id, &stall.End{})
	}
	if taken, counted := heap()-before, h.Stats().Bytes; taken > counted {
		t.Errorf("they take %d bytes, and %d are counted", taken, counted)
	}
}

func TestStoringAndStreamingAllocateNothingForAPeriod(t *testing.T) {
	h := New(DefaultBytes)
	h.Subscribe(stall.Filter{}, 0)
	h.Emit(1, start("/a"))
	p := stall.Period{Interval: stall.Interval{End: dawn}}
	if allocations := testing.AllocsPerRun(1000, func() {
		p.Start, p.End = p.End, p.End.Add(period)
		h.Emit(1, &p)
	}); allocations > 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestTotalsContinueAcrossARestartAndThenEnd(t *testing.T) {
	h := New(DefaultBytes)
	for id := range stall.ID(2) {
		h.Emit(id, start("/a"))
		h.Emit(id, &stall.Span{Interval: stall.Interval{Start: dawn, End: dawn.Add(period)}, Held: period})
		h.Emit(id, &stall.End{Instant: stall.Instant{Time: dawn.Add(period)}})
	}
	if totals := h.Totals(); len(totals) != 1 || totals[0].Held[stall.OwnLimit] != 2*period {
		t.Errorf("%+v", totals)
	}
	later := start("/b")
	later.Time = dawn.Add(Retention + time.Minute)
	if h.Emit(9, later); len(h.Totals()) != 1 || len(h.series) != 1 {
		t.Errorf("%d series are left, with the totals %+v", len(h.series), h.Totals())
	}
}

func TestSlowViewerIsToldWhatItMissed(t *testing.T) {
	h := New(0)
	h.Emit(99, &stall.Start{Instant: stall.Instant{Time: dawn}, Identity: stall.Identity{Kind: stall.Node}})
	subscription := h.Subscribe(stall.Filter{}, 0)
	end := busy(h, 90, 90, 10*time.Minute)
	first := subscription.take(nil)
	h.Emit(1, &stall.Period{Interval: stall.Interval{Start: end, End: end.Add(period)}})

	var (
		gap  stall.Gap
		last stall.Time
	)
	stream := slices.Insert(sent(subscription), len(streamHeader), first...)
	err := Read(bytes.NewReader(stream), stall.SinkFunc(func(_ stall.ID, event stall.Event) {
		if e, ok := event.(*stall.Gap); ok {
			gap = *e
		}
		last = event.At()
	}), nil)
	if err != nil || len(first) > maxBacklog+usualEventBytes || gap.Loss != stall.SlowReader || gap.End != end || last != end.Add(period) {
		t.Errorf("%v; held %d bytes; %+v; last event at %v", err, len(first), gap, last)
	}
}

func BenchmarkEmit(b *testing.B) {
	for b.Loop() {
		busy(New(DefaultBytes), 250, 25, time.Minute)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N)/(275*600), "ns/event")
}
