package monitor

import (
	"testing"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/advice"
	"github.com/throttle-trace/throttle-trace/pkg/container"
	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
	"github.com/throttle-trace/throttle-trace/test/sim"
)

func TestFindingsFollowEachContainerAndItsOwnersWishes(t *testing.T) {
	m := &Monitor{History: history.New(history.DefaultBytes), Wishes: func() map[string]container.Wishes {
		return map[string]container.Wishes{"ignored": {Ignored: true}, "tolerant": {Budget: "50%"}}
	}, Inspect: func(stall.Filter) func() { return func() {} }}
	containers := map[string]*sim.Container{}
	for i, pod := range []string{"bursty", "ignored", "tolerant", "quiet"} {
		c := &sim.Container{ID: stall.ID(i), Sink: m.History, Threads: 1}
		for at := time.Duration(0); at < time.Hour && pod != "quiet"; at += time.Second {
			c.Jobs = append(c.Jobs, sim.Job{At: at, Cost: 30 * time.Millisecond})
		}
		c.Start(stall.Identity{Name: stall.Name{Pod: pod}, PodUID: pod, Path: "/" + pod + "/app"})
		c.SetLimits(stall.Limit{CPU: sim.Bandwidth(130)}, stall.Limit{})
		containers[pod] = c
	}
	pass := func(d time.Duration) {
		for _, c := range containers {
			c.Run(d)
		}
		m.Judge(stall.Anchor{Mono: containers["bursty"].Now()})
	}
	check := func(pod string, verdict advice.Verdict, harmed, suggests bool) {
		t.Helper()
		if f := m.Findings()[stall.Name{Pod: pod}]; f.Verdict != verdict || f.Harmed() != harmed || (f.Suggested >= 280) != suggests {
			t.Errorf("%s: %+v", pod, f)
		}
	}
	pass(time.Second)
	check("quiet", advice.TooLittleData, false, false)
	pass(time.Minute)
	check("bursty", advice.Throttled, true, true)
	check("ignored", advice.Throttled, false, false)
	check("tolerant", advice.Healthy, false, false)
	check("quiet", advice.Healthy, false, false)

	containers["bursty"].SetLimits(stall.Limit{CPU: sim.Bandwidth(400)}, stall.Limit{})
	m.History.Emit(containers["quiet"].ID, &stall.OOM{Instant: stall.Instant{Time: containers["quiet"].Now()}})
	containers["quiet"].End()
	pass(Interval)
	check("bursty", advice.Healthy, false, false)
	check("quiet", advice.OOMKilled, true, false)
	pass(time.Minute)
	check("quiet", "", false, false)
}
