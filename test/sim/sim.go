// Package sim is a simulated kernel, for hours of time that no real run can give. Unlike the
// product's model it has slices, ticks, debt and whole jobs.
package sim

import (
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

const (
	// Period is the CFS period.
	Period = 100 * time.Millisecond
	// Epoch is when a simulation starts.
	Epoch = stall.Time(time.Hour)

	slice     = 5 * time.Millisecond
	tick      = 4 * time.Millisecond
	keptSlack = time.Millisecond
	step      = 250 * time.Microsecond
)

// Job is work for one thread.
type Job struct {
	At, Cost time.Duration
}

// Container runs jobs on worker threads under a limit, and emits what the tracer would.
// Set its fields, and call Start and SetLimits.
type Container struct {
	ID      stall.ID
	Sink    stall.Sink
	Threads int
	// Phase is when the first period ends.
	Phase time.Duration
	// Jobs are those still to come, in order.
	Jobs []Job

	now         time.Duration
	cpus        []cpu
	quota, pool time.Duration
	current     stall.Period
	held        stall.Time
}

type cpu struct {
	job, runtime time.Duration
	throttled    bool
}

// Bandwidth is a limit as the kubelet sets it.
func Bandwidth(millicores int64) stall.Bandwidth {
	return stall.Bandwidth{Quota: Period * time.Duration(millicores) / 1000, Period: Period}
}

// Now is how far it has run.
func (c *Container) Now() stall.Time { return Epoch.Add(c.now) }

// Start emits its Start.
func (c *Container) Start(identity stall.Identity) {
	c.cpus, c.current.Start = make([]cpu, c.Threads), Epoch
	c.Sink.Emit(c.ID, &stall.Start{Instant: stall.Instant{Time: Epoch}, Identity: identity, MemoryTraced: true})
}

// SetLimits emits both limits, and enforces the lower CPU limit as if it were the only one.
func (c *Container) SetLimits(own, ancestors stall.Limit) {
	c.quota = own.CPU.Tighter(ancestors.CPU).Quota
	c.pool, c.current.Quota = c.quota, c.quota
	c.Sink.Emit(c.ID, &stall.Limits{Instant: stall.Instant{Time: c.Now()}, Own: own, Ancestors: ancestors})
}

// End emits its End.
func (c *Container) End() { c.Sink.Emit(c.ID, &stall.End{Instant: stall.Instant{Time: c.Now()}}) }

// Run lets time pass.
func (c *Container) Run(d time.Duration) {
	for end := c.now + d; c.now < end; c.now += step {
		if c.now > 0 && c.now%Period == c.Phase.Truncate(step) {
			c.refill()
		}
		for i := range c.cpus {
			c.work(&c.cpus[i])
		}
	}
}

func (c *Container) draw(on *cpu, upTo time.Duration) {
	taken := min(c.pool, upTo-on.runtime)
	c.pool, on.runtime = c.pool-taken, on.runtime+taken
	on.throttled = on.runtime <= 0
}

func (c *Container) refill() {
	at := c.Now()
	if c.held != 0 {
		span := stall.Interval{Start: c.held, End: at}
		c.Sink.Emit(c.ID, &stall.Span{Interval: span, Held: span.Length()})
	}
	if c.current.End = at; c.current.Used > 0 || c.held != 0 {
		c.Sink.Emit(c.ID, &c.current)
	}
	c.pool, c.held, c.current = c.quota, 0, stall.Period{Interval: stall.Interval{Start: at}, Quota: c.quota}
	for i := range c.cpus {
		if c.cpus[i].throttled {
			c.draw(&c.cpus[i], 1)
		}
	}
}

func (c *Container) work(on *cpu) {
	woke := on.job <= 0 && len(c.Jobs) > 0 && c.Jobs[0].At <= c.now
	if woke {
		on.job, c.Jobs = c.Jobs[0].Cost, c.Jobs[1:]
	}
	if on.job <= 0 {
		if on.runtime > keptSlack {
			c.pool, on.runtime = c.pool+on.runtime-keptSlack, keptSlack
		}
		return
	}
	if !on.throttled && on.runtime <= 0 && (woke || c.now%tick == 0) {
		c.draw(on, slice)
	}
	if !on.throttled {
		on.job, on.runtime, c.current.Used = on.job-step, on.runtime-step, c.current.Used+step
	} else if c.current.Throttled += step; c.held == 0 {
		c.held = c.Now()
	}
}
