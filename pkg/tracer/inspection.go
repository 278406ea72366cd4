package tracer

import (
	"cmp"
	"slices"

	"github.com/throttle-trace/throttle-trace/pkg/probe"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// maxInspected is how many containers have their threads accounted at once. Those that
// stalled last come first.
const maxInspected = 32

// Inspect accounts the threads of the matching containers until stop is called, and gives
// their stalled periods a Spenders event. It is safe to call from any goroutine.
func (t *Tracer) Inspect(filter stall.Filter) (stop func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.inspections = append(t.inspections, &filter)
	t.poke()
	return func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.inspections = slices.DeleteFunc(t.inspections, func(other *stall.Filter) bool { return other == &filter })
		t.poke()
	}
}

// inspect tells the kernel which cgroups to account.
func (t *Tracer) inspect() error {
	chosen := t.chooseInspected()
	if len(chosen)+len(t.inspected) == 0 {
		return nil
	}
	for _, e := range t.inspected {
		if !slices.Contains(chosen, e) {
			e.inspected = 0
		}
	}
	t.inspected = chosen
	cgroups := map[uint64]uint64{}
	for _, e := range chosen {
		e.inspected = cmp.Or(e.inspected, t.now)
		e.node.visit(func(n *node) {
			if len(cgroups) < probe.MaxInspected {
				cgroups[n.id] = e.node.id
			}
		})
	}
	return t.Source.Inspect(cgroups)
}

func (t *Tracer) chooseInspected() (chosen []*entity) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.inspections) == 0 && t.Only == "" {
		return nil
	}
	for _, e := range t.entities {
		asked := t.Only != "" || slices.ContainsFunc(t.inspections, func(f *stall.Filter) bool { return f.Matches(&e.identity) })
		if asked && e.kind == stall.Container && e.state == started && !e.closed && e.limit.Limited() {
			chosen = append(chosen, e)
		}
	}
	// Keep to those already chosen while they stall, or none would be watched for a whole period.
	rank := func(e *entity) stall.Time {
		if e.inspected != 0 && t.lately(e.waited) {
			return stall.Never
		}
		return e.waited
	}
	slices.SortStableFunc(chosen, func(a, b *entity) int { return cmp.Compare(rank(b), rank(a)) })
	return chosen[:min(len(chosen), maxInspected)]
}

// Spend drops what is of a period that was watched only in part. The cgroup of `run` is
// watched from before it has a task.
func (r records) Spend(spend probe.Spend) {
	if e := r.nodes[spend.Container].owner(); e != nil && e.inspected != 0 && (spend.Start >= e.inspected || r.Only != "") {
		e.addSpend(spend)
	}
}
