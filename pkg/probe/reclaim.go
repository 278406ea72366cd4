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
	reclaimQuiet = 50 * time.Millisecond
	// A section that stays open for this long has lost its end to a missed hook.
	reclaimAbandoned = 5 * time.Second
)

// reclaimTracker turns the kernel's running totals into Reclaim records.
type reclaimTracker struct {
	states  *ebpf.Map
	cursors map[uint64]*reclaimCursor
	// active holds the cgroups that may have time which they have not reported.
	active    map[uint64]*reclaimCursor
	abandoned uint64
}

// reclaimCursor is how far a cgroup's total has been handed on.
type reclaimCursor struct {
	time  stall.Time
	total time.Duration
}

func (t *reclaimTracker) report(record *bpfReclaimRecord, handler Handler) {
	cursor := t.cursors[record.Cgroup]
	if cursor == nil {
		cursor = &reclaimCursor{toTime(record.Time), time.Duration(record.Total)}
		t.cursors[record.Cgroup] = cursor
	}
	t.active[record.Cgroup] = cursor
	cursor.advance(record, handler)
}

func (c *reclaimCursor) advance(to *bpfReclaimRecord, handler Handler) {
	interval := stall.Interval{Start: c.time, End: toTime(to.LastActive)}
	grown := (time.Duration(to.Total) - c.total).Truncate(time.Microsecond)
	if spent := min(grown, interval.Length()); spent > 0 {
		handler.Reclaim(Reclaim{to.Cgroup, interval, spent})
	}
	c.total += max(0, grown)
	c.time = max(c.time, toTime(to.Time))
}

func (t *reclaimTracker) poll(handler Handler) error {
	for cgroup := range t.active {
		if err := t.catchUp(cgroup, handler); err != nil {
			return fmt.Errorf("read reclaim time: %w", err)
		}
	}
	return nil
}

// catchUp hands on what a cgroup has spent since its last record, with any open section.
func (t *reclaimTracker) catchUp(cgroup uint64, handler Handler) error {
	var state bpfReclaimState
	now := Now()
	if err := t.states.Lookup(&cgroup, &state); errors.Is(err, ebpf.ErrKeyNotExist) {
		t.drop(cgroup)
		return nil
	} else if err != nil {
		return err
	}
	unchanged := now.Sub(toTime(state.Changed))
	reading := bpfReclaimRecord{Cgroup: cgroup, Time: state.Changed, Total: state.Total, LastActive: state.Changed}
	switch open := state.Depth > 0; {
	case open && unchanged > reclaimAbandoned:
		t.abandoned++
		t.drop(cgroup)
		return nil
	case open && unchanged > 0:
		reading.Total += uint64(unchanged)
		reading.Time, reading.LastActive = uint64(now), uint64(now)
	case unchanged > reclaimQuiet:
		delete(t.active, cgroup)
	}
	t.cursors[cgroup].advance(&reading, handler)
	return nil
}

// forget hands on the last of a removed cgroup's time.
func (t *reclaimTracker) forget(cgroup uint64, handler Handler) {
	if t.cursors[cgroup] != nil {
		_ = t.catchUp(cgroup, handler) // poll reports a map that cannot be read
		t.drop(cgroup)
	}
}

func (t *reclaimTracker) drop(cgroup uint64) {
	_ = t.states.Delete(&cgroup) // it may be gone already
	delete(t.cursors, cgroup)
	delete(t.active, cgroup)
}
