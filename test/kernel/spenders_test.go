//go:build e2e

package kernel

import (
	"os"
	"testing"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
	"github.com/throttle-trace/throttle-trace/test/lab"
)

func checkSpender(t *testing.T, lines trace, want string) {
	t.Helper()
	top, share := lines.topSpender()
	if t.Logf("%s spent %.0f%% in the stalled periods", top, 100*share); top != want {
		t.Errorf("want %s", want)
	}
}

func TestExecProbeIsNamedAsTheSpender(t *testing.T) {
	g := newGroup(t, 200)
	asking := watch(t).ask(t, "--threads", "--cgroup", string(g))
	g.start(t, false, "-work 1ms -every 100ms")
	probe := t.TempDir() + "/healthcheck"
	lab.Check(t, os.Symlink(program(t, "job"), probe))
	time.Sleep(1500 * time.Millisecond)
	started := time.Now()
	for range 3 {
		lab.Output(t, shell(g.enter()+"exec "+probe+" -work 60ms -for 1ms"))
	}
	var during trace
	var spent, used time.Duration
	for _, line := range asking.trace(g).of("period") {
		if line.Start.After(started) {
			during, used = append(during, line), used+duration(*line.CPUUsedSeconds)
			for _, spender := range line.Spenders {
				spent += duration(spender.CPUSeconds)
			}
		}
	}
	checkSpender(t, during, "healthcheck/healthcheck")
	within(t, "CPU time of the spenders, and of their periods", spent, used, 0.1)
}

func TestOnHardwareTheDaemonLooksBrieflyByItself(t *testing.T) {
	w, g := startWatcher(t), newGroup(t, 200)
	defer w.stop()
	g.start(t, false, "-work 10ms -for 17s").wait(t)
	var looked stall.Interval
	for _, line := range w.trace(g) {
		if len(line.Spenders) > 0 && looked.Start == 0 {
			looked.Start = epoch(line.Start)
		}
		if len(line.Spenders) > 0 {
			looked.End = epoch(line.Time)
		}
	}
	if looked.Length() < 3*time.Second || looked.Length() > 5*time.Second {
		t.Errorf("it looked for %v", looked.Length())
	}
	checkSpender(t, w.linesOf(g), "job/job")
}
