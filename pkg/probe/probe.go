// Package probe loads and attaches the BPF programs, and decodes their records.
package probe

import (
	"cmp"
	"errors"
	"sync/atomic"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/btf"
	"github.com/cilium/ebpf/rlimit"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// Options say what kind of node this is.
type Options struct {
	// Hierarchy is the id of the cgroup hierarchy that has the cpu controller.
	Hierarchy int
	// PSI says that the kernel accounts pressure.
	PSI bool
	// NoFentry leaves out the features that need it.
	NoFentry bool

	forcedQueues uint32
}

// Probe is a set of attached programs. It is for one goroutine.
type Probe struct {
	shared *ebpf.Collection
	hooks  [features]hook
	ring   ring
	tracks tracks

	memory       memoryTracker
	memoryMisses uint64
	ringLosses   uint64
	runTime      atomic.Int64
	inspected    map[uint64]uint64
	// spending says that the map of spends may have entries.
	spending bool
}

// Open attaches the programs. Nothing is pinned: they go when the process does.
func Open(options Options) (*Probe, error) {
	if err := cmp.Or(CheckPrivileges(), CheckBTF()); err != nil {
		return nil, err
	}
	// Only 5.10 charges maps to this limit, and loading reports it if it is too low.
	_ = rlimit.RemoveMemlock()

	types := btf.NewCache()
	direct := hasFunction(types, "bpf_rdonly_cast")
	loader, shared, err := loadShared(options, types, direct)
	if err != nil && direct { // calling it takes the JIT compiler too
		loader, shared, err = loadShared(options, types, false)
	}
	if err != nil {
		return nil, explainRefusal(err)
	}
	p := &Probe{shared: shared, inspected: map[uint64]uint64{}}
	p.memory = memoryTracker{states: shared.Maps[bpfMapMemoryStates], cursors: map[uint64]*memoryCursor{}, active: map[uint64]bool{}}
	if err := p.attach(loader, options); err != nil {
		return nil, errors.Join(explainRefusal(err), p.Close())
	}
	return p, nil
}

func (p *Probe) attach(loader *loader, options Options) error {
	if err := cmp.Or(p.ring.open(p.shared.Maps[bpfMapRecords]), p.tracks.open(p.shared.Maps[bpfMapTracks])); err != nil {
		return err
	}
	if err := p.Calibrate(); err != nil {
		return err
	}
	for feature := range features {
		h := &p.hooks[feature]
		if feature.needsFentry() && options.NoFentry {
			h.missing = ErrFentryOff
			continue
		}
		if *h = loader.load(feature); feature != Spenders {
			h.attach()
		}
		switch {
		case feature == Periods && h.missing != nil:
			return h.missing
		case feature == MemoryStalls && h.missing == nil:
			if err := p.shared.Variables[bpfVarTracesMemstall].Set(true); err != nil {
				return err
			}
		}
	}
	return nil
}

// Missing returns why a feature does not work on this node, or nil.
func (p *Probe) Missing(feature Feature) error { return p.hooks[feature].missing }

// Outcomes returns Missing as it is now, for other goroutines.
func (p *Probe) Outcomes() func(Feature) error {
	hooks := p.hooks
	return func(feature Feature) error { return hooks[feature].missing }
}

// Losses returns what has been lost in the kernel since Open. Call it about once a second.
func (p *Probe) Losses() (stall.LossCounts, error) {
	var lost bpfLosses
	if err := p.shared.Variables[bpfVarLosses].Get(&lost); err != nil {
		return stall.LossCounts{}, err
	}
	counts := stall.LossCounts{stall.RingFull: lost.RingFull, stall.MapFull: lost.MapFull, stall.WalkCut: lost.WalkCut}
	var (
		memoryMisses uint64
		runTime      time.Duration
	)
	for feature := range features {
		for _, program := range p.hooks[feature].programs {
			stats, err := program.Stats()
			if err != nil {
				return stall.LossCounts{}, err
			}
			runTime += stats.Runtime
			if counts[stall.MissedHook] += stats.RecursionMisses; MemoryStalls <= feature && feature <= Compaction {
				memoryMisses += stats.RecursionMisses
			}
		}
	}
	if lost.RingFull > p.ringLosses {
		p.ringLosses = lost.RingFull
		p.memory.reviewAll()
	}
	p.runTime.Store(int64(runTime))
	if memoryMisses > p.memoryMisses {
		p.memoryMisses, p.memory.missed = memoryMisses, Now()
	}
	return counts, nil
}

// RunTime is the time spent in the programs, as of the last call of Losses. The kernel counts
// it only while someone else has its BPF statistics on. It is safe to call from any goroutine.
func (p *Probe) RunTime() time.Duration { return time.Duration(p.runTime.Load()) }

// MapBytes is the kernel memory that the maps take.
func (p *Probe) MapBytes() (total uint64) {
	for _, table := range p.shared.Maps {
		if info, err := table.Info(); err == nil {
			size, _ := info.Memlock()
			total += size
		}
	}
	return total
}

// Close detaches and unloads the programs.
func (p *Probe) Close() (err error) {
	for feature := range features {
		err = errors.Join(err, p.hooks[feature].close())
	}
	err = errors.Join(err, p.ring.close(), p.tracks.close())
	p.shared.Close()
	return err
}
