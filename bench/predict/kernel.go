package main

import (
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// The simulated kernel. Unlike the product's model it has slices, ticks, debt and whole jobs.
const (
	period    = 100 * time.Millisecond
	slice     = 5 * time.Millisecond
	tick      = 4 * time.Millisecond
	keptSlack = time.Millisecond
	step      = 250 * time.Microsecond
	epoch     = stall.Time(time.Hour)
)

type cpu struct {
	job, runtime time.Duration
	throttled    bool
}

// simulate runs jobs on worker threads under a limit, and emits what the tracer would.
// The first period ends at phase.
func simulate(l load, millicores int64, phase time.Duration, sink stall.Sink) {
	limit := stall.Bandwidth{Quota: period * time.Duration(millicores) / 1000, Period: period}
	sink.Emit(1, &stall.Start{Instant: stall.Instant{Time: epoch}})
	sink.Emit(1, &stall.Limits{Instant: stall.Instant{Time: epoch}, Own: stall.Limit{CPU: limit}})
	var (
		cpus    = make([]cpu, l.threads)
		pool    = limit.Quota
		jobs    = l.jobs
		current = stall.Period{Interval: stall.Interval{Start: epoch}, Quota: limit.Quota}
		held    stall.Time
	)
	draw := func(c *cpu, upTo time.Duration) {
		taken := min(pool, upTo-c.runtime)
		pool, c.runtime = pool-taken, c.runtime+taken
		c.throttled = c.runtime <= 0
	}
	for now := time.Duration(0); now < l.length; now += step {
		if at := epoch.Add(now); now > 0 && now%period == phase.Truncate(step) {
			if held != 0 {
				span := stall.Interval{Start: held, End: at}
				sink.Emit(1, &stall.Span{Interval: span, Held: span.Length()})
			}
			if current.End = at; current.Used > 0 || held != 0 {
				sink.Emit(1, &current)
			}
			pool, held, current = limit.Quota, 0, stall.Period{Interval: stall.Interval{Start: at}, Quota: limit.Quota}
			for i := range cpus {
				if cpus[i].throttled {
					draw(&cpus[i], 1)
				}
			}
		}
		for i := range cpus {
			c := &cpus[i]
			woke := c.job <= 0 && len(jobs) > 0 && jobs[0].at <= now
			if woke {
				c.job, jobs = jobs[0].cost, jobs[1:]
			}
			if c.job <= 0 {
				if c.runtime > keptSlack {
					pool, c.runtime = pool+c.runtime-keptSlack, keptSlack
				}
				continue
			}
			if !c.throttled && c.runtime <= 0 && (woke || now%tick == 0) {
				draw(c, slice)
			}
			if !c.throttled {
				c.job, c.runtime, current.Used = c.job-step, c.runtime-step, current.Used+step
			} else if current.Throttled += step; held == 0 {
				held = epoch.Add(now)
			}
		}
	}
	sink.Emit(1, &stall.End{Instant: stall.Instant{Time: epoch.Add(l.length)}})
}
