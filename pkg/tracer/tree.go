package tracer

import (
	"fmt"
	"path"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/cgroup"
	"github.com/throttle-trace/throttle-trace/pkg/container"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// node is a cgroup.
type node struct {
	id       uint64
	path     string
	parent   *node
	children []*node
	place    int // in parent.children
	files    cgroup.Group

	role container.Role
	// nested marks a cgroup inside a container, whose name means nothing.
	nested bool
	entity *entity

	// seen is when it was made, if born is set, and otherwise when we found it.
	seen stall.Time
	born bool
	// lastClaim is when we last asked whether it should be an entity, and vacated when it last stopped being one.
	lastClaim, vacated stall.Time

	limit     stall.Limit
	burst     time.Duration
	limitRead stall.Time
	ledger    ledger
}

// scan brings the tree into line with the file system.
func (t *Tracer) scan() error {
	found := make(map[uint64]bool, len(t.nodes))
	err := t.Mount.Walk(func(entry cgroup.Entry) {
		found[entry.ID] = true
		t.add(entry, t.now, false)
	})
	if err != nil {
		return fmt.Errorf("list cgroups: %w", err)
	}
	for id, n := range t.nodes {
		if !found[id] {
			t.remove(n, t.now)
		}
	}
	return nil
}

// add ignores a cgroup that it knows, and one outside the mount.
func (t *Tracer) add(entry cgroup.Entry, at stall.Time, born bool) {
	parent := t.nodes[entry.Parent]
	if t.nodes[entry.ID] != nil || (parent == nil && len(t.nodes) > 0) {
		return
	}
	n := &node{id: entry.ID, path: "/", parent: parent, seen: at, born: born}
	n.ledger.known = born
	t.nodes[n.id], t.lastChange = n, t.now
	if parent != nil {
		n.path, n.place = path.Join(parent.path, entry.Name), len(parent.children)
		parent.children = append(parent.children, n)
		n.nested = parent.nested || parent.role == container.Member
		if !n.nested && t.Only == "" {
			n.role = container.RoleOf(entry.Name, parent.role)
		}
	}
	n.files = t.Mount.Group(n.path)
	t.admit(n)
}

func (t *Tracer) remove(n *node, at stall.Time) {
	for len(n.children) > 0 {
		t.remove(n.children[0], at)
	}
	if n.entity != nil {
		t.end(n.entity, at)
	}
	n.files.Close()
	delete(t.nodes, n.id)
	if parent := n.parent; parent != nil {
		last := parent.children[len(parent.children)-1]
		parent.children[n.place], last.place = last, n.place
		parent.children[len(parent.children)-1] = nil
		parent.children = parent.children[:len(parent.children)-1]
	}
}

// visit calls f for n and all below it.
func (n *node) visit(f func(*node)) {
	f(n)
	for _, child := range n.children {
		child.visit(f)
	}
}

// isWithin says whether n is ancestor, or lies below it.
func (n *node) isWithin(ancestor *node) bool {
	for ; n != nil; n = n.parent {
		if n == ancestor {
			return true
		}
	}
	return false
}

// owner returns the container that n is, or is a part of.
func (n *node) owner() *entity {
	for ; n != nil; n = n.parent {
		if n.entity != nil && n.entity.kind == stall.Container {
			return n.entity
		}
	}
	return nil
}

// binding returns the lowest limits on n and above it.
func (n *node) binding() (limit stall.Limit) {
	for ; n != nil; n = n.parent {
		limit = limit.Tighter(n.limit)
	}
	return limit
}

// readLimits reads the limits of n and its ancestors, where what we have is older than maxAge.
func (t *Tracer) readLimits(n *node, maxAge time.Duration) {
	for ; n != nil; n = n.parent {
		if n.limitRead != 0 && t.now.Sub(n.limitRead) < maxAge {
			continue
		}
		limit, burst := stall.Limit{CPU: n.limit.CPU}, n.burst
		// A timer that has fired since has told of its limit. One that has stopped may have none now.
		if n.ledger.fired <= n.limitRead {
			if limit.CPU = n.files.CPULimit(); !limit.CPU.Limited() {
				burst = 0
			} else if n.role != container.Pod { // only a container's is ever shown
				burst = n.files.Burst()
			}
		}
		limit.MemoryMax, limit.MemoryHigh = n.files.MemoryLimits()
		// A file that cannot be read looks like no limit.
		if (limit != n.limit || burst != n.burst) && (n.limit == stall.Limit{} || n.files.Exists()) {
			t.setLimit(n, limit, burst, t.now)
		}
		n.limitRead = t.now
		n.releaseFiles()
	}
}

// releaseFiles keeps descriptors open only where they are read often.
func (n *node) releaseFiles() {
	if n.entity == nil && n.role == container.Other {
		n.files.Close()
	}
}

func (t *Tracer) setLimit(n *node, limit stall.Limit, burst time.Duration, at stall.Time) {
	n.limit, n.burst = limit, burst
	n.visit(func(below *node) {
		if below.entity != nil {
			below.entity.noteLimits(at)
		}
	})
}
