package main

import (
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"golang.org/x/sys/unix"
)

const (
	// A shared machine changes its speed by a quarter within 100 ms, so the two sides take turns
	// faster than that. A turn is a whole number of the kernel's ticks.
	turnLength   = 20 * time.Millisecond
	turnsInBatch = 8
	// The kernel is busy for settleTime after attaching, and for a grace period of RCU after detaching.
	settleTime, graceTime = 4 * time.Millisecond, 40 * time.Millisecond
)

// The phases of a batch. An operation belongs to the one that it began in.
const (
	between = iota
	without
	with
	over
)

// tally is the work done in one phase, and how long each operation took.
type tally struct {
	work      int
	latencies []time.Duration
}

// batch is one unbroken run of a storm, during which the hooks come and go.
type batch struct {
	phase   atomic.Int32
	lengths [over]time.Duration

	mu      sync.Mutex
	tallies [over]tally
}

func (b *batch) alternate(hooks []*ebpf.Program) {
	for range turnsInBatch {
		sleep(graceTime)
		b.takeTurn(without)
		var links []link.Link
		for _, hook := range hooks {
			attached, err := link.AttachTracing(link.TracingOptions{Program: hook})
			check(err)
			links = append(links, attached)
		}
		b.takeTurn(with)
		for _, attached := range links {
			check(attached.Close())
		}
	}
	b.phase.Store(over)
}

func (b *batch) takeTurn(phase int32) {
	sleep(settleTime + rand.N(settleTime))
	began := time.Now()
	b.phase.Store(phase)
	sleep(turnLength)
	b.phase.Store(between)
	b.lengths[phase] += time.Since(began)
}

// sleep keeps Go's scheduler out of it, whose own threads would get busy.
func sleep(length time.Duration) {
	for left, interrupted := unix.NsecToTimespec(int64(length)), unix.EINTR; interrupted != 0; {
		_, _, interrupted = unix.RawSyscall(unix.SYS_NANOSLEEP, uintptr(unsafe.Pointer(&left)), uintptr(unsafe.Pointer(&left)), 0)
	}
}

// record takes steps until the batch is over.
func (b *batch) record(step func(own *tally)) {
	var own [over]tally
	for phase := range own {
		own[phase].latencies = make([]time.Duration, 0, 1<<16)
	}
	for phase := b.phase.Load(); phase != over; phase = b.phase.Load() {
		step(&own[phase])
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for phase, part := range own {
		b.tallies[phase] = tally{b.tallies[phase].work + part.work, append(b.tallies[phase].latencies, part.latencies...)}
	}
}

// repeat times an operation until the batch is over.
func (b *batch) repeat(operation func()) {
	b.record(func(own *tally) {
		began := time.Now()
		operation()
		own.work, own.latencies = own.work+1, append(own.latencies, time.Since(began))
	})
}
