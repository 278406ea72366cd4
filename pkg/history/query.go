package history

import (
	"cmp"
	"slices"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// Entity is an entity of which something is kept.
type Entity struct {
	ID stall.ID
	stall.Identity
	// Since is where what is kept of it begins, and Until is its last event.
	Since, Until stall.Time
	// These are when its cgroup was made, when it last stalled in any way, when by a CPU limit,
	// and when it last had an OOM kill or a resize. Each may be 0.
	Created, Stalled, Throttled, Marked stall.Time
	// Limits are the latest.
	Limits stall.Limits
	Ended  bool
}

// Entities returns those that match a filter, in the order of their starts.
func (h *History) Entities(filter stall.Filter) []Entity { return h.EntitiesAfter(filter, 0) }

// EntitiesAfter leaves out those that ended before a time, of which a busy node keeps thousands.
func (h *History) EntitiesAfter(filter stall.Filter, after stall.Time) []Entity {
	h.mu.Lock()
	defer h.mu.Unlock()
	matching := h.matching(func(s *series) bool { return s.overlaps(stall.From(after)) && filter.Matches(&s.start.Identity) })
	found := make([]Entity, len(matching))
	for i, s := range matching {
		found[i] = Entity{
			ID: s.id, Identity: s.start.Identity, Since: s.since, Until: s.until(), Created: s.start.Created,
			Stalled: s.stalled, Throttled: s.throttled, Marked: s.marked, Ended: s.ended,
		}
		if s.limits != nil {
			found[i].Limits = *s.limits
		}
	}
	return found
}

func (h *History) matching(wanted func(*series) bool) (found []*series) {
	for _, s := range h.series {
		if wanted(s) {
			found = append(found, s)
		}
	}
	slices.SortFunc(found, func(a, b *series) int { return cmp.Compare(a.id, b.id) })
	return found
}

// Running returns the entities that match a filter and have not ended.
func (h *History) Running(filter stall.Filter) []Entity { return h.EntitiesAfter(filter, stall.Never) }

// Replay emits what is kept of an entity after a time. First come a Start, whose time is where
// the replay really begins, and the Limits that held then. An unknown id emits nothing, and
// so does one that had ended by then.
func (h *History) Replay(id stall.ID, after stall.Time, sink stall.Sink) {
	h.replayWithin(id, stall.From(after), sink)
}

func (h *History) replayWithin(id stall.ID, within stall.Interval, sink stall.Sink) {
	h.mu.Lock()
	s := h.series[id]
	if s == nil || !s.overlaps(within) {
		h.mu.Unlock()
		return
	}
	kept := s.snapshot(within)
	h.mu.Unlock()
	kept.replay(sink)
}

// Latest returns the time of the newest event, with the wall clock.
func (h *History) Latest() stall.Anchor {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.clock()
}

// Troubled returns when any entity last stalled, or had an OOM kill or a resize. It may be 0.
func (h *History) Troubled() stall.Time {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.troubled
}

// Trouble has a value, for one reader, when Troubled has moved on.
func (h *History) Trouble() <-chan struct{} { return h.trouble }

// Export emits what is kept of the matching entities within an interval, one entity after
// another. Nodes come too, for their clocks and losses. now says how far the events reach.
// What went on past the interval ends with it.
func (h *History) Export(sink stall.Sink, filter stall.Filter, within stall.Interval, now stall.Anchor) {
	h.mu.Lock()
	all := h.snapshots(filter, within)
	h.mu.Unlock()
	for _, kept := range all {
		kept.export(sink, now)
	}
}

func (h *History) snapshots(filter stall.Filter, within stall.Interval) (all []snapshot) {
	for _, s := range h.matching(func(s *series) bool {
		// A node has the clock, so it comes even from outside the interval.
		return s.start.Kind == stall.Node || (s.overlaps(within) && filter.Matches(&s.start.Identity))
	}) {
		all = append(all, s.snapshot(within))
	}
	return all
}
