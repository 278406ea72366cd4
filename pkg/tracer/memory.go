package tracer

import (
	"github.com/throttle-trace/throttle-trace/pkg/probe"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

func (r records) Memory(memory probe.Memory) {
	n := r.nodes[memory.Cgroup]
	if n == nil {
		return
	}
	e := r.claim(n, false, memory.End)
	if e == nil {
		return
	}
	if e.memoryWork == (stall.ByCause{}) {
		for above := e.node; above != nil; above = above.parent {
			above.files.Reconsider() // the memory controller may be new
		}
	}
	e.stalled = memory.End
	for cause := stall.CPUCauses; cause < stall.Causes; cause++ {
		span := stall.Span{Interval: memory.Interval, Cause: r.whoseLimit(e, cause, memory.Holder), Held: memory.Held[cause]}
		e.memoryWork[span.Cause] += span.Held
		if r.memoryTraced || cause == stall.Reclaim {
			e.addMemory(span)
		}
	}
}

// whoseLimit corrects the kernel's view, in which the container is an ancestor of its own sub-cgroups.
func (t *Tracer) whoseLimit(e *entity, cause stall.Cause, holder uint64) stall.Cause {
	if cause == stall.AncestorMemoryMax && t.nodes[holder].isWithin(e.node) {
		return stall.MemoryMax
	}
	return cause
}

// OOM gives a kill outside any container to the node.
func (r records) OOM(kill probe.OOM) {
	n := r.nodes[kill.Cgroup]
	if n == nil {
		return
	}
	e := r.claim(n, kill.Cause != stall.NodeMemory, kill.Time)
	if e == nil {
		e = r.machine
	}
	kill.Cause, kill.Time = r.whoseLimit(e, kill.Cause, kill.Holder), max(kill.Time, e.emitted)
	e.addNote(&kill.OOM)
}

// noteMemory takes a sample's memory stall from PSI, where it is not traced.
func (t *Tracer) noteMemory(e *entity, sample *stall.Sample) {
	held, _ := sample.Duration(stall.MemorySome)
	if refaults, _ := sample.Get(stall.Refaults); held > 0 || refaults > 0 {
		e.stalled = t.now
	}
	cause := stall.Refault
	if held = min(held, sample.Length()); held > 0 && !t.memoryTraced {
		cause = e.likeliestCause(&sample.Readings)
		e.addNote(&stall.CoarseSpan{Span: stall.Span{Interval: sample.Interval, Cause: cause, Held: held}})
	}
	e.memoryWork, e.coarseCause, e.metHigh = stall.ByCause{}, cause, metHigh(&sample.Readings)
}

func metHigh(counted *stall.Readings) bool {
	return counted.Values[stall.HighEvents] > counted.Values[stall.MaxEvents]
}

// likeliestCause goes by the work that the tracepoints saw, and by the limits that the
// cgroup counted as met. The tracepoints do not say whose limit it was, or which.
func (e *entity) likeliestCause(counted *stall.Readings) stall.Cause {
	atMax, _ := counted.Get(stall.MaxEvents)
	total, cause := e.memoryWork.Memory()
	above := e.node.parent.binding()
	switch refaults, _ := counted.Get(stall.Refaults); {
	case metHigh(counted):
		return stall.MemoryHigh
	case total == 0 && refaults == 0 && e.coarseCause == stall.MemoryHigh: // a penalty sleep can outlast a sample
		return stall.MemoryHigh
	case total == 0:
		return stall.Refault
	case cause != stall.MemoryMax || atMax > 0:
		return cause
	case e.metHigh: // an event is counted before its reclaim is reported, and a sample can fall between
		return stall.MemoryHigh
	case above.MemoryHigh > 0 && (above.MemoryMax == 0 || above.MemoryHigh < above.MemoryMax):
		return stall.MemoryHigh
	case above.MemoryMax > 0:
		return stall.AncestorMemoryMax
	}
	return cause
}
