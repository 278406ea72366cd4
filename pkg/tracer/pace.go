package tracer

import (
	"context"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/probe"
)

// Most of the cost of a step is waking up with cold caches. So the tracer takes one a second,
// with its chores: more if someone is waiting for events, and only those for samples while nothing happens.
const (
	liveInterval = 200 * time.Millisecond
	// refreshTimeout keeps a tracer that is stuck from holding up those who would report it.
	refreshTimeout = 250 * time.Millisecond
)

// Run traces until ctx ends, and then ends every entity.
func (t *Tracer) Run(ctx context.Context) error {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return t.finish(probe.Anchor())
		case <-timer.C:
		case <-t.wake:
		case <-t.Source.Filling():
		}
		if err := t.step(probe.Anchor()); err != nil {
			return err
		}
		timer.Reset(t.finishStep())
	}
}

// finishStep releases those who wait in Refresh, and returns the time until the next step.
func (t *Tracer) finishStep() time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.status.Drained = t.now
	if t.stepped != nil {
		close(t.stepped)
		t.stepped = nil
	}
	if t.followers > 0 || len(t.inspections) > 0 || t.Only != "" {
		return liveInterval
	}
	if !t.restless && !t.changedLately() && t.Source.Doze() {
		return max(choreInterval, t.oldestSample.Add(quietInterval).Sub(t.now))
	}
	return t.lastChores.Add(choreInterval).Sub(t.now)
}

func (t *Tracer) poke() {
	select {
	case t.wake <- struct{}{}:
	default:
	}
}

// Follow has events emitted promptly until stop is called. It is safe to call from any goroutine.
func (t *Tracer) Follow() (stop func()) {
	add := func(followers int) {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.followers += followers
		t.poke()
	}
	add(1)
	return func() { add(-1) }
}

// Refresh returns when the sink is as recent as it is with a follower. It is safe to call from any goroutine.
func (t *Tracer) Refresh() {
	t.mu.Lock()
	if probe.Now().Sub(t.status.Drained) < liveInterval {
		t.mu.Unlock()
		return
	}
	if t.stepped == nil {
		t.stepped = make(chan struct{})
	}
	stepped := t.stepped
	t.mu.Unlock()
	t.poke()
	select {
	case <-stepped:
	case <-time.After(refreshTimeout):
	}
}
