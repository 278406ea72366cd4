package tracer

import (
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/container"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// Outside pods, a container is a leaf cgroup that has a limit or is under one. A cgroup is
// made before its limits and children are, so it is judged when it first shows activity,
// or else once it has settled.
const (
	settleTime    = time.Second
	claimInterval = 30 * time.Second
)

// admit makes an entity of a new cgroup whose path says what it is.
func (t *Tracer) admit(n *node) {
	switch {
	case n.parent == nil:
		t.machine = t.open(n, stall.Node, 0)
		t.start(t.machine, stall.Identity{Kind: stall.Node, Path: n.path})
	case n.path == t.Only:
		t.start(t.open(n, stall.Container, 0), n.pathIdentity())
	case n.role == container.Member:
		t.openMember(n)
	case n.born && n.parent.entity != nil:
		t.review(n.parent.entity, n.seen)
	}
}

// claim returns the container that n belongs to, and makes one if n should have one.
// limited says that a limit is known to apply, whatever the files say by now.
func (t *Tracer) claim(n *node, limited bool, at stall.Time) *entity {
	if e := n.owner(); e != nil || !t.claimable(n) {
		return e
	}
	if len(n.children) > 0 && n.lastClaim != 0 && t.now.Sub(n.lastClaim) < settleTime {
		return nil
	}
	n.lastClaim = t.now
	t.readLimits(n, settleTime)
	if !limited && n.binding() == (stall.Limit{}) {
		return nil
	}
	var outermost *node
	for above := n; t.claimable(above); above = above.parent {
		if actsAsLeaf(above) {
			outermost = above
		}
	}
	if outermost == nil {
		return nil
	}
	outermost.visit(func(below *node) {
		if below.entity != nil && below.role == container.Other {
			t.end(below.entity, at)
		}
	})
	// Reach back far enough for the period that drew our attention.
	const longestPeriod = time.Second
	e := t.open(outermost, stall.Container, at.Add(-2*longestPeriod))
	t.start(e, outermost.pathIdentity())
	return e
}

func (t *Tracer) claimable(n *node) bool {
	return t.Only == "" && n.parent != nil && n.role == container.Other && !n.nested
}

// actsAsLeaf is also true of a cgroup with children whose own tasks can be throttled,
// since their stall would otherwise be nobody's.
func actsAsLeaf(n *node) bool {
	if len(n.children) == 0 {
		return true
	}
	defer n.releaseFiles()
	return n.binding().CPU.Limited() && n.files.SchedulesTasks()
}

// review ends a container that has turned out to be a parent of others.
func (t *Tracer) review(e *entity, at stall.Time) {
	if e.kind == stall.Container && t.claimable(e.node) && !actsAsLeaf(e.node) {
		t.end(e, at)
	}
}

// claimIdle finds the containers that show no activity.
func (t *Tracer) claimIdle() {
	for _, n := range t.nodes {
		settled := !n.born || t.now.Sub(n.seen) >= settleTime
		if n.entity == nil && settled && (n.lastClaim == 0 || t.now.Sub(n.lastClaim) >= claimInterval) {
			t.claim(n, false, t.now)
			n.lastClaim = t.now
		}
	}
}
