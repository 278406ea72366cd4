package stall

import (
	"math"
	"time"
)

// Event is a pointer to a Start, End, Anchor, Period, Span, CoarseSpan, Spenders, Sample,
// Contention, Limits, OOM, Resize or Gap.
//
// The events of one entity come in the order of At, from Start to End, and none is revised.
// Each Span and Spenders belongs to the Period that follows it, and lies within it.
type Event interface {
	At() Time
}

// Sink receives events. The producer reuses an event after Emit returns, so copy what you keep.
type Sink interface {
	Emit(id ID, event Event)
}

// SinkFunc makes a Sink of a function.
type SinkFunc func(id ID, event Event)

// Emit calls f.
func (f SinkFunc) Emit(id ID, event Event) { f(id, event) }

// Instant is the time of an event that has no length.
type Instant struct {
	Time Time
}

// At returns Time.
func (i Instant) At() Time { return i.Time }

// Start says that an entity was created, or first seen.
type Start struct {
	Instant
	Identity
	// MemoryTraced says that memory stall comes in Spans. Otherwise it comes in CoarseSpans
	// where there is PSI, and is unknown where there is not.
	MemoryTraced bool
	// Created is when its cgroup was made, or 0 if that was before we watched.
	Created Time
}

// End says that an entity's cgroup is gone, or that it goes on under another name. For a
// command of `run` it is when the command ended, which is before its last period did.
type End struct {
	Instant
}

// Period is one CFS period.
//
// The kernel stops the timer of an idle cgroup, so periods need not touch.
type Period struct {
	Interval
	Quota time.Duration
	// Used is the CPU time charged to the quota.
	Used time.Duration
	// Throttled is the time that the quota held CPUs, summed over CPUs as in cpu.stat.
	Throttled time.Duration
	// Shared says that the container has no limit, and that Quota, Used and Throttled
	// are those of its nearest limited ancestor.
	Shared bool
	// Inferred says that no timer ran, and that the period is there to hold a span.
	// With no CPU limit at all, its quota is zero.
	Inferred bool
}

// Span is time in which at least one thread stood still. Spans are cut where periods end.
// CPU spans never overlap one another.
type Span struct {
	Interval
	Cause Cause
	// Held is the whole length of a CPU span. A memory span merges many short sections,
	// and Held is their total.
	Held time.Duration
	// Throttled is the part of a memory span's Held that was CPU stall too.
	Throttled time.Duration
}

// CoarseSpan is the memory stall of a whole sample by PSI, where it cannot be traced.
// Its Cause is the likeliest one.
type CoarseSpan struct {
	Span
}

// SpanOf returns the span of a Span or a CoarseSpan, and nil for any other event.
func SpanOf(event Event) *Span {
	switch e := event.(type) {
	case *Span:
		return e
	case *CoarseSpan:
		return &e.Span
	}
	return nil
}

// Spenders says who used the CPU in a period with a CPU stall, most first.
type Spenders struct {
	Interval
	Threads []Spender
}

// Spender stands for the threads that have one name, in processes that have one name.
// Both are Printable.
type Spender struct {
	Process, Thread string
	// PID and TID are those of the busiest of them, as the node sees them.
	PID, TID int64
	Count    int64
	Used     time.Duration
}

// Contention is a sample in which a container waited much for a CPU although no limit held it.
type Contention struct {
	Interval
	Waited time.Duration
	// Weight is its cpu.weight, and ParentWeight that of the cgroup above. Zero is unknown.
	Weight, ParentWeight int64
	// Neighbours are the busiest others in the interval. The first interval has none.
	Neighbours []Neighbour
}

// Neighbour is another container, or any leaf cgroup.
type Neighbour struct {
	Name string
	Used time.Duration
}

// OOM says that the kernel killed a process for want of memory.
type OOM struct {
	Instant
	// Cause is MemoryMax, AncestorMemoryMax or NodeMemory.
	Cause   Cause
	PID     int64
	Process string
	// Usage and Limit are in bytes, of the cgroup whose limit was hit. If the node ran out,
	// Usage is that of the victim's cgroup.
	Usage, Limit int64
}

// Bandwidth is a CPU limit: Quota of CPU time in each Period. The zero value is no limit.
type Bandwidth struct {
	Quota, Period time.Duration
}

// Limited says whether there is a limit.
func (b Bandwidth) Limited() bool { return b.Quota > 0 }

// Cores returns the limit in cores, and 0 for no limit.
func (b Bandwidth) Cores() float64 {
	if !b.Limited() {
		return 0
	}
	return float64(b.Quota) / float64(b.Period)
}

// Millicores returns the limit as Kubernetes writes it.
func (b Bandwidth) Millicores() int64 { return int64(math.Round(b.Cores() * 1000)) }

// Tighter returns the lower of two limits, and b if they are equal.
func (b Bandwidth) Tighter(other Bandwidth) Bandwidth {
	if other.Limited() && (!b.Limited() || other.Cores() < b.Cores()) {
		return other
	}
	return b
}

// Limit holds the limits of a cgroup. Memory is in bytes, and zero is no limit.
type Limit struct {
	CPU                   Bandwidth
	MemoryMax, MemoryHigh int64
}

// Tighter returns the lower of each limit.
func (l Limit) Tighter(other Limit) Limit {
	return Limit{l.CPU.Tighter(other.CPU), tighter(l.MemoryMax, other.MemoryMax), tighter(l.MemoryHigh, other.MemoryHigh)}
}

func tighter(a, b int64) int64 {
	if a == 0 || b == 0 {
		return max(a, b)
	}
	return min(a, b)
}

// Limits gives a container's limits from now on.
type Limits struct {
	Instant
	Own Limit
	// Burst is how much unused quota the container may save up.
	Burst time.Duration
	// Ancestors holds the lowest limits above the container, usually its pod's.
	Ancestors Limit
}

// Binding returns the lowest limits that apply.
func (l *Limits) Binding() Limit { return l.Own.Tighter(l.Ancestors) }

// Resize says that the daemon asked Kubernetes for another limit: of memory if ToBytes is set, or else of CPU.
type Resize struct {
	Instant
	FromMillicores, ToMillicores int64
	FromBytes, ToBytes           int64
}

// Gap says that events of the interval are missing.
type Gap struct {
	Interval
	Loss Loss
	// Unseen is the stall known to be missing, or zero if that is not known.
	Unseen time.Duration
}
