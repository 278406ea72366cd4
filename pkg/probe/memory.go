package probe

import (
	"errors"
	"fmt"
	"time"

	"github.com/cilium/ebpf"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

const (
	// After this long with no section, the next one is sure to be reported.
	memoryQuiet = 50 * time.Millisecond
	// A section that outlasts the longest penalty sleep, from about when a hook was missed,
	// is taken to have lost its end.
	longestSection = 3 * time.Second
)

const memoryCauses = bpfMemoryCauseNR_MEMORY_CAUSES

func causeOf(cause bpfMemoryCause) stall.Cause {
	return [memoryCauses]stall.Cause{
		bpfMemoryCauseMEMORY_OWN_MAX: stall.MemoryMax, bpfMemoryCauseMEMORY_OUTER_MAX: stall.AncestorMemoryMax,
		bpfMemoryCauseMEMORY_HIGH: stall.MemoryHigh, bpfMemoryCauseMEMORY_NODE: stall.NodeMemory,
		bpfMemoryCauseMEMORY_COMPACTION: stall.Compaction, bpfMemoryCauseMEMORY_REFAULT: stall.Refault,
		bpfMemoryCauseMEMORY_RECLAIM: stall.Reclaim,
	}[cause]
}

// memoryTracker turns the kernel's running totals into Memory records.
type memoryTracker struct {
	states  *ebpf.Map
	cursors map[uint64]*memoryCursor
	// active holds the cgroups that may have time which they have not reported.
	active map[uint64]bool
	// missed is when we last noticed that the kernel had skipped a hook.
	missed stall.Time
}

// memoryCursor is how far a cgroup's totals have been handed on.
type memoryCursor struct {
	time  stall.Time
	total [memoryCauses]uint64
}

func (t *memoryTracker) report(record *bpfMemoryRecord, handler Handler) {
	cursor := t.cursors[record.Cgroup]
	if cursor == nil {
		cursor = &memoryCursor{toTime(record.Time), record.Total}
		t.cursors[record.Cgroup] = cursor
	}
	t.active[record.Cgroup] = true
	cursor.advance(record, handler)
}

func (c *memoryCursor) advance(to *bpfMemoryRecord, handler Handler) {
	memory := Memory{Cgroup: to.Cgroup, Holder: to.Holder, Interval: stall.Interval{Start: c.time, End: toTime(to.LastActive)}}
	room := memory.Length()
	for cause := range memoryCauses {
		if cause == bpfMemoryCauseMEMORY_RECLAIM {
			room = memory.Length()
		}
		grown := max(0, time.Duration(to.Total[cause]-c.total[cause])).Truncate(time.Microsecond)
		c.total[cause] += uint64(grown)
		memory.Held[causeOf(cause)] = min(grown, room)
		room -= min(grown, room)
	}
	c.time = max(c.time, toTime(to.Time))
	if memory.Held != (stall.ByCause{}) {
		handler.Memory(memory)
	}
}

func (t *memoryTracker) poll(handler Handler) error {
	for cgroup := range t.active {
		if err := t.catchUp(cgroup, handler); err != nil {
			return fmt.Errorf("read memory stall: %w", err)
		}
	}
	return nil
}

// reviewAll has the next poll read every cgroup, whose last report or removal may have been lost.
func (t *memoryTracker) reviewAll() {
	for cgroup := range t.cursors {
		t.active[cgroup] = true
	}
}

// catchUp hands on what a cgroup has lost since its last record, with any open section.
func (t *memoryTracker) catchUp(cgroup uint64, handler Handler) error {
	var state bpfMemoryState
	now := Now()
	if err := t.states.Lookup(&cgroup, &state); errors.Is(err, ebpf.ErrKeyNotExist) {
		t.drop(cgroup)
		return nil
	} else if err != nil {
		return err
	}
	changed := toTime(state.Changed)
	unchanged := max(0, now.Sub(changed))
	reading := bpfMemoryRecord{Cgroup: cgroup, Time: state.Changed, LastActive: state.Changed, Holder: state.Holder, Total: state.Total}
	open := false
	for cause := range memoryCauses {
		if state.Depth[cause] > 0 && (!open || cause == bpfMemoryCauseMEMORY_RECLAIM) {
			open = true
			reading.Total[cause] += uint64(unchanged)
			reading.Time, reading.LastActive = uint64(max(now, changed)), uint64(max(now, changed))
		}
	}
	if open && unchanged > longestSection && t.missed >= changed {
		t.drop(cgroup)
		return nil
	}
	if !open && unchanged > memoryQuiet {
		delete(t.active, cgroup)
	}
	t.cursors[cgroup].advance(&reading, handler)
	return nil
}

// forget hands on the last of a removed cgroup's time.
func (t *memoryTracker) forget(cgroup uint64, handler Handler) {
	if t.cursors[cgroup] != nil {
		_ = t.catchUp(cgroup, handler) // poll reports a map that cannot be read
	}
	t.drop(cgroup)
}

func (t *memoryTracker) drop(cgroup uint64) {
	_ = t.states.Delete(&cgroup) // it may be gone already
	delete(t.cursors, cgroup)
	delete(t.active, cgroup)
}
