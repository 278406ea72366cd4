package probe

import (
	"fmt"
	"math"
	"time"

	"golang.org/x/sys/unix"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// Calibrate measures the offset of the scheduler's clock. NTP can move it by half a
// millisecond in a second, so call this about that often.
func (p *Probe) Calibrate() error {
	const tries = 3
	offset := int64(math.MaxInt64)
	for range tries {
		_, _, _ = unix.Syscall(unix.SYS_SCHED_YIELD, 0, 0, 0)
		if _, err := p.shared.Programs[bpfProgCalibrate].Run(nil); err != nil {
			return fmt.Errorf("read the scheduler's clock: %w", err)
		}
		var sample int64
		if err := p.shared.Variables[bpfVarClockOffsetSample].Get(&sample); err != nil {
			return err
		}
		offset = min(offset, sample) // a delay can only add to it
	}
	return p.shared.Variables[bpfVarClockOffset].Set(offset)
}

// Now reads the clock that the programs use.
func Now() stall.Time {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &now) // fails only for an unknown clock
	return toTime(uint64(now.Nano()))
}

// Anchor ties that clock to the wall clock as it is now.
func Anchor() (anchor stall.Anchor) {
	// We may lose the CPU between two readings, so the closest of a few tries counts.
	closest := time.Duration(math.MaxInt64)
	for range 3 {
		before, wall, after := Now(), time.Now(), Now()
		if apart := after.Sub(before); apart < closest {
			closest, anchor = apart, stall.Anchor{Mono: after, Wall: wall.Round(0).Truncate(time.Microsecond)}
		}
		if closest < 20*time.Microsecond {
			break
		}
	}
	return anchor
}

func toTime(nanoseconds uint64) stall.Time {
	return stall.Time(time.Duration(nanoseconds).Truncate(time.Microsecond))
}
