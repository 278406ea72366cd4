package advice

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

const ms = stall.Time(time.Millisecond)

// However stalls are cut into spans, they count as the same stalls.
func TestSpansThatTouchAreOneStall(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			s                    Summary
			now                  stall.Time
			total, long, longest time.Duration
		)
		lengths := rapid.SliceOf(rapid.IntRange(1, 30)).Draw(t, "stalls")
		for _, milliseconds := range lengths {
			now += ms
			length := time.Duration(milliseconds) * time.Millisecond
			if total, longest = total+length, max(longest, length); milliseconds >= 10 {
				long += length
			}
			for end := now.Add(length); now < end; {
				piece := stall.Interval{Start: now, End: min(end, now+stall.Time(rapid.IntRange(1, 30).Draw(t, "piece"))*ms)}
				s.Emit(1, &stall.Span{Interval: piece, Held: piece.Length(), Cause: stall.Cause(rapid.IntRange(0, 1).Draw(t, "cause"))})
				now = piece.End
			}
		}
		if s.CPUStall() != total || s.Long != long || s.Longest != longest || s.Stalls != len(lengths) {
			t.Fatalf("want %v, %v long, longest %v; got %+v", total, long, longest, s)
		}
	})
}

func TestThrottling(t *testing.T) {
	for _, c := range []struct {
		name        string
		used, stall stall.Time
		want        Throttling
	}{{"short stalls", 20, 9, Harmless}, {"bursts", 5, 40, Harmful}, {"just under", 17, 40, Harmful}, {"spinner", 20, 80, Saturated}} {
		var s Summary
		s.Emit(1, &stall.Limits{Ancestors: stall.Limit{CPU: stall.Bandwidth{Quota: 20 * time.Millisecond, Period: 100 * time.Millisecond}}})
		for end := 100 * ms; end <= 1000*ms; end += 100 * ms {
			s.Emit(1, &stall.Span{Interval: stall.Interval{Start: end - c.stall*ms, End: end}, Held: time.Duration(c.stall * ms)})
			s.Emit(1, &stall.Period{Interval: stall.Interval{Start: end - 100*ms, End: end}, Used: time.Duration(c.used * ms)})
		}
		if got := s.Throttling(DefaultBudget); got != c.want {
			t.Errorf("%s: %v", c.name, got)
		}
	}
}

func TestOnlyTimeAfterTheStartCounts(t *testing.T) {
	var s Summary
	across := stall.Interval{Start: 20 * ms, End: 100 * ms}
	sample := &stall.Sample{Interval: across}
	sample.Set(stall.MemorySome, 8000)
	coarse := &stall.CoarseSpan{Span: stall.Span{Interval: across, Cause: stall.MemoryHigh, Held: 8 * time.Millisecond}}
	for _, event := range []stall.Event{&stall.Start{Instant: stall.Instant{Time: 80 * ms}}, &stall.Span{Interval: across, Held: across.Length()}, sample, coarse} {
		s.Emit(1, event)
	}
	if memory, _ := s.MemoryStall(); s.CPUStall() != s.Wall() || s.Wall() != 20*time.Millisecond || memory != 2*time.Millisecond || s.Values[stall.MemorySome] != 2000 {
		t.Errorf("%+v", s)
	}
}
