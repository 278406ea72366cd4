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
	work := e.memoryWork
	e.memoryWork = stall.ByCause{}
	held, _ := sample.Duration(stall.MemorySome)
	if refaults, _ := sample.Get(stall.Refaults); held > 0 || refaults > 0 {
		e.stalled = t.now
	}
	before := e.coarseCause
	e.coarseCause = stall.Refault
	if held = min(held, sample.Length()); held > 0 && !t.memoryTraced {
		e.coarseCause = likeliestCause(&sample.Readings, &work, e.node.parent.binding(), before)
		e.addNote(&stall.CoarseSpan{Span: stall.Span{Interval: sample.Interval, Cause: e.coarseCause, Held: held}})
	}
}

// likeliestCause goes by the work that the tracepoints saw, and by the limits that the
// cgroup counted as met. The tracepoints do not say whose limit it was, or which.
func likeliestCause(counted *stall.Readings, work *stall.ByCause, above stall.Limit, before stall.Cause) stall.Cause {
	high, _ := counted.Get(stall.HighEvents)
	atMax, _ := counted.Get(stall.MaxEvents)
	total, cause := work.Memory()
	switch refaults, _ := counted.Get(stall.Refaults); {
	case high > atMax:
		return stall.MemoryHigh
	case total == 0 && refaults == 0 && before == stall.MemoryHigh: // a penalty sleep can outlast a sample
		return stall.MemoryHigh
	case total == 0:
		return stall.Refault
	case cause != stall.MemoryMax || atMax > 0:
		return cause
	case above.MemoryHigh > 0 && (above.MemoryMax == 0 || above.MemoryHigh < above.MemoryMax):
		return stall.MemoryHigh
	case above.MemoryMax > 0:
		return stall.AncestorMemoryMax
	}
	return cause
}
