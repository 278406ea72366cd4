package stall

import "time"

// Measure is a figure read from the files of a cgroup.
type Measure uint8

// Counters come first; those of time are in microseconds.
const (
	CPUSome Measure = iota
	CPUFull
	MemorySome
	MemoryFull
	IOSome
	IOFull
	CPUUsage
	// Refaults counts pages, of files and from swap, that were read back soon after their eviction.
	Refaults
	// MaxEvents and HighEvents count the times that the cgroup, or one in it, met that limit.
	MaxEvents
	HighEvents
	// CPUSomeAvg60 is the kernel's average, in hundredths of a percent.
	CPUSomeAvg60
	// MemoryUsage is in bytes, with the page cache.
	MemoryUsage
	// InactiveFile is the part of that which Kubernetes leaves out of the working set.
	InactiveFile
	// Measures is the number of measures.
	Measures
	// Counters is the number of measures that only grow. The others are gauges.
	Counters = CPUSomeAvg60
)

// Pressure names the two PSI counters of a resource.
type Pressure struct {
	Resource   string
	Some, Full Measure
}

// Pressures lists the resources that have PSI.
func Pressures() [3]Pressure {
	return [3]Pressure{{"cpu", CPUSome, CPUFull}, {"memory", MemorySome, MemoryFull}, {"io", IOSome, IOFull}}
}

// Readings holds a value for each measure that is known.
type Readings struct {
	// Known has a bit for each measure.
	Known  uint32
	Values [Measures]int64
}

// Set records a value.
func (r *Readings) Set(m Measure, value int64) {
	r.Known |= 1 << m
	r.Values[m] = value
}

// Get returns a value, and whether it is known.
func (r *Readings) Get(m Measure) (int64, bool) { return r.Values[m], r.Known&(1<<m) != 0 }

// Duration returns the value of a counter of time, and whether it is known.
func (r *Readings) Duration(m Measure) (time.Duration, bool) {
	value, known := r.Get(m)
	return time.Duration(value) * time.Microsecond, known
}

// WorkingSet returns the bytes in use, as Kubernetes counts them.
func (r *Readings) WorkingSet() (int64, bool) {
	usage, known := r.Get(MemoryUsage)
	return max(0, usage-r.Values[InactiveFile]), known
}

// PressureTime is one PSI counter.
type PressureTime struct {
	Resource, Kind string
	Lost           time.Duration
}

// Pressures returns the known PSI counters that mean something for a kind of entity.
// A node's CPU pressure does not: one throttled pod turns it red.
func (r *Readings) Pressures(of Kind) (known []PressureTime) {
	for _, pressure := range Pressures() {
		for i, measure := range [...]Measure{pressure.Some, pressure.Full} {
			if lost, ok := r.Duration(measure); ok && (of != Node || pressure.Some != CPUSome) {
				known = append(known, PressureTime{pressure.Resource, [...]string{"some", "full"}[i], lost})
			}
		}
	}
	return known
}

// Since returns how much each counter has grown since earlier, and the gauges as they are.
func (r *Readings) Since(earlier *Readings) Readings {
	growth := *r
	for m := range Counters {
		growth.Values[m] = 0
		if before, known := earlier.Get(m); known {
			growth.Values[m] = max(0, r.Values[m]-before)
		}
	}
	return growth
}

// Accumulate adds the counters of a later sample, and takes over its gauges.
func (r *Readings) Accumulate(later *Readings) {
	for m := range Measures {
		value, known := later.Get(m)
		if !known {
			continue
		}
		if m < Counters {
			value += r.Values[m]
		}
		r.Set(m, value)
	}
}

// SampledWithin is a while in which every entity has a Sample.
const SampledWithin = 15 * time.Second

// Sample holds how much the counters grew in its interval, and the gauges at its end.
type Sample struct {
	Interval
	Readings
	// Throttled says that a CPU limit held the container at some time in the interval.
	Throttled bool
}

// Contended returns how long the container waited for a CPU with quota left. PSI counts
// throttling too, in other units than a span, so a throttled sample says nothing of it.
func (s *Sample) Contended() (time.Duration, bool) {
	waited, known := s.Duration(CPUSome)
	if !known || s.Throttled || s.Length() == 0 {
		return 0, false
	}
	return min(waited, s.Length()), true
}
