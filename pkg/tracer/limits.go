package tracer

import (
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/container"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// Setting a CPU limit starts its timer, which then tells of it. Only the removal of one whose timer
// has stopped goes untold, and is looked for this often.
const removalInterval = time.Minute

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
		if n.limitRead == 0 || t.now.Sub(n.limitRead) >= maxAge {
			t.readOwnLimits(n)
		}
	}
}

// readPodLimits uses every core, since opening files is most of the start on a large node.
// The cgroups must have no entities yet.
func (t *Tracer) readPodLimits(nodes []*node) {
	var readers sync.WaitGroup
	for share := range slices.Chunk(nodes, 1+len(nodes)/runtime.GOMAXPROCS(0)) {
		readers.Go(func() {
			for _, n := range share {
				if n.role != container.Other {
					t.readOwnLimits(n)
				}
			}
		})
	}
	readers.Wait()
}

func (t *Tracer) readOwnLimits(n *node) {
	limit, burst := stall.Limit{CPU: n.limit.CPU}, n.burst
	if known := max(n.cpuRead, n.ledger.fired); known == 0 || t.now.Sub(known) >= removalInterval {
		if limit.CPU, n.cpuRead = n.files.CPULimit(), t.now; !limit.CPU.Limited() {
			burst = 0
		} else if known == 0 && n.role != container.Pod { // only a container's is ever shown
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

func (t *Tracer) setLimit(n *node, limit stall.Limit, burst time.Duration, at stall.Time) {
	n.limit, n.burst = limit, burst
	n.visit(func(below *node) {
		if below.entity != nil {
			below.entity.noteLimits(at)
		}
	})
}
