package history

import (
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// move is the layout of every event.
func (c *codec) move(w *wire, tag byte, event stall.Event) {
	switch e := event.(type) {
	case *stall.Period:
		c.movePeriod(w, tag, e)
	case *stall.Span, *stall.CoarseSpan:
		c.moveSpan(w, stall.SpanOf(e))
	case *stall.Sample:
		c.moveSample(w, e)
	case *stall.Spenders:
		w.interval(&e.Interval, c.clock)
		for i := range length(w, &e.Threads) {
			moveSpender(w, &e.Threads[i])
		}
	case *stall.Contention:
		w.interval(&e.Interval, c.clock)
		w.duration(&e.Waited)
		w.ints(&e.Weight, &e.ParentWeight)
		for i := range length(w, &e.Neighbours) {
			w.texts(&e.Neighbours[i].Name)
			w.duration(&e.Neighbours[i].Used)
		}
	case *stall.OOM:
		w.time(&e.Time, c.clock)
		below(w, &e.Cause, int64(stall.Causes))
		w.texts(&e.Process)
		w.ints(&e.PID, &e.Usage, &e.Limit)
	case *stall.Start:
		*c = codec{}
		w.time(&e.Time, 0)
		below(w, &e.Kind, int64(stall.Node)+1)
		w.bool(&e.MemoryTraced)
		w.time(&e.Created, 0)
		w.texts(&e.Namespace, &e.Pod, &e.Container, &e.Cgroup, &e.Path, &e.PodUID, &e.ContainerID)
	case *stall.End:
		w.time(&e.Time, c.clock)
	case *stall.Limits:
		w.time(&e.Time, c.clock)
		moveLimit(w, &e.Own)
		moveLimit(w, &e.Ancestors)
		w.duration(&e.Burst)
	case *stall.Resize:
		if w.time(&e.Time, c.clock); tag == tagMemoryResize {
			w.ints(&e.FromBytes, &e.ToBytes)
		} else {
			w.ints(&e.FromMillicores, &e.ToMillicores)
		}
	case *stall.Gap:
		w.interval(&e.Interval, c.clock)
		below(w, &e.Loss, int64(stall.Losses))
		w.duration(&e.Unseen)
	case *stall.Anchor:
		w.time(&e.Mono, c.clock)
		wall := e.Wall.UnixMicro()
		if w.ints(&wall); w.reading {
			e.Wall = time.UnixMicro(wall)
		}
	}
	c.clock = event.At()
}

func (c *codec) movePeriod(w *wire, tag byte, p *stall.Period) {
	if w.reading {
		p.Start, p.Quota = c.periodEnd, c.quota
	}
	if tag&periodAfterIdle != 0 {
		w.time(&p.Start, c.periodEnd)
	}
	if tag&periodNewQuota != 0 {
		w.duration(&p.Quota)
	}
	if tag&periodThrottled != 0 {
		w.duration(&p.Throttled)
	}
	w.time(&p.End, p.Start.Add(c.length))
	w.duration(&p.Used)
	c.periodEnd, c.length, c.quota = p.End, p.Length(), p.Quota
}

func (c *codec) moveSpan(w *wire, span *stall.Span) {
	below(w, &span.Cause, int64(stall.Causes))
	w.interval(&span.Interval, c.clock)
	delta(w, &span.Held, span.Length(), time.Microsecond)
	if !span.Cause.IsCPU() {
		w.duration(&span.Throttled)
	}
}

func (c *codec) moveSample(w *wire, sample *stall.Sample) {
	w.interval(&sample.Interval, c.clock)
	w.bool(&sample.Throttled)
	below(w, &sample.Known, 1<<stall.Measures)
	for m := range stall.Measures {
		if _, known := sample.Get(m); known {
			w.ints(&sample.Values[m])
		}
	}
}

func moveSpender(w *wire, spender *stall.Spender) {
	w.texts(&spender.Process, &spender.Thread)
	w.ints(&spender.PID, &spender.TID, &spender.Count)
	w.duration(&spender.Used)
}

func moveLimit(w *wire, limit *stall.Limit) {
	w.duration(&limit.CPU.Quota)
	w.duration(&limit.CPU.Period)
	w.ints(&limit.MemoryMax, &limit.MemoryHigh)
}
