//go:build e2e

package kernel

import (
	"testing"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
	"github.com/throttle-trace/throttle-trace/pkg/workload"
)

const (
	spinner    = "-work 10ms -for 4s"
	bursts     = "-work 30ms -every 1s -for 6s"
	twoThreads = "-threads 2 " + spinner
)

// checkAgainstOwnClock compares a container's CPU stall with the pauses that its job saw.
func checkAgainstOwnClock(t *testing.T, lines trace, result workload.Result) {
	t.Helper()
	stalls := lines.cpuStalls()
	traced := stalls.Overlap(result.Ran)
	tolerance := 0.05
	if emulated {
		tolerance = 0.15 // the job's pauses include the emulator's
	}
	within(t, "stall, and the job's own pauses", traced, paused(result), tolerance)

	var inPauses time.Duration
	for _, pause := range result.Pauses {
		inPauses += stalls.Overlap(pause)
	}
	within(t, "stall inside those pauses, and all stall", inPauses, traced, 0.05)

	var previous stall.Time
	for _, line := range lines {
		if line.Event != "period" {
			continue
		}
		period := stall.Interval{Start: epoch(line.Start), End: epoch(line.Time)}
		if period.Start < previous || *line.CPUStallSeconds > period.Length().Seconds() {
			t.Errorf("a period overlaps the one before, or stalled for longer than it lasted: %+v", line)
		}
		previous = period.End
	}
}

func TestOwnLimit(t *testing.T) {
	for _, c := range []struct {
		name, job  string
		millicores int
	}{{"spinner", spinner, 200}, {"bursts", bursts, 130}, {"two-threads", twoThreads, 400}} {
		t.Run(c.name, func(t *testing.T) {
			w, g := watch(t), newGroup(t, c.millicores)
			result := g.startThreads(t, false, c.job).result(t)
			lines := w.trace(g)
			checkAgainstOwnClock(t, lines, result)
			within(t, "sum over CPUs, and cpu.stat", lines.sum(cpuThrottled), g.throttled(t), 0.01)
			within(t, "CPU used, and the job's own count", lines.sum(cpuUsed), result.CPU, 0.05)

			exported, _ := w.seconds(t, "cpu_stall_seconds_total", g, `cause="own-limit"`)
			within(t, "the metric, and the stream", exported, lines.sum(cpuStall), 0.0001)
			if first := lines.cpuStalls(); len(first) == 0 || first[0].Start.Sub(result.Ran.Start) > 200*time.Millisecond {
				t.Error("the first periods of a new cgroup were missed")
			}
		})
	}
}

func TestPodWithTheSameQuota(t *testing.T) {
	for _, c := range []struct {
		name, job  string
		millicores int
	}{{"spinner", spinner, 200}, {"bursts", bursts, 130}} {
		t.Run(c.name, func(t *testing.T) {
			w, pod := watch(t), newGroup(t, c.millicores)
			app := pod.child(t, "app", c.millicores)
			result := app.startThreads(t, false, c.job).result(t)
			checkAgainstOwnClock(t, w.trace(app), result)
			if _, found := w.seconds(t, "cpu_stall_seconds_total", pod); found {
				t.Error("the pod has a stall series of its own")
			}
		})
	}
}

func TestLimitOnThePodAlone(t *testing.T) {
	w, pod := watch(t), newGroup(t, 0)
	app, sidecar := pod.child(t, "app", 0), pod.child(t, "sidecar", 0)
	// It works once, on the CPU that will be throttled, and then sleeps.
	sidecar.startThreads(t, true, "-work 1ms -every 1m -for 1h")
	time.Sleep(time.Second)
	pod.limit(t, 20*time.Millisecond, 100*time.Millisecond)
	result := app.startThreads(t, true, spinner).result(t)

	lines := w.trace(app)
	checkAgainstOwnClock(t, lines, result)
	if own := lines.stalls("own-limit"); len(own) > 0 {
		t.Errorf("%d stalls were put down to a limit that the container does not have", len(own))
	}
	if stalled, found := w.seconds(t, "cpu_stall_seconds_total", sidecar); !found || stalled != 0 {
		t.Errorf("the idle sidecar stalled for %v (has a series: %v)", stalled, found)
	}
}

func TestEveryPeriodIsSeenWithQuotaToSpare(t *testing.T) {
	w, g := watch(t), newGroup(t, 2000)
	// Setting a limit runs the timer briefly, before there is a container to speak of.
	time.Sleep(400 * time.Millisecond)
	before := counter(t, g.file("cpu.stat"), "^nr_periods ")
	g.start(t, true, "-work 5ms -every 50ms -for 2s").wait(t)
	stalled := w.trace(g).sum(cpuStall)
	seen, _ := w.metric(t, "cpu_periods_total", g.label())
	if counted := counter(t, g.file("cpu.stat"), "^nr_periods ") - before; int64(seen) != counted || counted < 20 || stalled != 0 {
		t.Errorf("saw %v of %d periods, with %v of stall", seen, counted, stalled)
	}
}
