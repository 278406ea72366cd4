package probe

import (
	"errors"
	"fmt"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// Handler receives records in the order in which they were made, except that a Period in which
// nothing changed may come after later records of other cgroups. One firing of a timer gives its
// Waits, then a Throttle, then, unless it was the slack timer, a Period.
type Handler interface {
	Period(Period)
	Throttle(Throttle)
	Wait(Wait)
	Memory(Memory)
	OOM(OOM)
	Spend(Spend)
	Mkdir(Cgroup)
	Rmdir(Cgroup)
}

// Period says that the period timer of a cgroup fired.
type Period struct {
	Cgroup uint64
	Time   stall.Time
	Limit  stall.Bandwidth
	Burst  time.Duration
	// Drawn is what the CPUs took from the quota. It is negative if they gave back more.
	Drawn time.Duration
	// Count and Closed are nr_periods and throttled_time of cpu.stat, before this firing.
	Count  uint32
	Closed time.Duration
	// Overrun is how many periods this firing ends: more than one if it was late.
	Overrun uint32
}

// Throttle says that a timer found a cgroup throttled. Durations are sums over CPUs.
type Throttle struct {
	Cgroup uint64
	Time   stall.Time
	CPUs   int
	// Debt is CPU time used beyond what was drawn.
	Debt time.Duration
	// Open is throttled time that cpu.stat does not show yet, and Fresh is the part of it
	// that no earlier record had.
	Open, Fresh time.Duration
}

// Wait says that the limit of Holder kept a thread of Cgroup waiting. It may repeat time
// that an earlier record had.
type Wait struct {
	Cgroup, Holder uint64
	stall.Interval
}

// Memory says how long threads of a cgroup waited for memory within the interval. Without
// MemoryStalls it has only reclaim and compaction, and any limit shows as MemoryMax.
type Memory struct {
	Cgroup uint64
	// Holder is the cgroup above Cgroup that AncestorMemoryMax stands for, or 0.
	Holder uint64
	stall.Interval
	Held stall.ByCause
}

// OOM is a kill in a cgroup. Holder is as in Memory.
type OOM struct {
	Cgroup, Holder uint64
	stall.OOM
}

// Cgroup is a cgroup that was made or removed.
type Cgroup struct {
	ID, Parent uint64
	Time       stall.Time
	Name       string
}

// Drain hands every waiting record to handler. It does not block, and allocates only for names.
func (p *Probe) Drain(handler Handler) error {
	// All records that lead up to the periods before now are in the ring already.
	now := Now()
	if err := p.wakeAt(p.ring.BufferSize() / 8); err != nil {
		return err
	}
	for p.ring.empty = true; ; p.ring.empty = false {
		err := p.ring.ReadInto(&p.ring.record)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			p.tracks.catchUpAll(now, handler)
			return errors.Join(p.memory.poll(handler), p.collectSpends(handler))
		} else if err != nil {
			return fmt.Errorf("read BPF records: %w", err)
		}
		p.dispatch(handler)
	}
}

// current views the record just read as a T, without copying it.
func current[T bpfRecordKind | bpfPeriodRecord | bpfThrottleRecord | bpfWaitRecord | bpfMemoryRecord | bpfOomRecord | bpfCgroupRecord](p *Probe) *T {
	return (*T)(unsafe.Pointer(unsafe.SliceData(p.ring.record.RawSample)))
}

func (p *Probe) dispatch(handler Handler) {
	switch *current[bpfRecordKind](p) {
	case bpfRecordKindRECORD_PERIOD:
		r := current[bpfPeriodRecord](p)
		period := Period{
			Cgroup: r.Cgroup, Time: toTime(r.Time), Burst: time.Duration(r.Burst), Drawn: time.Duration(r.Drawn),
			Count: r.NrPeriods, Closed: time.Duration(r.ThrottledTime), Overrun: r.Overrun,
		}
		if r.Quota != 0 {
			period.Limit = stall.Bandwidth{Quota: time.Duration(r.Quota), Period: time.Duration(r.Length)}
		}
		p.tracks.restart(r.Track, period, handler)
		handler.Period(period)
	case bpfRecordKindRECORD_THROTTLE:
		r := current[bpfThrottleRecord](p)
		p.tracks.catchUp(r.Cgroup, toTime(r.Time), handler)
		handler.Throttle(Throttle{
			Cgroup: r.Cgroup, Time: toTime(r.Time), CPUs: int(r.Queues),
			Debt: time.Duration(r.Debt), Open: time.Duration(r.Open), Fresh: time.Duration(r.Fresh),
		})
	case bpfRecordKindRECORD_WAIT:
		r := current[bpfWaitRecord](p)
		handler.Wait(Wait{r.Cgroup, r.Holder, stall.Interval{Start: toTime(r.Start), End: toTime(r.Time)}})
	case bpfRecordKindRECORD_MEMORY:
		p.memory.report(current[bpfMemoryRecord](p), handler)
	case bpfRecordKindRECORD_OOM:
		r, page := current[bpfOomRecord](p), int64(os.Getpagesize())
		handler.OOM(OOM{r.Cgroup, r.Holder, stall.OOM{
			Instant: stall.Instant{Time: toTime(r.Time)}, Cause: causeOf(r.Cause), PID: int64(r.Pid), Process: text(r.Process[:]),
			Usage: int64(r.Usage) * page, Limit: int64(r.Limit) * page,
		}})
	case bpfRecordKindRECORD_MKDIR:
		handler.Mkdir(p.cgroup())
	case bpfRecordKindRECORD_RMDIR:
		removed := p.cgroup()
		p.tracks.forget(removed, handler)
		p.memory.forget(removed.ID, handler)
		handler.Rmdir(removed)
	}
}

func (p *Probe) cgroup() Cgroup {
	r := current[bpfCgroupRecord](p)
	return Cgroup{ID: r.Cgroup, Parent: r.Parent, Time: toTime(r.Time), Name: unix.ByteSliceToString(r.Name[:])}
}
