//go:build e2e

package kernel

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
	"github.com/throttle-trace/throttle-trace/pkg/workload"
	"github.com/throttle-trace/throttle-trace/test/lab"
	"github.com/throttle-trace/throttle-trace/test/oracle"
)

const (
	spinner = "-work 10ms -for 3s"
	// Not a multiple of the period, so that the bursts meet it in several phases.
	bursts = "-work 30ms -every 730ms -for 4s"
)

var sharedOracle *oracle.Oracle

// watchCPU also starts the oracle, in a guest. Elsewhere fentry cannot be counted on.
func watchCPU(t *testing.T) *watcher {
	if emulated && sharedOracle == nil {
		sharedOracle = oracle.Attach(t)
	}
	return watch(t)
}

// checkStall judges a container's CPU stall by the oracle, or on real hardware by the job's
// own clock. Under emulation the job's pauses include the emulator's.
func checkStall(t *testing.T, lines trace, g group, result workload.Result) {
	t.Helper()
	if traced := lines.cpuStalls().Overlap(result.Ran); emulated {
		within(t, "stall, and the oracle", traced, sharedOracle.Stalls(t, g.file("")).Overlap(result.Ran), 0.02)
	} else {
		within(t, "stall, and the job's own pauses", traced, paused(result), 0.05)
	}
	checkPlacement(t, lines, result)
}

// checkPlacement checks that stalls lie where the job paused, and within their periods.
func checkPlacement(t *testing.T, lines trace, result workload.Result) {
	t.Helper()
	var inPauses time.Duration
	// The job cannot vouch for a stall that caught it on its way to sleep, nor deny it.
	stalls := slices.DeleteFunc(lines.cpuStalls(), func(held stall.Interval) bool {
		return slices.ContainsFunc(result.Sleeps, func(at stall.Time) bool { return held.Start.Sub(at).Abs() < workload.MinPause })
	})
	for _, pause := range result.Pauses {
		inPauses += stalls.Overlap(pause.Clip(result.Ran))
	}
	within(t, "stall inside the job's pauses, and all stall", inPauses, stalls.Overlap(result.Ran), 0.05)

	var previous stall.Time
	for _, line := range lines.of("period") {
		period := stall.Interval{Start: epoch(line.Start), End: epoch(line.Time)}
		if period.Start < previous || *line.CPUStallSeconds > period.Length().Seconds() {
			t.Errorf("a period overlaps the one before, or stalled for longer than it lasted: %+v", line)
		}
		previous = period.End
	}
}

func TestOwnLimit(t *testing.T) {
	const ms = time.Millisecond
	for _, c := range []struct {
		name, job     string
		quota, period time.Duration
	}{
		{"spinner", spinner, 20 * ms, 100 * ms},
		{"bursts", bursts, 13 * ms, 100 * ms},
		{"two-threads", "-threads 2 " + spinner, 40 * ms, 100 * ms},
		{"debt", "-work 2ms -for 2s", ms, 100 * ms},
		{"short-period", "-work 10ms -for 2s", 5 * ms, 50 * ms},
		{"long-period", "-work 10ms -for 2s", 100 * ms, 500 * ms},
	} {
		t.Run(c.name, func(t *testing.T) {
			w, g := watchCPU(t), newGroup(t, 0)
			g.limit(t, c.quota, c.period)
			result := g.startThreads(t, false, c.job).result(t)
			time.Sleep(2 * (c.period - 100*ms))
			lines := w.trace(g)
			checkStall(t, lines, g, result)
			lines.checkCauses(t, "own-limit")
			if emulated { // an emulated CPU can take milliseconds to run again, which is counted as a loss
				within(t, "sum over CPUs with losses, and cpu.stat", lines.sum(cpuThrottled)+lines.sum(unseenStall), g.cgroup().Throttled(t), 0.01)
			} else {
				within(t, "sum over CPUs, and cpu.stat", lines.sum(cpuThrottled), g.cgroup().Throttled(t), 0.01)
			}
			if c.name != "debt" { // it uses less in all than starting and ending a thread can
				within(t, "CPU used, and the job's own count", lines.sum(cpuUsed), result.CPU, 0.1)
			}
			exported, _ := w.seconds(t, "cpu_stall_seconds_total", g, `cause="own-limit"`)
			within(t, "the metric, and the stream", exported, lines.sum(cpuStall), 0.0001)
		})
	}
}

func TestPodWithTheSameQuota(t *testing.T) {
	for _, c := range []struct {
		name, job  string
		millicores int
	}{{"spinner", spinner, 200}, {"bursts", bursts, 130}} {
		t.Run(c.name, func(t *testing.T) {
			w, pod := watchCPU(t), newGroup(t, c.millicores)
			app := pod.child(t, "app", c.millicores)
			result := app.startThreads(t, false, c.job).result(t)
			checkStall(t, w.trace(app), app, result)
			if _, found := w.seconds(t, "cpu_stall_seconds_total", pod); found {
				t.Error("the pod has a stall series of its own")
			}
		})
	}
}

