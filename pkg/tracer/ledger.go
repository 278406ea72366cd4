package tracer

import (
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/probe"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// unthrottleLag is how long after its timer a CPU may take to run again. We end a span at
// the timer and the kernel ends it then, so a difference of this much is not a loss. Of a short
// period it would be much, so there it is a smaller share.
const unthrottleLag, lagsInPeriod = 2 * time.Millisecond, 20

// ledger makes periods of the firings of one limit, and checks them against the kernel's counters.
type ledger struct {
	// known says that count and throttled are what the kernel's counters should read next.
	known     bool
	count     uint32
	throttled time.Duration

	fired stall.Time
	limit stall.Bandwidth
	debt  time.Duration
	// refund is quota given back that no period has been large enough to take off its use.
	refund time.Duration

	// What the timers have seen since fired.
	last     probe.Throttle
	seen     time.Duration
	released int
}

// shortfall is what the kernel counted and the records lack.
type shortfall struct {
	stall.Interval
	periods uint32
	stall   time.Duration
}

func (l *ledger) addThrottle(throttle probe.Throttle) {
	l.last = throttle
	l.seen += throttle.Fresh
	l.released += throttle.CPUs
}

func (l *ledger) closePeriod(firing probe.Period) (stall.Period, shortfall) {
	var throttle probe.Throttle
	if l.last.Time == firing.Time {
		throttle = l.last
	}
	limit := firing.Limit
	if !limit.Limited() {
		limit = l.limit // the last firing of a limit that was removed
	}
	period := stall.Period{
		Interval: stall.Interval{Start: firing.Time.Add(-limit.Period * time.Duration(firing.Overrun)), End: firing.Time},
		Quota:    limit.Quota, Throttled: l.seen.Truncate(time.Microsecond),
	}
	if l.fired != 0 && period.Start.Sub(l.fired) < limit.Period/2 {
		period.Start = l.fired
	}

	// What CPUs draw they use, but for what they hold when the timer fires: at most a 5 ms
	// slice each, which a later period makes up for. So no period needs to visit every CPU.
	used := firing.Drawn + throttle.Debt - l.debt - l.refund
	period.Used = max(0, used).Truncate(time.Microsecond)
	l.refund = period.Used - used
	if firing.Limit != l.limit && l.fired != 0 {
		l.refund = 0 // a new limit cancels debts
	}

	missing := l.reconcile(firing, throttle)
	missing.Interval = stall.Interval{Start: period.Start, End: period.End}
	if missing.periods > 0 && l.fired != 0 {
		missing.Start = l.fired
	}
	l.fired, l.limit, l.debt, l.seen, l.released = firing.Time, firing.Limit, throttle.Debt, 0, throttle.CPUs
	return period, missing
}

func (l *ledger) reconcile(firing probe.Period, throttle probe.Throttle) (missing shortfall) {
	throttled := firing.Closed + throttle.Open
	if l.known {
		missing.periods = uint32(max(0, int32(firing.Count-l.count)))
		lag := time.Duration(max(1, l.released-throttle.CPUs)) * min(unthrottleLag, firing.Limit.Period/lagsInPeriod)
		if firing.Limit != l.limit && l.fired != 0 {
			lag = 0 // writing a limit ends a throttle with no timer, however short
		}
		if unseen := throttled - l.throttled - l.seen; unseen > lag {
			missing.stall = unseen.Truncate(time.Microsecond)
		}
	}
	l.known, l.count, l.throttled = true, firing.Count+firing.Overrun, throttled
	return missing
}
