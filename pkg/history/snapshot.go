package history

import (
	"slices"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// snapshot is a part of a series, which stays valid without the lock.
type snapshot struct {
	id     stall.ID
	start  stall.Start
	until  stall.Time
	chunks []chunk
}

func (s *series) until() stall.Time { return s.chunks[len(s.chunks)-1].end }

func (s *series) overlaps(within stall.Interval) bool {
	return s.since <= within.End && (!s.ended || s.until() >= within.Start)
}

func (s *series) snapshot(within stall.Interval) snapshot {
	start := s.start
	start.Time = min(max(s.since, within.Start), within.End)
	first := 0
	for first < len(s.chunks)-1 && s.chunks[first].end < start.Time {
		first++
	}
	last := first
	for last < len(s.chunks)-1 && s.chunks[last].end <= within.End {
		last++
	}
	return snapshot{s.id, start, within.End, slices.Clone(s.chunks[first : last+1])}
}

func (s *snapshot) replay(sink stall.Sink) {
	var (
		into scratch
		// limits are the latest, and are held back until the replay has reached its start.
		limits, sent stall.Limits
	)
	sendLimits := func() {
		if limits != sent {
			sent = limits
			sink.Emit(s.id, new(limits))
		}
	}
	defer sendLimits()
	after := s.start.Time
	sink.Emit(s.id, new(s.start))
	for _, c := range s.chunks {
		var decoder codec
		for data := c.data; len(data) > 0; {
			event, rest, err := decoder.decode(data, &into)
			if err != nil {
				return // only for values that no kernel gives, from a forged recording
			}
			data = rest
			at := event.At()
			if at > s.until {
				continue
			}
			changed, isLimits := event.(*stall.Limits)
			if at >= after {
				sendLimits()
			}
			if isLimits {
				limits = *changed
			} else if at >= after {
				sink.Emit(s.id, event)
			}
		}
	}
}

// export puts a node's clock at both of its ends, and ends what is cut short.
func (s *snapshot) export(sink stall.Sink, now stall.Anchor) {
	ended, isNode := false, s.start.Kind == stall.Node
	anchorAt := func(at stall.Time) {
		if isNode {
			sink.Emit(s.id, &stall.Anchor{Mono: at, Wall: now.WallTime(at)})
		}
	}
	s.replay(stall.SinkFunc(func(id stall.ID, event stall.Event) {
		switch event.(type) {
		case *stall.Anchor:
			return
		case *stall.Start:
			defer anchorAt(s.start.Time)
		case *stall.End:
			ended = true
		}
		sink.Emit(id, event)
	}))
	switch {
	case ended:
	case s.until < now.Mono:
		sink.Emit(s.id, &stall.End{Instant: stall.Instant{Time: s.until}})
	default:
		anchorAt(now.Mono)
	}
}