func TestLimitOnThePodAlone(t *testing.T) {
	w, pod := watchCPU(t), newGroup(t, 0)
	// The limit may be at any depth above.
	app := pod.child(t, "deep", 0).child(t, "deeper", 0).child(t, "app", 0)
	idle, waking := pod.child(t, "idle", 0), pod.child(t, "waking", 0)
	// It works once, on the CPU that will be throttled, and then sleeps.
	idle.startThreads(t, true, "-work 1ms -every 1m -for 1h")
	time.Sleep(time.Second)
	pod.limit(t, 20*time.Millisecond, 100*time.Millisecond)
	sidecar := waking.startThreads(t, true, "-work 200us -every 170ms -for 4s")
	result := app.startThreads(t, true, "-work 10ms -for 4s").result(t)
	sidecarResult := sidecar.result(t)

	lines := w.trace(app)
	checkStall(t, lines, app, result)
	lines.checkCauses(t, "ancestor-limit")
	t.Run("idle-sidecar", func(t *testing.T) {
		if stalled, found := w.seconds(t, "cpu_stall_seconds_total", idle); !found || stalled != 0 {
			t.Errorf("it stalled for %v (has a series: %v)", stalled, found)
		}
	})
	t.Run("waking-sidecar", func(t *testing.T) {
		if emulated {
			checkStall(t, w.linesOf(waking), waking, sidecarResult)
		} else { // its pauses include waiting for the app
			checkPlacement(t, w.linesOf(waking), sidecarResult)
		}
	})
}

func TestLimitInsideAContainer(t *testing.T) {
	w := watchCPU(t)
	app := newPod(t).child(t, "app", 0)
	inner := app.child(t, "inner", 200)
	result := inner.startThreads(t, false, spinner).result(t)
	lines := w.trace(app)
	checkStall(t, lines, inner, result)
	if lines.checkCauses(t, "nested-limit"); len(w.linesOf(inner)) > 0 {
		t.Error("the inner cgroup is a container too")
	}
}

func TestLimitChangedInMidPeriod(t *testing.T) {
	w, g := watchCPU(t), newGroup(t, 200)
	job := g.startThreads(t, false, "-work 10ms -for 3500ms")
	for change := range 8 {
		time.Sleep(370 * time.Millisecond)
		g.limit(t, time.Duration(21+change)*time.Millisecond, 100*time.Millisecond)
	}
	job.wait(t)
	lines := w.trace(g)
	unseen := lines.sum(unseenStall)
	within(t, fmt.Sprintf("traced with %v counted as lost, and cpu.stat", unseen), lines.sum(cpuThrottled)+unseen, g.cgroup().Throttled(t), 0.01)
	if changes := lines.of("limits"); len(changes) < 7 || changes[len(changes)-1].CPULimitMillicores != 280 {
		t.Errorf("the changes seen: %+v", changes)
	}
}

// The same bursts stall without cpu.max.burst, and not with it. A kernel that lacks it shows the first half.
func TestBurst(t *testing.T) {
	const job = "-work 30ms -every 530ms -for 2s"
	w, plain := watchCPU(t), newGroup(t, 200)
	result := plain.startThreads(t, false, job).result(t)
	without := w.trace(plain).cpuStalls().Overlap(result.Ran)
	g, file := newGroup(t, 200), map[bool]string{true: "cpu.max.burst", false: "cpu.cfs_burst_us"}[mount.V2()]
	if without == 0 {
		t.Fatal("no stall without a burst")
	} else if !lab.Exists(g.file(file)) {
		t.Log("this kernel has no burst")
		return
	}
	g.write(t, file, "20000")
	result = g.startThreads(t, false, job).result(t)
	lines := w.trace(g)
	within(t, "CPU used, and the job's own count", lines.sum(cpuUsed), result.CPU, 0.1)
	if with := lines.sum(cpuStall); with > without/2 || (with-g.cgroup().Throttled(t)).Abs() > 5*time.Millisecond {
		t.Errorf("stalled for %v with a burst, by cpu.stat for %v, and for %v without", with, g.cgroup().Throttled(t), without)
	}
}

func TestEveryPeriodIsSeenWithQuotaToSpare(t *testing.T) {
	w, g := watch(t), newGroup(t, 2000)
	// Setting a limit runs the timer briefly, before there is a container to speak of.
	time.Sleep(400 * time.Millisecond)
	before := g.cgroup().Periods(t)
	g.start(t, true, "-work 5ms -every 50ms -for 2s").wait(t)
	time.Sleep(300 * time.Millisecond) // for the timer to stop
	stalled := w.trace(g).sum(cpuStall)
	seen, _ := w.metric(t, "cpu_periods_total", g.label())
	if counted := g.cgroup().Periods(t) - before; int64(seen) != counted || counted < 20 || stalled != 0 {
		t.Errorf("saw %v of %d periods, with %v of stall", seen, counted, stalled)
	}
}

// rapidly has two threads share one core's worth, 1 ms at a time, until stop is called.
func (g group) rapidly(t *testing.T) (stop func()) {
	g.limit(t, time.Millisecond, time.Millisecond)
	job := g.start(t, false, "-threads 2 -work 10ms")
	return func() {
		lab.Check(t, job.command.Process.Kill())
		<-job.exited
	}
}

func checkShortestPeriod(t *testing.T, w *watcher, g group, tolerance float64) {
	began, before := time.Now(), g.cgroup().Throttled(t)
	stop := g.rapidly(t)
	time.Sleep(3 * time.Second)
	stop()
	lines := w.trace(g).since(began)
	within(t, "sum over CPUs with losses, and cpu.stat", lines.sum(cpuThrottled)+lines.sum(unseenStall), g.cgroup().Throttled(t)-before, tolerance)
}

func TestOnHardwareShortestPeriod(t *testing.T) {
	checkShortestPeriod(t, watch(t), newGroup(t, 0), 0.05)
}
