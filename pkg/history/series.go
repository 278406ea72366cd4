package history

import (
	"cmp"
	"slices"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

const (
	chunkBytes = 1024
	// A chunk is full once it has less room than this. The rare larger event makes it grow.
	usualEventBytes = 64
	// What the structures around the bytes take, near enough.
	chunkOverhead  = 48
	seriesOverhead = 768
)

// series is the history of one entity.
type series struct {
	id     stall.ID
	start  stall.Start
	limits *stall.Limits
	ended  bool
	// since is where the kept events begin.
	since  stall.Time
	chunks []chunk
	codec  codec

	totals *Totals
	// stalled is when it last stalled in any way, and throttled when by a CPU limit.
	stalled, throttled stall.Time
}

// chunk decodes by itself. It begins with the limits that held, and is only ever appended to.
type chunk struct {
	data []byte
	end  stall.Time
}

func (c *chunk) hasRoom() bool { return len(c.data) <= chunkBytes-usualEventBytes }

// append stores an event, and returns the number of bytes newly taken.
func (s *series) append(event stall.Event) (grown int) {
	if len(s.chunks) == 0 || !s.chunks[len(s.chunks)-1].hasRoom() {
		s.codec = codec{}
		data := make([]byte, 0, chunkBytes)
		if s.limits != nil {
			data = s.codec.encode(data, s.limits)
		}
		s.chunks = append(s.chunks, chunk{data: data})
		grown = chunkBytes + chunkOverhead
	}
	last := &s.chunks[len(s.chunks)-1]
	// The series holds its Start itself.
	if _, isStart := event.(*stall.Start); !isStart {
		before := cap(last.data)
		if last.data = s.codec.encode(last.data, event); cap(last.data) > before {
			last.data = slices.Clone(last.data) // without the room that append left
			grown += cap(last.data) - before
		}
	}
	last.end = event.At()
	switch e := event.(type) {
	case *stall.Span:
		if s.stalled = e.End; e.Cause.IsCPU() {
			s.throttled = e.End
		}
	case *stall.CoarseSpan, *stall.Contention, *stall.OOM:
		s.stalled = e.At()
	case *stall.Limits:
		s.limits = new(*e)
	case *stall.End:
		s.ended = true
	}
	return grown
}

// sheddable returns the number of chunks that may go: a running series needs its last.
func (s *series) sheddable() int {
	if s.ended {
		return len(s.chunks)
	}
	return len(s.chunks) - 1
}

func (s *series) canShed() bool { return s.sheddable() > 0 }

// shed drops the oldest chunk, and returns the number of bytes freed.
func (s *series) shed() int {
	oldest := s.chunks[0]
	s.since, s.chunks = oldest.end, slices.Delete(s.chunks, 0, 1)
	return cap(oldest.data) + chunkOverhead
}

// shedOrder lists a series once for each chunk that it may shed, in the order in which they should go.
func shedOrder(all map[stall.ID]*series, stalledSince stall.Time) []*series {
	type candidate struct {
		series *series
		end    stall.Time
	}
	var calm, stalled []candidate
	for _, s := range all {
		list := &calm
		if s.stalled != 0 && s.stalled >= stalledSince {
			list = &stalled
		}
		for _, c := range s.chunks[:s.sheddable()] {
			*list = append(*list, candidate{s, c.end})
		}
	}
	order := make([]*series, 0, len(calm)+len(stalled))
	for _, list := range [][]candidate{calm, stalled} {
		slices.SortFunc(list, func(a, b candidate) int { return cmp.Compare(a.end, b.end) })
		for _, c := range list {
			order = append(order, c.series)
		}
	}
	return order
}

// snapshot returns what replay needs, which stays valid without the lock.
func (s *series) snapshot(after stall.Time) (stall.Start, []chunk) {
	start := s.start
	start.Time = max(s.since, after)
	first := 0
	for first < len(s.chunks)-1 && s.chunks[first].end <= start.Time {
		first++
	}
	return start, slices.Clone(s.chunks[first:])
}

func replay(id stall.ID, start stall.Start, chunks []chunk, sink stall.Sink) error {
	var (
		into scratch
		// limits are the latest, and are held back until the replay has reached its start.
		limits, sent stall.Limits
	)
	sendLimits := func() {
		if limits != sent {
			sent = limits
			sink.Emit(id, new(limits))
		}
	}
	after := start.Time
	sink.Emit(id, &start)
	for _, c := range chunks {
		var decoder codec
		for data := c.data; len(data) > 0; {
			event, rest, err := decoder.decode(data, &into)
			if err != nil {
				return err
			}
			data = rest
			changed, isLimits := event.(*stall.Limits)
			if event.At() >= after {
				sendLimits()
			}
			if isLimits {
				limits = *changed
			} else if event.At() >= after {
				sink.Emit(id, event)
			}
		}
	}
	sendLimits()
	return nil
}
