package history

import (
	"cmp"
	"slices"
	"time"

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
	// These are as in Entity.
	stalled, throttled, marked stall.Time
}

// chunk decodes by itself. It begins with the limits that held, and is only ever appended to.
type chunk struct {
	data []byte
	end  stall.Time
}

// takes keeps events of one time together, within reason, so that shedding cuts between two times.
func (c *chunk) takes(at stall.Time) bool {
	return len(c.data) <= chunkBytes-usualEventBytes || (at == c.end && len(c.data) < 2*chunkBytes)
}

// append stores an event, and returns the change in the bytes taken.
func (s *series) append(event stall.Event) (grown int) {
	if len(s.chunks) == 0 || !s.chunks[len(s.chunks)-1].takes(event.At()) {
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
		_, isEnd := event.(*stall.End)
		if last.data = s.codec.encode(last.data, event); isEnd || cap(last.data) > before {
			last.data = slices.Clone(last.data) // without the room that is left
			grown += cap(last.data) - before
		}
	}
	last.end = max(last.end, event.At()) // an exported Limits may be older than its Start
	switch e := event.(type) {
	case *stall.Span:
		if s.stalled = e.End; e.Cause.IsCPU() {
			s.throttled = e.End
		}
	case *stall.CoarseSpan, *stall.Contention:
		s.stalled = e.At()
	case *stall.OOM:
		s.stalled, s.marked = e.Time, e.Time
	case *stall.Resize:
		s.marked = e.Time
	case *stall.Sample:
		// Thrash and a slow disk may show only here.
		if e.Values[stall.Refaults] > 0 || time.Duration(e.Values[stall.IOSome])*time.Microsecond > e.Length()/100 {
			s.stalled = e.End
		}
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
