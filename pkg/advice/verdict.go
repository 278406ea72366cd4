package advice

import (
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// Verdict is what is the matter with a container.
type Verdict string

// The verdicts.
const (
	Healthy       Verdict = "healthy"
	Throttled     Verdict = "throttled"
	PodThrottled  Verdict = "pod-throttled"
	SaturatedCPU  Verdict = "saturated"
	Contended     Verdict = "contended"
	MemoryLimit   Verdict = "memory-limit"
	MemoryHigh    Verdict = "memory-high"
	NodeMemory    Verdict = "node-memory"
	IOBound       Verdict = "io-bound"
	OOMKilled     Verdict = "oom-killed"
	TooLittleData Verdict = "too-little-data"
)

// Troubled says that something is the matter.
func (v Verdict) Troubled() bool { return v != "" && v != Healthy && v != TooLittleData }

// Throttling says that a CPU limit is.
func (v Verdict) Throttling() bool { return v == Throttled || v == PodThrottled || v == SaturatedCPU }

const (
	// MinWall is the least that gets a verdict.
	MinWall = 3 * time.Second
	// Some waiting for a CPU or a disk is part of any work, so it must be this share of the
	// time, as well as over the budget.
	notablePressure = 0.1
)

// judge picks the cause that lost most time.
func (e *Explanation) judge() Verdict {
	if e.Whole.OOMKills > 0 {
		return OOMKilled
	} else if e.Wall() < MinWall {
		return TooLittleData
	}
	verdict, most := Healthy, e.Budget
	consider := func(v Verdict, share float64) {
		if share > most {
			verdict, most = v, share
		}
	}
	consider(e.cpuVerdict(), e.StallRatio())

	if disk, _ := e.Duration(stall.IOSome); !e.Thrashing() && e.OfWall(disk) >= notablePressure {
		consider(IOBound, e.OfWall(disk))
	}
	consider(e.MemoryVerdict(), e.OfWall(e.MemoryLoss()))

	// Threads that wait for one another look the same, and a higher request would not help
	// them. It takes three samples to be sure of having counted the neighbours.
	if e.Contention() >= notablePressure && (e.crowded || (e.contentions < 3 && verdict == Healthy)) {
		consider(Contended, e.OfWall(e.Contended))
	}
	return verdict
}

// MemoryLoss is the time lost to memory, without what was CPU stall too.
func (e *Explanation) MemoryLoss() time.Duration {
	memory, _ := e.MemoryStall()
	if memory -= e.MemoryThrottled; e.Thrashing() {
		disk, _ := e.Duration(stall.IOSome)
		return max(memory, disk) // it waits for the disk because its pages were evicted
	}
	return memory
}

// Thrashing says that the container kept reading its own pages back.
func (e *Explanation) Thrashing() bool { return Thrashing(&e.Readings, e.Wall(), e.Budget) }

// Contention is the share of the unthrottled samples spent waiting for a CPU, or 0 if there are none.
func (s *Summary) Contention() float64 {
	return float64(s.Contended) / float64(max(1, s.Unthrottled))
}

func (e *Explanation) cpuVerdict() Verdict {
	switch {
	case e.Throttling(e.Budget) == Saturated:
		return SaturatedCPU
	case e.HeldByPod():
		return PodThrottled
	}
	return Throttled
}

// HeldByPod is false of a one-container pod, whose cgroup does much of the throttling but
// whose limit follows the container's.
func (s *Summary) HeldByPod() bool {
	own, pod := s.Limits.Own.CPU, s.Limits.Ancestors.CPU
	return pod.Limited() && (!own.Limited() || (own != pod && s.Held[stall.AncestorLimit] > s.Held[stall.OwnLimit]))
}

// HeldFromInside says that most of its CPU stall is at limits of its own making.
func (s *Summary) HeldFromInside() bool { return s.Held[stall.NestedLimit] > s.CPUStall()/2 }

// MemoryVerdict is the verdict if memory lost most time.
func (e *Explanation) MemoryVerdict() Verdict {
	held, limit := &e.Held, e.Limits.Binding()
	atMax, onNode := held[stall.MemoryMax]+held[stall.AncestorMemoryMax], held[stall.NodeMemory]+held[stall.Compaction]
	switch {
	case held[stall.MemoryHigh] > max(atMax, onNode):
		return MemoryHigh
	case atMax > onNode:
		return MemoryLimit
	case onNode == 0 && limit.MemoryMax > 0 && e.Values[stall.MemoryUsage] > limit.MemoryMax*9/10:
		return MemoryLimit
	}
	// Pages that it never reclaimed itself were taken by the node.
	return NodeMemory
}
