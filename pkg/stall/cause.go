package stall

import "time"

// Cause is what held a container during a Span.
type Cause uint8

// Where CPU causes overlap, the time goes to the first of them in this list, and so it is
// among memory causes. CPU and memory stall overlap each other.
const (
	// OwnLimit is the container's CPU limit.
	OwnLimit Cause = iota
	// AncestorLimit is the CPU limit of its pod, or of another cgroup above it.
	AncestorLimit
	// NestedLimit is the CPU limit of a cgroup that the workload made inside the container.
	NestedLimit
	// MemoryMax is reclaim at the container's memory limit, or at one inside it.
	MemoryMax
	// AncestorMemoryMax is reclaim at the memory limit of its pod, or of another cgroup above it.
	AncestorMemoryMax
	// MemoryHigh is reclaim and penalty sleep over memory.high.
	MemoryHigh
	// NodeMemory is reclaim because the node is short of memory.
	NodeMemory
	// Compaction is moving pages to make a large one.
	Compaction
	// Refault is waiting for a page that was evicted lately, from a file or from swap.
	Refault
	// Reclaim is time spent freeing memory: a part of memory stall, and never added to it.
	Reclaim
	// Causes is the number of causes.
	Causes
	// CPUCauses is the number of causes that are CPU limits. They come first.
	CPUCauses = MemoryMax
)

// IsCPU says whether the cause is a CPU limit.
func (c Cause) IsCPU() bool { return c < CPUCauses }

// IsMemory says whether the cause is one of those that add up to memory stall.
func (c Cause) IsMemory() bool { return !c.IsCPU() && c < Reclaim }

// String returns the name used in metrics and JSON.
func (c Cause) String() string {
	return [Causes]string{
		"own-limit", "ancestor-limit", "nested-limit",
		"memory-max", "ancestor-memory-max", "memory-high", "node-memory", "compaction", "refault", "reclaim",
	}[c]
}

// ByCause holds a time for each cause.
type ByCause [Causes]time.Duration

// CPU returns the CPU stall, and the cause that has most of it.
func (b *ByCause) CPU() (time.Duration, Cause) { return b.sum(OwnLimit, CPUCauses) }

// Memory returns the memory stall, and the cause that has most of it.
func (b *ByCause) Memory() (time.Duration, Cause) { return b.sum(CPUCauses, Reclaim) }

func (b *ByCause) sum(from, to Cause) (total time.Duration, worst Cause) {
	worst = from
	for cause := from; cause < to; cause++ {
		if total += b[cause]; b[cause] > b[worst] {
			worst = cause
		}
	}
	return total, worst
}

// Loss is a way in which data goes missing.
type Loss uint8

const (
	// RingFull counts records that did not fit into the kernel's ring.
	RingFull Loss = iota
	// MapFull counts state that did not fit into a kernel map.
	MapFull
	// WalkCut counts walks over CPUs and cgroups that were stopped at their bound.
	WalkCut
	// MissedHook counts times that the kernel did not run one of our programs.
	MissedHook
	// MissedPeriod counts periods that the kernel counted, and of which we have no record.
	MissedPeriod
	// UnseenStall counts throttles that the kernel counted, and no timer saw to their end.
	UnseenStall
	// LateRecord counts records that came after their time was final.
	LateRecord
	// SlowReader counts events that a viewer was too slow to take.
	SlowReader
	// Losses is the number of kinds of loss.
	Losses
)

// String returns the name used in metrics and JSON.
func (l Loss) String() string {
	return [Losses]string{
		"ring-full", "map-full", "walk-cut", "missed-hook", "missed-period", "unseen-stall", "late-record", "slow-reader",
	}[l]
}

// LossCounts holds a count for each kind of loss.
type LossCounts [Losses]uint64
