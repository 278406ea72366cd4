package history

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

const (
	// maxBacklog is how many bytes a viewer may fall behind before it loses events.
	maxBacklog = 4 << 20
	// keptBacklog is the largest buffer that is used again.
	keptBacklog = 128 << 10
)

// Subscription holds new events for one viewer. A slow viewer never holds up the history:
// it loses events, and gets a Gap.
type Subscription struct {
	history *History
	filter  stall.Filter
	ready   chan struct{}
	// past is sent first. now is how far it reaches.
	past []snapshot
	now  stall.Anchor

	// Guarded by the history's lock.
	frames  frames
	backlog []byte
	// overflowed is when events began to be dropped, or 0.
	overflowed stall.Time
}

// Subscribe starts to collect the events of the entities that match, beginning with those of
// the last while, if that is not 0. Call Send next.
func (h *History) Subscribe(filter stall.Filter, last time.Duration) *Subscription {
	h.mu.Lock()
	defer h.mu.Unlock()
	s := &Subscription{history: h, filter: filter, ready: make(chan struct{}, 1)}
	if last > 0 {
		s.past = h.snapshots(filter, stall.From(h.latest.Add(-last)))
		s.now = h.clock()
	}
	h.subscriptions = append(h.subscriptions, s)
	s.introduce()
	return s
}

// introduce tells the viewer what there is, beginning with the node.
func (s *Subscription) introduce() {
	s.frames = frames{}
	missed := stall.Interval{Start: s.overflowed, End: s.history.latest}
	s.overflowed = 0
	for _, isNode := range []bool{true, false} {
		for _, entity := range s.history.series {
			if entity.ended || (entity.start.Kind == stall.Node) != isNode {
				continue
			}
			start := entity.start
			start.Time = max(start.Time, s.history.latest) // the viewer gets nothing earlier
			s.offer(entity, &start)
			if entity.limits != nil {
				s.offer(entity, entity.limits)
			}
			if isNode && s.history.anchor.Mono != 0 {
				s.offer(entity, &s.history.anchor)
			}
			if isNode && missed.Start != 0 {
				s.offer(entity, &stall.Gap{Interval: missed, Loss: stall.SlowReader})
			}
		}
	}
}

// wants is true of the node's clock and losses whatever the filter, since they concern everyone.
func (s *Subscription) wants(entity *series, event stall.Event) bool {
	isNode := entity.start.Kind == stall.Node
	switch event.(type) {
	case *stall.Start:
		return isNode || s.filter.Matches(&entity.start.Identity)
	case *stall.OOM, *stall.Sample:
		if isNode {
			return s.filter.Matches(&entity.start.Identity)
		}
	}
	return s.frames[entity.id] != nil
}

func (s *Subscription) offer(entity *series, event stall.Event) {
	if s.overflowed != 0 || !s.wants(entity, event) {
		return
	}
	if len(s.backlog) == 0 {
		poke(s.ready)
	}
	s.backlog = s.frames.append(s.backlog, entity.id, event)
	if len(s.backlog) > maxBacklog {
		s.overflowed = s.history.latest
		s.history.slowReaders++
	}
}

// Send writes the events as a stream for Read. When ctx ends it writes what it still has,
// and returns nil. Afterwards the subscription is closed.
func (s *Subscription) Send(ctx context.Context, w io.Writer) error {
	defer s.close()
	first := NewWriter(w)
	for _, kept := range s.past {
		kept.export(first, s.now)
	}
	s.past = nil
	if err := first.Flush(); err != nil {
		return err
	}
	var batch []byte
	for done := false; !done; {
		select {
		case <-s.ready:
		case <-ctx.Done():
			done = true
		}
		if batch = s.take(batch[:0]); len(batch) > 0 {
			if _, err := w.Write(batch); err != nil {
				return err
			}
		}
		if cap(batch) > keptBacklog {
			batch = nil
		}
	}
	return nil
}

// take swaps the backlog for an empty buffer.
func (s *Subscription) take(empty []byte) []byte {
	s.history.mu.Lock()
	defer s.history.mu.Unlock()
	batch := s.backlog
	if s.backlog = empty; s.overflowed != 0 {
		s.introduce()
	}
	return batch
}

func (s *Subscription) close() {
	h := s.history
	h.mu.Lock()
	defer h.mu.Unlock()
	h.subscriptions = slices.DeleteFunc(h.subscriptions, func(other *Subscription) bool { return other == s })
}
