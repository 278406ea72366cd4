// Package inspect takes a brief look at the threads of containers that stall harmfully, so
// that history can say who spent the quota although nobody asked at the time.
package inspect

import (
	"context"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/advice"
	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// A look puts a hook on every context switch of the node, so it is bounded to 5 s in 5 minutes.
const (
	// lookLength leaves the tracer time to detach.
	lookLength    = 4500 * time.Millisecond
	restLength    = 5 * time.Minute
	checkInterval = 5 * time.Second
)

// Watch looks whenever the bound allows and a container is being harmed, until ctx ends.
// start begins to account a container's threads.
func Watch(ctx context.Context, h *history.History, now func() stall.Time, start func(stall.Filter) (stop func())) {
	for pause := checkInterval; sleep(ctx, pause); {
		pause = checkInterval
		var stops []func()
		for _, entity := range harmed(h, now()) {
			stops = append(stops, start(stall.Filter{Cgroup: entity.Path}))
		}
		if len(stops) == 0 {
			continue
		}
		sleep(ctx, lookLength)
		for _, stop := range stops {
			stop()
		}
		pause = restLength
	}
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// harmed returns the containers that are over the budget and still stalling.
func harmed(h *history.History, now stall.Time) (entities []history.Entity) {
	for _, entity := range h.Running(stall.Filter{}) {
		var window advice.Summary
		if entity.Throttled == 0 || now.Sub(entity.Throttled) > checkInterval {
			continue
		}
		h.Replay(entity.ID, now.Add(-advice.Window), &window)
		// Against the whole window, so that the start of a new container does not use up the look.
		if window.Range = (stall.Interval{Start: now.Add(-advice.Window), End: now}); window.Throttling(advice.DefaultBudget) != advice.Harmless {
			entities = append(entities, entity)
		}
	}
	return entities
}
