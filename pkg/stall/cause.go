package stall

// Cause is what held a container during a Span.
type Cause uint8

// Where CPU limits overlap, the time goes to the first of them in this list.
const (
	// OwnLimit is the container's CPU limit.
	OwnLimit Cause = iota
	// AncestorLimit is the CPU limit of its pod, or of another cgroup above it.
	AncestorLimit
	// NestedLimit is the CPU limit of a cgroup that the workload made inside the container.
	NestedLimit
	// Reclaim is time spent freeing memory: a part of memory stall, and never all of it.
	Reclaim
	// Causes is the number of causes.
	Causes
	// CPUCauses is the number of causes that are CPU limits. They come first.
	CPUCauses = Reclaim
)

// IsCPU says whether the cause is a CPU limit.
func (c Cause) IsCPU() bool { return c < CPUCauses }

// String returns the name used in metrics and JSON.
func (c Cause) String() string {
	return [Causes]string{"own-limit", "ancestor-limit", "nested-limit", "reclaim"}[c]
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
