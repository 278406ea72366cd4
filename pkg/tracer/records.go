package tracer

import (
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/cgroup"
	"github.com/throttle-trace/throttle-trace/pkg/probe"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// records gives each of the kernel's records to the containers that it concerns. A record of
// an unknown cgroup is from outside the mount, or from one that is gone.
type records struct {
	*Tracer
}

func (r records) Mkdir(made probe.Cgroup) {
	if n := r.add(cgroup.Entry{ID: made.ID, Parent: made.Parent, Name: made.Name}, made.Time, true); n != nil {
		r.admit(n)
	}
}

func (r records) Rmdir(removed probe.Cgroup) {
	if n := r.nodes[removed.ID]; n != nil {
		r.remove(n, removed.Time)
	}
}

func (r records) Throttle(throttle probe.Throttle) {
	if n := r.nodes[throttle.Cgroup]; n != nil {
		n.ledger.addThrottle(throttle)
	}
}

func (r records) Period(firing probe.Period) {
	n := r.nodes[firing.Cgroup]
	if n == nil {
		return
	}
	if (firing.Limit != n.limit.CPU || firing.Burst != n.burst) && (firing.Time > n.cpuRead || n.ledger.fired == 0) {
		limit := n.limit
		limit.CPU = firing.Limit
		r.setLimit(n, limit, firing.Burst, firing.Time)
	}
	period, missing := n.ledger.closePeriod(firing)
	// A late timer ends several periods, and the kernel counts each.
	for left := time.Duration(firing.Overrun); left > 1; left-- {
		part := period
		part.End = part.Start.Add((period.Length() / left).Truncate(time.Microsecond))
		part.Used, part.Throttled = period.Share(period.Used, part.Interval), period.Share(period.Throttled, part.Interval)
		period.Start, period.Used, period.Throttled = part.End, period.Used-part.Used, period.Throttled-part.Throttled
		r.share(n, part)
	}
	r.share(n, period)
	if missing.periods > 0 {
		r.lose(n, stall.Gap{Interval: missing.Interval, Loss: stall.MissedPeriod}, uint64(missing.periods))
	}
	if missing.stall > 0 {
		r.lose(n, stall.Gap{Interval: missing.Interval, Loss: stall.UnseenStall, Unseen: missing.stall}, 1)
	}
}

// share gives a period to the container n, or to those below n that have no limit of their own.
func (r records) share(n *node, period stall.Period) {
	if n.entity == nil && len(n.children) == 0 && period.Used > 0 {
		r.claim(n, true, period.End)
	}
	if e := n.entity; e != nil && e.kind == stall.Container {
		e.addPeriod(period)
		return
	}
	period.Shared = true
	for _, child := range n.children {
		if !child.limit.CPU.Limited() {
			r.share(child, period)
		}
	}
}

// lose counts a loss at the limit of holder, and tells the containers under it.
func (r records) lose(holder *node, gap stall.Gap, count uint64) {
	r.ownLosses[gap.Loss] += count
	if e := holder.owner(); e != nil {
		e.addGap(gap)
		return
	}
	holder.visit(func(n *node) {
		if n.entity != nil && n.entity.kind == stall.Container {
			n.entity.addGap(gap)
		}
	})
}

func (e *entity) addGap(gap stall.Gap) {
	if gap.Start = max(gap.Start, e.start); gap.End >= e.emitted {
		e.addNote(&gap)
		e.throttled.Add(gap.Interval) // for all we know
	}
}

func (r records) Wait(wait probe.Wait) {
	n, holder := r.nodes[wait.Cgroup], r.nodes[wait.Holder]
	if n == nil {
		return
	}
	e := r.claim(n, true, wait.End)
	if e == nil {
		return
	}
	cause := stall.AncestorLimit
	if holder == e.node {
		cause = stall.OwnLimit
	} else if holder.isWithin(e.node) {
		cause = stall.NestedLimit
	}
	if late := e.emitted.Sub(max(wait.Start, e.waited, e.start)); late > 0 {
		r.lose(e.node, stall.Gap{Interval: wait.Interval, Loss: stall.LateRecord, Unseen: late}, 1)
	}
	if holder != nil {
		e.longestPeriod = max(e.longestPeriod, holder.limit.CPU.Period)
	}
	e.addWait(cause, wait.Interval)
	e.stalled, e.waited = wait.End, wait.End
}
