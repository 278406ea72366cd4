package advice

import (
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// thrashRate is in pages a second. Fewer refaults come of any cache that is in use.
const thrashRate = 100

// Thrashing says that a container kept reading its own pages back, and lost more than the
// budget to it. One pass over a large file reclaims as much, and refaults nothing.
// Some thrash shows only as I/O pressure; without PSI the refaults decide alone.
func Thrashing(counted *stall.Readings, wall time.Duration, budget float64) bool {
	refaults, _ := counted.Get(stall.Refaults)
	memory, hasPSI := counted.Duration(stall.MemorySome)
	disk, _ := counted.Duration(stall.IOSome)
	return float64(refaults) > thrashRate*wall.Seconds() && (!hasPSI || float64(max(memory, disk)) > budget*float64(wall))
}
