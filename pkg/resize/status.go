package resize

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/kube"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// What can come of a decision to raise. One that works is accepted, applied, and then helped.
const (
	outcomeRecommended = "recommended"
	outcomeAccepted    = "accepted"
	outcomeRefused     = "refused"
	outcomeConflict    = "conflict"
	outcomeFailed      = "failed"
	outcomeApplied     = "applied"
	outcomeWithdrawn   = "withdrawn"
	outcomeStuck       = "stuck"
	outcomeHelped      = "helped"
	outcomeUnhelpful   = "unhelpful"
)

// Status is what the actuator has done, and where things stand.
type Status struct {
	Outcomes map[string]uint64
	// Standings has each container and resource at most once.
	Standings []Standing
}

// Standing is where one resource of a container stands. What does not hold is zero.
type Standing struct {
	stall.Name
	Resource kube.Resource
	// Obstacle is the code of what keeps it from a raise that it needs.
	Obstacle string
	// PendingSince is when a raise was sent that the cgroups do not show yet.
	PendingSince time.Time
	LastRaise    time.Time
}

func nameOf(pod *kube.Pod, container string) stall.Name {
	return stall.Name{Namespace: pod.Namespace, Pod: pod.Name, Container: container}
}

// board holds the status for other goroutines.
type board struct {
	mu        sync.Mutex
	outcomes  map[string]uint64
	standings []Standing
}

// Status is safe to call from any goroutine.
func (b *board) Status() Status {
	b.mu.Lock()
	defer b.mu.Unlock()
	status := Status{map[string]uint64{}, b.standings}
	for _, outcome := range []string{
		outcomeRecommended, outcomeAccepted, outcomeRefused, outcomeConflict, outcomeFailed,
		outcomeApplied, outcomeWithdrawn, outcomeStuck, outcomeHelped, outcomeUnhelpful,
	} {
		status.Outcomes[outcome] = b.outcomes[outcome]
	}
	return status
}

func (b *board) count(outcome string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.outcomes == nil {
		b.outcomes = map[string]uint64{}
	}
	b.outcomes[outcome]++
}

// publish merges what a round noted of the same container and resource.
func (b *board) publish(noted []Standing) {
	var merged []Standing
	for _, s := range noted {
		i := slices.IndexFunc(merged, func(m Standing) bool { return m.Name == s.Name && m.Resource == s.Resource })
		if i >= 0 {
			m := &merged[i]
			m.Obstacle, m.PendingSince, m.LastRaise = cmp.Or(m.Obstacle, s.Obstacle), cmp.Or(m.PendingSince, s.PendingSince), cmp.Or(m.LastRaise, s.LastRaise)
		} else if s.Container != "" {
			merged = append(merged, s)
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.standings = merged
}
