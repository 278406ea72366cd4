package resize

import (
	"errors"

	"github.com/prometheus/procfs"
)

// Headroom is what a node has to give.
type Headroom struct {
	// Known is false until the node has been watched for long enough.
	Known bool
	// Idle is a share of all its CPUs.
	Idle float64
	// Granted is what earlier raises added to the memory limits of pods that are still here.
	Total, Available, Granted int64
	// Pressed says that containers wait for the node's own reclaim.
	Pressed bool
}

// idleReadings is how many readings the idle share spans.
const idleReadings = 5

// Meter returns a function that reads the node's idle CPU and memory from procfs at proc.
// Both are the whole machine's, inside a container too.
func Meter(proc string) func() (Headroom, error) {
	var past []procfs.CPUStat
	return func() (Headroom, error) {
		files, err := procfs.NewFS(proc)
		if err != nil {
			return Headroom{}, err
		}
		stat, statErr := files.Stat()
		memory, memoryErr := files.Meminfo()
		if err := errors.Join(statErr, memoryErr); err != nil || memory.MemTotalBytes == nil || memory.MemAvailableBytes == nil {
			return Headroom{}, err
		}
		past = append(past[max(0, len(past)-idleReadings):], stat.CPUTotal)
		from, to := past[0], stat.CPUTotal
		busy := func(s procfs.CPUStat) float64 { return s.User + s.Nice + s.System + s.IRQ + s.SoftIRQ + s.Steal }
		idle := to.Idle + to.Iowait - from.Idle - from.Iowait
		all := idle + busy(to) - busy(from)
		return Headroom{Known: len(past) > 2 && all > 0, Idle: idle / all, Total: int64(*memory.MemTotalBytes), Available: int64(*memory.MemAvailableBytes)}, nil
	}
}
