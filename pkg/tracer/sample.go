package tracer

import (
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// Reading PSI starts a new averaging interval for every reader, so it is not read faster than this.
const (
	stalledInterval = 2 * time.Second
	quietInterval   = 10 * time.Second
	// For this long after a stall, a container is sampled at stalledInterval.
	stalledLately = time.Minute
)

// tendCgroups does all the reading of cgroup files that is due.
func (t *Tracer) tendCgroups() {
	t.claimIdle()
	for _, e := range t.entities {
		if e.closed {
			continue
		}
		interval := quietInterval
		if e.stalled != 0 && t.now.Sub(e.stalled) < stalledLately {
			interval = stalledInterval
		}
		// Chores come about once in choreInterval, so round to the nearest.
		if age := interval - choreInterval/2; e.sampled == 0 || t.now.Sub(e.sampled) >= age {
			if e.kind == stall.Container {
				t.readLimits(e.node, age)
			}
			t.sample(e)
			t.review(e, t.now)
			t.rename(e)
		}
	}
}

func (t *Tracer) sample(e *entity) {
	var readings stall.Readings
	e.node.files.Pressure(&readings)
	if e.kind == stall.Container {
		e.node.files.Usage(&readings)
	}
	sample := &stall.Sample{Interval: stall.Interval{Start: e.sampled, End: max(t.now, e.start)}}
	switch {
	case e.sampled != 0:
		sample.Readings = readings.Since(&e.readings)
	case e.node.born && e.start == e.node.seen:
		// Its counters began at zero while we were watching.
		sample.Start, sample.Readings = e.start, readings
	default:
		sample.Start, sample.Readings = sample.End, readings.Since(&readings)
	}
	e.sampled = sample.End
	if readings.Known == 0 {
		return
	}
	e.readings = readings
	e.addNote(sample)
	if memoryStall, _ := sample.Get(stall.MemorySome); memoryStall > 0 && e.kind == stall.Container {
		e.stalled = t.now
	}
}
