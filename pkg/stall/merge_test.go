package stall

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

func TestNodesWithTheSameIDsAndOtherClocksAreMerged(t *testing.T) {
	var got []string
	noon := time.Unix(1e9, 0)
	merger := NewMerger(SinkFunc(func(id ID, event Event) {
		if start, ok := event.(*Start); ok {
			got = append(got, fmt.Sprint(id, " ", start.Cgroup, " ", start.Created))
		} else if _, ok := event.(*Span); ok {
			got = append(got, fmt.Sprint(id, " ", event.At().Sub(UnixTime(noon))))
		}
	}))
	a, b := merger.Input("a:"), merger.Input("b:")
	for i, input := range []Sink{a, b} {
		uptime := Time(time.Hour) * Time(i+1)
		input.Emit(1, &Start{Instant: Instant{uptime}, Identity: Identity{Kind: Node}})
		input.Emit(1, &Anchor{uptime, noon})
		input.Emit(2, &Start{Instant: Instant{uptime}, Identity: Identity{Name: Name{Cgroup: "/batch"}}})
	}
	span := &Span{Interval: Interval{End: Time(2*time.Hour + time.Second)}}
	b.Emit(2, span)
	a.Emit(2, span)
	if want := []string{"1  0", "2 a:/batch 0", "16777217  0", "16777218 b:/batch 0", "16777218 1s", "2 1h0m1s"}; !slices.Equal(got, want) {
		t.Errorf("%q", got)
	}
}
