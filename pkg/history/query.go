package history

import (
	"cmp"
	"io"
	"slices"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// Entity is an entity of which something is kept.
type Entity struct {
	ID stall.ID
	stall.Identity
	// Throttled is when a CPU limit last held it, or 0.
	Throttled stall.Time
	Ended     bool
}

// Entities returns those that match a filter, in the order of their starts.
func (h *History) Entities(filter stall.Filter) []Entity {
	h.mu.Lock()
	defer h.mu.Unlock()
	var found []Entity
	for id, s := range h.series {
		if filter.Matches(&s.start.Identity) {
			found = append(found, Entity{id, s.start.Identity, s.throttled, s.ended})
		}
	}
	slices.SortFunc(found, func(a, b Entity) int { return cmp.Compare(a.ID, b.ID) })
	return found
}

// Running returns the entities that match a filter and have not ended.
func (h *History) Running(filter stall.Filter) []Entity {
	return slices.DeleteFunc(h.Entities(filter), func(e Entity) bool { return e.Ended })
}

// Replay emits what is kept of an entity after a time. First come a Start, whose time is where
// the replay really begins, and the Limits that held then. An unknown id emits nothing.
func (h *History) Replay(id stall.ID, after stall.Time, sink stall.Sink) error {
	h.mu.Lock()
	s := h.series[id]
	if s == nil {
		h.mu.Unlock()
		return nil
	}
	start, chunks := s.snapshot(after)
	h.mu.Unlock()
	return replay(id, start, chunks, sink)
}

// Latest returns the time of the newest event, with the wall clock.
func (h *History) Latest() stall.Anchor {
	h.mu.Lock()
	defer h.mu.Unlock()
	return stall.Anchor{Mono: h.latest, Wall: h.anchor.WallTime(h.latest)}
}

// Dump writes what is kept of the matching entities after a time, as a stream for Read, one
// entity after another. The node's losses come too. now says how far the stream reaches.
func (h *History) Dump(w io.Writer, filter stall.Filter, after stall.Time, now stall.Anchor) error {
	out := NewWriter(w)
	for _, entity := range h.Entities(stall.Filter{}) {
		if entity.Kind != stall.Node && !filter.Matches(&entity.Identity) {
			continue
		}
		if err := h.Replay(entity.ID, after, out); err != nil {
			return err
		}
		if entity.Kind == stall.Node && !entity.Ended {
			out.Emit(entity.ID, &now)
		}
	}
	return out.Flush()
}
