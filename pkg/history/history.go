// Package history keeps the recent events of a node in a compact encoding, with running
// totals, and passes new events on to viewers. Every output reads it.
package history

import (
	"maps"
	"math"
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
	archive       bool
	bytes         int
	series        map[stall.ID]*series
	mostSeries    int // since the maps were made
	totals        totalsByName
	subscriptions []*Subscription
	slowReaders   uint64
	anchor        stall.Anchor
	latest        stall.Time
	expired       stall.Time
	troubled      stall.Time
	trouble       chan struct{}
}

// New returns a history that keeps at most maxBytes of events, or the newest kilobyte of each
// running entity if that is more.
func New(maxBytes int) *History {
	return &History{
		maxBytes: maxBytes, series: map[stall.ID]*series{}, totals: totalsByName{byName: map[stall.Name]*Totals{}}, trouble: make(chan struct{}, 1),
	}
}

// NewArchive returns a history that keeps everything, for a recording.
func NewArchive() *History {
	h := New(math.MaxInt)
	h.archive = true
	return h
}

// Emit stores an event.
func (h *History) Emit(id stall.ID, event stall.Event) {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := h.series[id]
	switch e := event.(type) {
	case *stall.Start:
		if s != nil {
			return // a viewer that fell behind is told again what there is
		}
		s = &series{id: id, start: *e, since: e.Time, totals: h.totals.open(e.Identity)}
		h.series[id], h.mostSeries = s, max(h.mostSeries, len(h.series)+1)
		h.bytes += seriesOverhead
	case *stall.Anchor:
		h.anchor = *e
	}
	if !s.ended { // a file can use an id again
		s.totals.add(event)
		if end, isEnd := event.(*stall.End); isEnd {
			h.totals.close(s.totals, end.Time)
			s.totals = nil // the series is kept for longer than they are
		}
	}
	for _, subscription := range h.subscriptions {
		subscription.offer(s, event)
	}
	if grown := s.append(event); grown != 0 {
		h.bytes += grown
		h.shrink()
	}
	if troubled := max(s.stalled, s.marked); troubled > h.troubled {
		h.troubled = troubled
		poke(h.trouble)
	}
	if h.latest = max(h.latest, event.At()); !h.archive && h.latest.Sub(h.expired) >= expiryInterval {
		h.expire()
	}
}

// poke wakes a channel's reader, and never waits for it.
func poke(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

func (h *History) clock() stall.Anchor {
	return stall.Anchor{Mono: h.latest, Wall: h.anchor.WallTime(h.latest)}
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
	// A map keeps the room of the most that it ever held.
	if len(h.series) < h.mostSeries/4 {
		h.series, h.totals.byName, h.mostSeries = maps.Collect(maps.All(h.series)), maps.Collect(maps.All(h.totals.byName)), len(h.series)
	}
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
