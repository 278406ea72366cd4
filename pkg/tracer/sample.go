package tracer

import (
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// Reading PSI starts a new averaging interval for every reader, so it is not read faster than this.
const (
	// A round is every second chore. Samples of one round have the same times, and can be compared.
	roundInterval = 2 * choreInterval
	quietInterval = 10 * time.Second
	// For this long after a stall, a container is sampled in every round.
	stalledLately = time.Minute
)

// tendCgroups does all the reading of cgroup files that is due.
func (t *Tracer) tendCgroups() {
	isRound := t.now.Sub(t.lastRound) >= roundInterval
	if t.changedLately() || t.now.Sub(t.lastSearch) >= quietInterval {
		t.lastSearch = t.now
		t.claimIdle()
	} else if !isRound {
		return
	}
	if isRound {
		t.lastRound = t.now
		t.takeCensus()
	}
	t.restless, t.oldestSample = false, t.now
	for _, e := range t.entities {
		if !e.closed {
			t.tend(e, isRound)
			t.restless, t.oldestSample = t.restless || t.lately(e.stalled) || e.state == unnamed, min(t.oldestSample, e.sampled)
		}
	}
}

func (t *Tracer) tend(e *entity, isRound bool) {
	age := quietInterval - roundInterval/2
	if t.lately(e.stalled) {
		age = roundInterval / 4
	}
	if e.sampled != 0 && (!isRound || t.now.Sub(e.sampled) < age) {
		return
	}
	if e.kind == stall.Container {
		t.readLimits(e.node, age)
	}
	t.sample(e)
	t.review(e, t.now)
	t.rename(e)
}

func (t *Tracer) changedLately() bool { return t.now.Sub(t.lastChange) <= settleTime+roundInterval }

func (t *Tracer) lately(at stall.Time) bool { return at != 0 && t.now.Sub(at) < stalledLately }

func (t *Tracer) sample(e *entity) {
	readings := t.read(e)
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
	e.sampled, e.readings = sample.End, readings
	e.addNote(sample)
	if e.kind == stall.Container {
		t.noteMemory(e, sample)
		t.noteContention(e, sample)
	}
}

// read keeps the last value of what it does not read again, or can no longer read.
func (t *Tracer) read(e *entity) stall.Readings {
	readings, files := e.readings, &e.node.files
	files.Pressure(&readings)
	if e.kind != stall.Container {
		return readings
	}
	files.CPUUsage(&readings)
	files.MemoryUsage(&readings)
	// A refault waits for memory or for the disk. Without PSI, reclaim is the only sign.
	grew := func(m stall.Measure) bool { return readings.Values[m] > e.readings.Values[m] }
	if e.sampled == 0 || grew(stall.MemorySome) || grew(stall.IOSome) || e.memoryWork != (stall.ByCause{}) {
		files.MemoryActivity(&readings)
	}
	return readings
}
