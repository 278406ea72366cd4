package tracer

import (
	"path"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/container"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// nameWait is how long a pod's cgroup keeps its events back, waiting for its name.
const nameWait = 30 * time.Second

type entityState uint8

const (
	unnamed entityState = iota
	started
	discarded
)

// entity is something that has events: a container, a pod or the node.
type entity struct {
	timeline
	id       stall.ID
	kind     stall.Kind
	node     *node
	state    entityState
	identity stall.Identity
	// containerID is set while a pod's container goes without its name.
	containerID string

	limits        stall.Limits
	longestPeriod time.Duration

	sampled  stall.Time
	readings stall.Readings
	// stalled is when it last stalled in any way, and waited when its last CPU stall ended.
	stalled, waited stall.Time
	// memoryWork is what the kernel has reported since the last sample.
	memoryWork stall.ByCause
	// coarseCause is that of the last sample, and metHigh whether that counted its own memory.high most.
	coarseCause stall.Cause
	metHigh     bool
	// inspected is since when its threads have been accounted, or 0.
	inspected stall.Time
}

// open makes n an entity from the given time on.
func (t *Tracer) open(n *node, kind stall.Kind, since stall.Time) *entity {
	if kind == stall.Container {
		t.readLimits(n, time.Second)
	}
	t.lastID++
	e := &entity{timeline: newTimeline(max(since, n.seen, n.vacated)), id: t.lastID, kind: kind, node: n}
	n.entity, t.lastChange = e, t.now
	t.entities = append(t.entities, e)
	e.noteLimits(e.start)
	return e
}

func (t *Tracer) start(e *entity, identity stall.Identity) {
	e.state, e.identity = started, identity
	start := &stall.Start{Instant: stall.Instant{Time: e.start}, Identity: identity, MemoryTraced: t.memoryTraced}
	if e.node.born {
		start.Created = e.node.seen
	}
	t.Sink.Emit(e.id, start)
}

func (t *Tracer) end(e *entity, at stall.Time) {
	if e.closed {
		return
	}
	e.close(at)
	e.node.entity, e.node.vacated = nil, e.latest
	e.node.files.Close()
}

// noteLimits adds a Limits event if they have changed.
func (e *entity) noteLimits(at stall.Time) {
	if e.kind != stall.Container {
		return
	}
	limits := stall.Limits{Instant: stall.Instant{Time: max(at, e.limits.Time, e.emitted)}, Own: e.node.limit, Burst: e.node.burst, Ancestors: e.node.parent.binding()}
	e.limit, e.longestPeriod = stall.Bandwidth{}, max(e.longestPeriod, defaultPeriod)
	for n := e.node; n != nil; n = n.parent {
		if !e.limit.Limited() {
			e.limit, e.shared = n.limit.CPU, n != e.node && n.limit.CPU.Limited()
		}
		e.longestPeriod = max(e.longestPeriod, n.limit.CPU.Period)
	}
	if e.limits.Time == 0 || limits.Own != e.limits.Own || limits.Burst != e.limits.Burst || limits.Ancestors != e.limits.Ancestors {
		e.limits = limits
		e.addNote(&limits)
	}
}

// name starts a pod's container once containerd has named it, or by its path if that takes too long.
func (t *Tracer) name(e *entity) {
	info, known := t.Names.Lookup(e.containerID)
	switch {
	case known:
		t.namePod(e.node.parent, info)
		if info.Sandbox {
			t.end(e, t.now)
			e.state = discarded
			return
		}
		identity := identityOf(stall.Container, e.node, info)
		identity.Container, identity.ContainerID = stall.Printable(info.Container), e.containerID
		e.containerID = ""
		t.start(e, identity)
	case e.containerID == "" || !t.Names.Expected():
		t.start(e, e.node.pathIdentity())
	case t.now.Sub(e.start) >= nameWait:
		t.Names.Doubt()
		t.start(e, e.node.pathIdentity())
	}
}

// rename starts afresh a container that went by its path, if its name has come after all.
func (t *Tracer) rename(e *entity) {
	if e.state != started || e.containerID == "" {
		return
	}
	if _, known := t.Names.Lookup(e.containerID); known {
		t.end(e, t.now)
		t.openMember(e.node)
	}
}

func (t *Tracer) openMember(n *node) {
	t.open(n, stall.Container, 0).containerID = container.IDOf(path.Base(n.path))
}

func (t *Tracer) namePod(n *node, info container.Info) {
	if n.role == container.Pod && n.entity == nil && t.nodes[n.id] == n {
		t.start(t.open(n, stall.Pod, 0), identityOf(stall.Pod, n, info))
	}
}

func identityOf(kind stall.Kind, n *node, info container.Info) stall.Identity {
	return stall.Identity{
		Kind: kind, Name: stall.Name{Namespace: stall.Printable(info.Namespace), Pod: stall.Printable(info.Pod)},
		Path: stall.Printable(n.path), PodUID: stall.Printable(info.PodUID),
	}
}

func (n *node) pathIdentity() stall.Identity {
	printable := stall.Printable(n.path)
	return stall.Identity{Name: stall.Name{Cgroup: printable}, Path: printable}
}
