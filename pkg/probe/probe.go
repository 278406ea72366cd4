// Package probe loads and attaches the BPF programs, and decodes their records.
package probe

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"github.com/cilium/ebpf/ringbuf"
	"github.com/cilium/ebpf/rlimit"
	"golang.org/x/sys/unix"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// Probe is a set of attached programs. It is for one goroutine.
type Probe struct {
	objects bpfObjects
	hooks   []*ebpf.Program
	links   []link.Link
	ring    *ringbuf.Reader
	record  ringbuf.Record
	reclaim reclaimTracker
}

// Open attaches the programs. hierarchy is the id of the cgroup hierarchy that has the cpu
// controller. Nothing is pinned: the programs go when the process does.
func Open(hierarchy int) (*Probe, error) {
	return open(hierarchy, 0)
}

func open(hierarchy int, forcedQueues uint32) (*Probe, error) {
	if err := checkRequirements(); err != nil {
		return nil, err
	}
	// Only 5.10 charges maps to this limit, and loading reports it if it is too low.
	_ = rlimit.RemoveMemlock()

	spec, err := loadBpf()
	if err != nil {
		return nil, err
	}
	if err := errors.Join(
		spec.Variables[bpfVarHierarchyId].Set(int32(hierarchy)),
		spec.Variables[bpfVarForcedQueues].Set(forcedQueues),
	); err != nil {
		return nil, err
	}
	p := &Probe{}
	if err := spec.LoadAndAssign(&p.objects, nil); err != nil {
		return nil, explainRefusal(err)
	}
	p.reclaim = reclaimTracker{states: p.objects.Reclaiming, cursors: map[uint64]*reclaimCursor{}, active: map[uint64]*reclaimCursor{}}
	if err := p.attach(); err != nil {
		return nil, errors.Join(explainRefusal(err), p.Close())
	}
	return p, nil
}

func (p *Probe) attach() (err error) {
	if p.ring, err = ringbuf.NewReader(p.objects.Records); err != nil {
		return err
	}
	p.ring.SetDeadline(time.Unix(0, 1)) // never wait
	if err := p.Calibrate(); err != nil {
		return err
	}
	// Ends come before their beginnings, so that nothing is left open.
	o := &p.objects
	p.hooks = []*ebpf.Program{
		o.OnRmdir, o.OnMkdir, o.OnTimer,
		o.OnLimitReclaimEnd, o.OnLimitReclaimBegin, o.OnNodeReclaimEnd, o.OnNodeReclaimBegin,
	}
	for _, program := range p.hooks {
		attached, err := link.AttachTracing(link.TracingOptions{Program: program})
		if err != nil {
			return fmt.Errorf("attach %v: %w", program, err)
		}
		p.links = append(p.links, attached)
	}
	return nil
}

// Calibrate measures the offset of the scheduler's clock. NTP can move it by half a
// millisecond in a second, so call this about that often.
func (p *Probe) Calibrate() error {
	const tries = 3
	offset := int64(math.MaxInt64)
	for range tries {
		_, _, _ = unix.Syscall(unix.SYS_SCHED_YIELD, 0, 0, 0)
		if _, err := p.objects.Calibrate.Run(nil); err != nil {
			return fmt.Errorf("read the scheduler's clock: %w", err)
		}
		var sample int64
		if err := p.objects.ClockOffsetSample.Get(&sample); err != nil {
			return err
		}
		offset = min(offset, sample) // a delay can only add to it
	}
	return p.objects.ClockOffset.Set(offset)
}

// Losses returns what has been lost in the kernel since Open.
func (p *Probe) Losses() (stall.LossCounts, error) {
	var lost bpfLosses
	if err := p.objects.Losses.Get(&lost); err != nil {
		return stall.LossCounts{}, err
	}
	counts := stall.LossCounts{
		stall.RingFull: lost.RingFull, stall.MapFull: lost.MapFull, stall.WalkCut: lost.WalkCut,
		stall.MissedHook: p.reclaim.abandoned,
	}
	for _, program := range p.hooks {
		stats, err := program.Stats()
		if err != nil {
			return stall.LossCounts{}, err
		}
		counts[stall.MissedHook] += stats.RecursionMisses
	}
	return counts, nil
}

// Close detaches and unloads the programs.
func (p *Probe) Close() error {
	var errs []error
	for _, attached := range p.links {
		errs = append(errs, attached.Close())
	}
	if p.ring != nil {
		errs = append(errs, p.ring.Close())
	}
	return errors.Join(append(errs, p.objects.Close())...)
}

// Now reads the clock that the programs use.
func Now() stall.Time {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // fails only for an unknown clock
	return toTime(uint64(now.Nano()))
}

// Anchor ties that clock to the wall clock as it is now.
func Anchor() stall.Anchor {
	return stall.Anchor{Mono: Now(), Wall: time.Now().Round(0).Truncate(time.Microsecond)}
}

func toTime(nanoseconds uint64) stall.Time {
	return stall.Time(time.Duration(nanoseconds).Truncate(time.Microsecond))
}
