package history

import (
	"slices"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

const (
	// Linger is how long totals outlive their container: longer than the kubelet's longest
	// back-off, so that they continue across a restart.
	Linger = 6 * time.Minute
	// MaxLingering bounds the totals of ended entities. The oldest go first.
	MaxLingering = 1000
)

// Totals are the running sums of all entities of one name.
type Totals struct {
	Kind stall.Kind
	stall.Name
	// Running is the number of entities of this name that have not ended.
	Running int
	stall.Tally
	// Lengths is nil until it has had a CPU stall.
	Lengths *stall.Lengths
	Peak    stall.Peak

	ended stall.Time
}

func (t *Totals) add(event stall.Event) {
	t.Add(event)
	switch e := event.(type) {
	case *stall.Period:
		t.Peak.Add(e)
	case *stall.Span:
		if t.Lengths == nil && e.Cause.IsCPU() {
			t.Lengths = &stall.Lengths{}
		}
	}
	if t.Lengths != nil {
		t.Lengths.Add(event)
	}
}

// Totals returns a copy of all totals.
func (h *History) Totals() []Totals {
	h.mu.Lock()
	defer h.mu.Unlock()
	all := make([]Totals, 0, len(h.totals.byName))
	for _, totals := range h.totals.byName {
		if all = append(all, *totals); totals.Lengths != nil {
			all[len(all)-1].Lengths = new(*totals.Lengths)
		}
	}
	return all
}

type totalsByName struct {
	byName    map[stall.Name]*Totals
	lingering []*Totals // in the order of their ends
}

func (n *totalsByName) open(identity stall.Identity) *Totals {
	totals := n.byName[identity.Name]
	if totals == nil {
		totals = &Totals{Kind: identity.Kind, Name: identity.Name}
		n.byName[identity.Name] = totals
	} else if totals.Running == 0 {
		n.lingering = slices.DeleteFunc(n.lingering, func(t *Totals) bool { return t == totals })
	}
	totals.Running++
	return totals
}

func (n *totalsByName) close(totals *Totals, at stall.Time) {
	if totals.Running--; totals.Running == 0 {
		totals.ended = at
		n.lingering = append(n.lingering, totals)
		n.expire(at)
	}
}

func (n *totalsByName) expire(now stall.Time) {
	for len(n.lingering) > MaxLingering || (len(n.lingering) > 0 && now.Sub(n.lingering[0].ended) > Linger) {
		delete(n.byName, n.lingering[0].Name)
		n.lingering[0] = nil
		n.lingering = n.lingering[1:]
	}
}
