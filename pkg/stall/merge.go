package stall

import (
	"maps"
	"slices"
	"sync"
	"time"
)

// Merger joins streams from several nodes, or from before and after a reboot. It gives their
// entities new ids, and moves their times to the one clock that they share: Unix time.
type Merger struct {
	mu     sync.Mutex
	sink   Sink
	inputs ID
}

// NewMerger returns a merger into a sink, which it calls from one goroutine at a time.
func NewMerger(sink Sink) *Merger { return &Merger{sink: sink} }

// UnixTime is a wall-clock time as a Merger gives it.
func UnixTime(wall time.Time) Time { return Time(wall.UnixMicro()) * Time(time.Microsecond) }

// Between calls f while no event is being emitted.
func (m *Merger) Between(f func() error) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return f()
}

// Input returns a sink for one stream. prefix
// goes before the names of cgroups, which nodes have in common.
func (m *Merger) Input(prefix string) Sink {
	// Each has a block of ids, so that in their order a node's containers follow it.
	const block = 1 << 24
	m.mu.Lock()
	defer m.mu.Unlock()
	m.inputs++
	return &input{Merger: m, lastID: (m.inputs - 1) * block, prefix: prefix, ids: map[ID]ID{}, early: map[ID]*Start{}}
}

type input struct {
	*Merger
	prefix string
	lastID ID
	ids    map[ID]ID
	// early holds the Starts that wait for the first anchor, which gives the offset. Other events before it are dropped.
	early    map[ID]*Start
	offset   time.Duration
	anchored bool
}

func (in *input) Emit(id ID, event Event) {
	in.mu.Lock()
	defer in.mu.Unlock()
	switch e := event.(type) {
	case *Start:
		start := *e
		if start.Cgroup != "" {
			start.Cgroup, start.Path = in.prefix+start.Cgroup, in.prefix+start.Path
		}
		if _, known := in.ids[id]; !known {
			in.lastID++
			in.ids[id] = in.lastID
		}
		if event = &start; !in.anchored {
			in.early[id] = &start
		}
	case *Anchor:
		if !in.anchored {
			in.offset, in.anchored = UnixTime(e.Wall).Sub(e.Mono), true
			for _, id := range slices.Sorted(maps.Keys(in.early)) {
				in.pass(id, in.early[id])
			}
		}
		event = &Anchor{Mono: e.Mono, Wall: time.Unix(0, int64(e.Mono.Add(in.offset)))}
	case *End:
		defer delete(in.ids, id)
		delete(in.early, id)
	}
	if in.anchored {
		in.pass(id, event)
	}
}

// pass leaves the event as it found it.
func (in *input) pass(id ID, event Event) {
	shift(event, in.offset)
	in.sink.Emit(in.ids[id], event)
	shift(event, -in.offset)
}

func (i *Instant) shift(by time.Duration) { i.Time = i.Time.Add(by) }

func (i *Interval) shift(by time.Duration) { i.Start, i.End = i.Start.Add(by), i.End.Add(by) }

func (a *Anchor) shift(by time.Duration) { a.Mono = a.Mono.Add(by) }

func (s *Start) shift(by time.Duration) {
	if s.Time = s.Time.Add(by); s.Created != 0 {
		s.Created = s.Created.Add(by)
	}
}

func shift(event Event, by time.Duration) { event.(interface{ shift(time.Duration) }).shift(by) }
