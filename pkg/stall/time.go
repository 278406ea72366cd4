// Package stall defines the events that describe how a container stood still,
// and the interval arithmetic on them.
package stall

import (
	"math"
	"time"
)

// Time is a reading of the node's monotonic clock. Times in events are whole microseconds.
type Time time.Duration

// Never is later than any event.
const Never = Time(math.MaxInt64)

// Add returns t+d.
func (t Time) Add(d time.Duration) Time { return t + Time(d) }

// Sub returns t-u.
func (t Time) Sub(u Time) time.Duration { return time.Duration(t - u) }

// Anchor ties the monotonic clock to the wall clock, which can be stepped.
// It is an event of the node, and holds until the next one.
type Anchor struct {
	Mono Time
	Wall time.Time
}

// At returns Mono.
func (a Anchor) At() Time { return a.Mono }

// WallTime returns the wall-clock time of t.
func (a Anchor) WallTime(t Time) time.Time { return a.Wall.Add(t.Sub(a.Mono)) }

// MonoTime returns the monotonic time of a wall-clock time.
func (a Anchor) MonoTime(wall time.Time) Time { return a.Mono.Add(wall.Sub(a.Wall)) }
