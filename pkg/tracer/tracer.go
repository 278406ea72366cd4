// Package tracer joins the kernel's records, the cgroup tree and containerd's names into a
// stream of events for each container.
package tracer

import (
	"slices"
	"sync"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/cgroup"
	"github.com/throttle-trace/throttle-trace/pkg/container"
	"github.com/throttle-trace/throttle-trace/pkg/probe"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

const (
	// Files and clocks are read this often, where they are due.
	choreInterval = time.Second
	// How late a timer may fire before its period is taken to have gone by without it.
	timerLateness = 50 * time.Millisecond
)

// Source is the kernel, as *probe.Probe gives it.
type Source interface {
	Drain(probe.Handler) error
	Filling() <-chan struct{}
	Doze() bool
	Calibrate() error
	Losses() (stall.LossCounts, error)
	Inspect(containers map[uint64]uint64) error
	Missing(probe.Feature) error
}

// Names is the container runtime, as *container.Directory gives it.
type Names interface {
	Lookup(id string) (container.Info, bool)
	Expected() bool
	Doubt()
}

// Options are what a Tracer works with.
type Options struct {
	// Source must be attached already, so that no cgroup falls between it and the first scan.
	Source Source
	Mount  *cgroup.Mount
	Sink   stall.Sink
	// Names may be nil if Only is set.
	Names Names
	// Only, if set, is the path of the one cgroup to trace, as a container. Its threads are accounted.
	Only string
}

// Status says how the tracer is doing.
type Status struct {
	// Drained is when it last read the kernel's records.
	Drained stall.Time
	Losses  stall.LossCounts
}

// Tracer emits the events of a node. Its methods are for one goroutine, unless they say otherwise.
type Tracer struct {
	Options
	nodes    map[uint64]*node
	machine  *entity
	entities []*entity
	lastID   stall.ID

	memoryTraced bool
	census       census
	inspected    []*entity

	now        stall.Time
	anchor     stall.Anchor
	lastChores stall.Time
	lastRound  stall.Time
	lastSearch stall.Time
	// lastChange is when a cgroup last appeared, or became an entity.
	lastChange stall.Time
	// restless says that at the last round, some entity had stalled lately or had no name yet.
	restless     bool
	oldestSample stall.Time
	kernelLosses stall.LossCounts
	ownLosses    stall.LossCounts

	mu          sync.Mutex
	status      Status
	resizes     map[stall.ID]stall.Resize
	inspections []*stall.Filter
	followers   int
	// stepped is closed after the next step, if anyone waits for that.
	stepped chan struct{}
	wake    chan struct{}
}

// New scans the cgroup tree. Events start with Run.
func New(options Options) (*Tracer, error) {
	return newAt(options, probe.Anchor())
}

func newAt(options Options, anchor stall.Anchor) (*Tracer, error) {
	t := &Tracer{
		Options: options, nodes: map[uint64]*node{}, resizes: map[stall.ID]stall.Resize{}, wake: make(chan struct{}, 1),
		now: anchor.Mono, anchor: anchor, status: Status{Drained: anchor.Mono},
		memoryTraced: options.Source.Missing(probe.MemoryStalls) == nil,
	}
	if err := t.scan(); err != nil {
		return nil, err
	}
	t.machine.addNote(&anchor)
	if t.Only != "" {
		t.tendCgroups() // before its command starts
	}
	return t, t.inspect()
}

// step takes in all that the kernel recorded before now, and emits what has become final.
func (t *Tracer) step(now stall.Anchor) error {
	t.now = now.Mono
	if err := t.Source.Drain(records{t}); err != nil {
		return err
	}
	if t.now.Sub(t.lastChores) >= choreInterval {
		if err := t.chores(now); err != nil {
			return err
		}
	}
	t.exchange()
	t.flush()
	return t.inspect()
}

func (t *Tracer) chores(now stall.Anchor) error {
	if err := t.Source.Calibrate(); err != nil {
		return err
	}
	if t.anchor.WallTime(now.Mono).Sub(now.Wall).Abs() > 10*time.Millisecond {
		t.anchor = now
		t.machine.addNote(&now)
	}
	if err := t.noteKernelLosses(); err != nil {
		return err
	}
	t.tendCgroups()
	t.lastChores = t.now
	return nil
}

func (t *Tracer) noteKernelLosses() error {
	losses, err := t.Source.Losses()
	if err != nil {
		return err
	}
	before := t.kernelLosses
	t.kernelLosses = losses
	for loss := range stall.Losses {
		// Most skipped hooks were for other timers. A period that one costs gets a Gap of its own.
		if losses[loss] > before[loss] && loss != stall.MissedHook {
			t.machine.addNote(&stall.Gap{Interval: stall.Interval{Start: max(t.lastChores, t.machine.start), End: t.now}, Loss: loss})
		}
	}
	if losses[stall.RingFull] > before[stall.RingFull] {
		return t.scan() // the lost records may have told of cgroups
	}
	return nil
}

// exchange does the tracer's half of Status and Resized.
func (t *Tracer) exchange() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for loss := range stall.Losses {
		t.status.Losses[loss] = t.kernelLosses[loss] + t.ownLosses[loss]
	}
	for id, resize := range t.resizes {
		if i := slices.IndexFunc(t.entities, func(e *entity) bool { return e.id == id && !e.closed }); i >= 0 {
			resize.Time = t.now
			t.entities[i].addNote(&resize)
		}
	}
	clear(t.resizes)
}

// flush emits what is final. A timer reports a wait at most one period after its start, so
// all is known of the time before the longest period of an entity's limits.
func (t *Tracer) flush() {
	// Naming a container can add its pod, so the list may grow.
	for i := 0; i < len(t.entities); i++ {
		if e := t.entities[i]; e.state == unnamed {
			t.name(e)
		}
	}
	t.entities = slices.DeleteFunc(t.entities, func(e *entity) bool {
		if e.state != started {
			return e.state == discarded
		}
		e.flush(t.now.Add(-e.longestPeriod-timerLateness), e.id, t.Sink)
		return e.closed
	})
}

func (t *Tracer) finish(now stall.Anchor) error {
	t.lastChores = min(t.lastChores, now.Mono.Add(-choreInterval))
	if err := t.step(now); err != nil {
		return err
	}
	for _, e := range t.entities {
		if !e.closed {
			t.sample(e)
		}
	}
	for _, e := range t.entities {
		if e.state == unnamed {
			t.start(e, e.node.pathIdentity())
		}
		t.end(e, t.now)
	}
	t.flush()
	return nil
}

// Status is safe to call from any goroutine.
func (t *Tracer) Status() Status {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.status
}

// Final returns up to when the events of containers with the usual period have been emitted.
// It is safe to call from any goroutine.
func (t *Tracer) Final() stall.Anchor {
	final := t.Status().Drained.Add(-defaultPeriod - timerLateness)
	return stall.Anchor{Mono: final, Wall: probe.Anchor().WallTime(final)}
}

// Resized puts a resize into a container's stream. It is safe to call from any goroutine.
func (t *Tracer) Resized(id stall.ID, resize stall.Resize) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.resizes[id] = resize
	t.poke()
}
