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

	limit stall.Limit
	burst time.Duration
	// limitRead is when its limits were last brought up to date, and cpuRead when that took the CPU's files.
	limitRead, cpuRead stall.Time
	ledger             ledger
}

// scan brings the tree into line with the file system.
func (t *Tracer) scan() error {
	found := make(map[uint64]bool, len(t.nodes))
	var added []*node
	err := t.Mount.Walk(func(entry cgroup.Entry) {
		found[entry.ID] = true
		if n := t.add(entry, t.now, false); n != nil {
			added = append(added, n)
		}
	})
	if err != nil {
		return fmt.Errorf("list cgroups: %w", err)
	}
	t.readPodLimits(added)
	for _, n := range added {
		t.admit(n)
	}
	for id, n := range t.nodes {
		if !found[id] {
			t.remove(n, t.now)
		}
	}
	return nil
}

// add returns nil for a cgroup that it knows, and for one outside the mount.
func (t *Tracer) add(entry cgroup.Entry, at stall.Time, born bool) *node {
	parent := t.nodes[entry.Parent]
	if t.nodes[entry.ID] != nil || (parent == nil && len(t.nodes) > 0) {
		return nil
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
	return n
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

// releaseFiles keeps descriptors open only where they are read often.
func (n *node) releaseFiles() {
	if n.entity == nil && n.role == container.Other {
		n.files.Close()
	}
}
