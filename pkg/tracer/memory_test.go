package tracer

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/probe"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

func TestReclaimThatIsReportedAfterItsEventKeepsItsCause(t *testing.T) {
	s := newScripted(t, nil)
	s.tracer.memoryTraced = false
	s.mkdir("/slice", "/slice/unit")
	s.write("/slice/memory.max", "2097152")
	s.write("/slice/unit/memory.high", "1048576")
	var stalled time.Duration
	sample := func(highEvents int, reclaim time.Duration) {
		s.write("/slice/unit/memory.pressure", fmt.Sprintf("some avg10=0.00 avg60=0.00 avg300=0.00 total=%d\n", stalled.Microseconds()))
		s.write("/slice/unit/memory.events", fmt.Sprintf("low 0\nhigh %d\nmax 0\n", highEvents))
		memory := probe.Memory{Cgroup: s.id("/slice/unit"), Interval: stall.Interval{Start: s.now, End: s.now.Add(reclaim)}}
		memory.Held[stall.MemoryMax] = reclaim
		s.records = append(s.records, func(h probe.Handler) { h.Memory(memory) })
		s.pass(roundInterval)
		stalled += 80 * time.Millisecond
	}
	sample(0, 0)
	sample(1, 0)
	sample(1, time.Millisecond)
	// The next reclaim has no event of the container's before it either, so the limit was the slice's.
	sample(1, time.Millisecond)
	s.pass(roundInterval)
	want := map[string]time.Duration{"/slice/unit memory-high": 160 * time.Millisecond, "/slice/unit ancestor-memory-max": 80 * time.Millisecond}
	if !maps.Equal(s.stalled, want) {
		t.Errorf("stalls: %v, want %v", s.stalled, want)
	}
}
