package tracer

import (
	"cmp"
	"slices"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/container"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

const (
	// contendedShare of a sample spent waiting for a CPU is worth an event, and a look at the neighbours.
	contendedShare = 0.05
	maxNeighbours  = 3
)

// census is the CPU use of all containers and leaf cgroups between two rounds. It is taken
// only while some container is contended.
type census struct {
	stall.Interval
	contended stall.Time
	usage     map[*node]time.Duration
	// busiest has one more than maxNeighbours, since one may be the container that asks.
	busiest []user
}

type user struct {
	node *node
	used time.Duration
}

func (t *Tracer) takeCensus() {
	c := &t.census
	if !t.lately(c.contended) {
		*c = census{}
		return
	}
	before := c.usage
	c.Interval, c.usage, c.busiest = stall.Interval{Start: c.End, End: t.now}, make(map[*node]time.Duration, len(before)), nil
	for _, n := range t.nodes {
		if owner := n.owner(); owner != nil && owner.node != n || owner == nil && (len(n.children) > 0 || n.role != container.Other) {
			continue
		}
		var readings stall.Readings
		n.files.CPUUsage(&readings)
		n.releaseFiles()
		c.usage[n], _ = readings.Duration(stall.CPUUsage)
		if earlier, counted := before[n]; (counted || n.born && before != nil) && c.usage[n] > earlier {
			c.busiest = append(c.busiest, user{n, c.usage[n] - earlier})
		}
	}
	slices.SortFunc(c.busiest, func(a, b user) int { return cmp.Compare(b.used, a.used) })
	c.busiest = c.busiest[:min(len(c.busiest), maxNeighbours+1)]
}

// noteContention adds an event that the timeline drops if a limit turns out to have held the container.
func (t *Tracer) noteContention(e *entity, sample *stall.Sample) {
	waited, known := sample.Contended()
	if !known || e.waited > sample.Start || float64(waited) < contendedShare*float64(sample.Length()) {
		return
	}
	e.stalled, t.census.contended = t.now, t.now
	n := e.node
	contention := &stall.Contention{Interval: sample.Interval, Waited: waited, Weight: n.files.Weight(), ParentWeight: n.parent.files.Weight()}
	n.parent.releaseFiles()
	for _, other := range t.census.busiest {
		if t.census.Interval == sample.Interval && other.node != n && len(contention.Neighbours) < maxNeighbours {
			contention.Neighbours = append(contention.Neighbours, stall.Neighbour{Name: other.node.displayName(), Used: other.used})
		}
	}
	e.addNote(contention)
}

func (n *node) displayName() string {
	if n.entity != nil && n.entity.state == started {
		return n.entity.identity.String()
	}
	return stall.Printable(n.path)
}
