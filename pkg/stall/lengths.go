package stall

import (
	"math"
	"time"
)

// The fine buckets are those of a native Prometheus histogram of seconds.
const (
	// FineSchema makes each bound 2^(1/4) times the one before.
	FineSchema = 2
	// FirstFine is the index of the first bucket, which ends at 61 µs. The last ends at 256 s.
	FirstFine   = -14 << FineSchema
	fineBuckets = 22<<FineSchema + 1
)

// CoarseBounds are the upper bounds of the coarse buckets.
func CoarseBounds() [8]time.Duration {
	const ms = time.Millisecond
	return [...]time.Duration{2 * ms, 5 * ms, 10 * ms, 25 * ms, 50 * ms, 100 * ms, 250 * ms, 1000 * ms}
}

// Lengths counts CPU stalls by their length, once they have ended. Spans that touch are one stall.
type Lengths struct {
	Count uint64
	Sum   time.Duration
	// Fine has the count of each bucket, and Coarse that of all up to each bound.
	Fine   [fineBuckets]uint32
	Coarse [8]uint64

	open Interval
}

// Add takes the next event of a container.
func (l *Lengths) Add(event Event) {
	switch e := event.(type) {
	case *Span:
		if !e.Cause.IsCPU() {
			return
		} else if e.Start > l.open.End {
			l.close()
			l.open.Start = e.Start
		}
		l.open.End = e.End
	case *Period:
		if e.End > l.open.End {
			l.close()
		}
	case *End:
		l.close()
	}
}

func (l *Lengths) close() {
	length := l.open.Length()
	if l.open.Start = l.open.End; length == 0 {
		return
	}
	l.Count, l.Sum = l.Count+1, l.Sum+length
	index := int(math.Ceil(math.Log2(length.Seconds()) * (1 << FineSchema)))
	l.Fine[min(max(index-FirstFine, 0), fineBuckets-1)]++
	for i, bound := range CoarseBounds() {
		if length <= bound {
			l.Coarse[i]++
		}
	}
}
