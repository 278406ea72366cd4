// Package history keeps the recent events of a node in a compact encoding, with running
// totals, and passes new events on to viewers. Every output reads it.
package history

import (
	"sync"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

const (
	// DefaultBytes holds Retention of 250 busy containers.
	DefaultBytes = 12 << 20
	// Retention is how far back history goes, if its size allows.
	Retention = 10 * time.Minute

	expiryInterval = 10 * time.Second
)

// History is a stall.Sink. It is safe for concurrent use.
type History struct {
	mu            sync.Mutex
	maxBytes      int
	bytes         int
	series        map[stall.ID]*series
	totals        totalsByName
	subscriptions []*Subscription
	slowReaders   uint64
	anchor        stall.Anchor
	latest        stall.Time
	expired       stall.Time
}

// New returns a history that keeps at most maxBytes of events, or the newest kilobyte of each
// running entity if that is more.
func New(maxBytes int) *History {
	return &History{maxBytes: maxBytes, series: map[stall.ID]*series{}, totals: totalsByName{byName: map[stall.Name]*Totals{}}}
}

// Emit stores an event.
func (h *History) Emit(id stall.ID, event stall.Event) {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := h.series[id]
	switch e := event.(type) {
	case *stall.Start:
		s = &series{id: id, start: *e, since: e.Time, totals: h.totals.open(e.Identity)}
		h.series[id] = s
		h.bytes += seriesOverhead
	case *stall.Anchor:
		h.anchor = *e
	case *stall.End:
		h.totals.close(s.totals, e.Time)
	}
	s.totals.Add(event)
	for _, subscription := range h.subscriptions {
		subscription.offer(s, event)
	}
	if grown := s.append(event); grown > 0 {
		h.bytes += grown
		h.shrink()
	}
	if h.latest = max(h.latest, event.At()); h.latest.Sub(h.expired) >= expiryInterval {
		h.expire()
	}
}

// expire drops what is older than Retention.
func (h *History) expire() {
	h.expired = h.latest
	horizon := h.latest.Add(-Retention)
	for _, s := range h.series {
		for s.canShed() && s.chunks[0].end < horizon {
			h.shed(s)
		}
	}
	h.totals.expire(h.latest)
}

// shrink drops the oldest events of entities that have not stalled, and then those of the
// rest. It makes some room to spare, so that the search is not repeated for every chunk.
func (h *History) shrink() {
	if h.bytes <= h.maxBytes {
		return
	}
	target := h.maxBytes - h.maxBytes/64
	for _, victim := range shedOrder(h.series, h.latest.Add(-Retention)) {
		if h.bytes <= target {
			return
		}
		h.shed(victim)
	}
}

func (h *History) shed(s *series) {
	h.bytes -= s.shed()
	if len(s.chunks) == 0 {
		delete(h.series, s.id)
		h.bytes -= seriesOverhead
	}
}

// Entity is an entity that has not ended.
type Entity struct {
	ID stall.ID
	stall.Identity
	// Throttled is when a CPU limit last held it, or 0.
	Throttled stall.Time
}

// Running returns the entities that match a filter and have not ended.
func (h *History) Running(filter stall.Filter) []Entity {
	h.mu.Lock()
	defer h.mu.Unlock()
	var running []Entity
	for id, s := range h.series {
		if !s.ended && filter.Matches(&s.start.Identity) {
			running = append(running, Entity{id, s.start.Identity, s.throttled})
		}
	}
	return running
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

// Stats describes the history itself.
type Stats struct {
	Bytes int
	// SlowReaders counts the times that a viewer fell behind and lost events.
	SlowReaders uint64
}

// Stats returns the current figures.
func (h *History) Stats() Stats {
	h.mu.Lock()
	defer h.mu.Unlock()
	return Stats{h.bytes, h.slowReaders}
}
