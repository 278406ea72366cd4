package whatif

import (
	"math"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

const (
	// overshoot is the usual debt: a quota is enforced at the tick, and a CPU keeps a little when idle.
	overshoot = 2500 * time.Microsecond
)

// bucket is a CFS quota. One with no limit never runs dry.
type bucket struct {
	limit  stall.Bandwidth
	burst  time.Duration
	left   time.Duration
	refill stall.Time
}

// newBucket has its periods in phase with fired, and is full at start.
func newBucket(limit stall.Bandwidth, burst time.Duration, fired, start stall.Time) bucket {
	if !limit.Limited() || limit.Period <= 0 {
		return bucket{left: math.MaxInt64 / 2, refill: stall.Never}
	}
	return bucket{limit, burst, limit.Quota + burst + overshoot, start.Add(fired.Sub(start)%limit.Period - limit.Period)}
}

func (b *bucket) advance(now stall.Time) {
	if now < b.refill {
		return
	}
	periods := 1 + now.Sub(b.refill)/b.limit.Period
	b.left = min(b.limit.Quota+b.burst+overshoot, b.left+min(periods, 100)*b.limit.Quota)
	b.refill = b.refill.Add(periods * b.limit.Period)
}

// queue is a container: work is done at speed, for as long as its bucket and the pod's last.
type queue struct {
	bucket
	arrivals []arrival
	speed    float64
	waiting  time.Duration
}

// crumb is too little work or quota to count, and keeps rounding from stopping the clock.
const crumb = time.Microsecond

// replay returns how long the first queue stalls before end, in stalls of atLeast or more.
func replay(queues []queue, pod bucket, now, end stall.Time, atLeast time.Duration) (total time.Duration) {
	var current time.Duration
	for now < end {
		pod.advance(now)
		next, podSpeed := end, 0.0
		for i := range queues {
			q := &queues[i]
			for len(q.arrivals) > 0 && q.arrivals[0].at <= now {
				q.waiting += q.arrivals[0].work
				q.arrivals = q.arrivals[1:]
			}
			if len(q.arrivals) > 0 {
				next = min(next, q.arrivals[0].at)
			}
			if q.waiting < crumb {
				continue
			}
			q.advance(now)
			if next = min(next, q.refill, pod.refill); q.runs(&pod) {
				podSpeed += q.speed
				next = min(next, after(now, min(q.waiting, q.left), q.speed))
			}
		}
		if podSpeed > 0 && pod.refill != stall.Never {
			next = min(next, after(now, pod.left, podSpeed))
		}

		step := next.Sub(now)
		if subject := &queues[0]; subject.waiting >= crumb && !subject.runs(&pod) {
			current += step
		} else if current > 0 {
			total, current = total+counted(current, atLeast), 0
		}
		var podUsed time.Duration
		for i := range queues {
			if q := &queues[i]; q.runs(&pod) {
				used := time.Duration(float64(step) * q.speed)
				q.waiting, q.left, podUsed = q.waiting-used, q.left-used, podUsed+used
			}
		}
		pod.left -= podUsed
		now = next
	}
	return total + counted(current, atLeast)
}

func (q *queue) runs(pod *bucket) bool {
	return q.waiting >= crumb && q.left >= crumb && pod.left >= crumb
}

func after(now stall.Time, work time.Duration, speed float64) stall.Time {
	return now.Add(1 + time.Duration(float64(work)/speed))
}

func counted(held, atLeast time.Duration) time.Duration {
	if held < atLeast {
		return 0
	}
	return held
}
