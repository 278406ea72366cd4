//go:build e2e && guest

package kernel

import (
	"slices"
	"testing"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/view"
	"github.com/throttle-trace/throttle-trace/test/lab"
)

// Three busy loops share a CPU. One has a limit that it cannot reach at first.
func TestContention(t *testing.T) {
	w, pod := watch(t), newPod(t)
	light, heavy, both, idle := pod.child(t, "light", 0), pod.child(t, "heavy", 0), pod.child(t, "both", 800), pod.child(t, "idle", 200)
	heavy.write(t, "cpu.weight", "300")
	for _, g := range []group{light, heavy, both} {
		busyLoop(t, g)
	}
	var seen view.Line
	lab.Await(t, "contention with neighbours", time.Minute, func() bool {
		lines := w.linesOf(light).of("contention")
		i := slices.IndexFunc(lines, func(line view.Line) bool { return len(line.Neighbours) > 1 })
		if i >= 0 {
			seen = lines[i]
		}
		return i >= 0 && len(w.linesOf(both).of("contention")) > 0
	})
	// With 100 of 500 in weight, it waits for four fifths of the time.
	length := seen.Time.Sub(seen.Start)
	within(t, "its wait, and what its weight leaves", duration(*seen.ContentionSeconds), length*4/5, 0.1)
	if seen.Weight != 100 || seen.Neighbours[0].Name != string(heavy) || seen.Neighbours[1].Name != string(both) {
		t.Errorf("%+v", seen)
	}

	both.limit(t, 5*time.Millisecond, 100*time.Millisecond)
	limited := time.Now()
	time.Sleep(2500 * time.Millisecond)
	lines := w.trace(both)
	// A loop that starts may wait a moment for a page of its program.
	lines.checkCauses(t, "own-limit", "refault")
	contended := lines.of("contention")
	if len(contended) == 0 || contended[len(contended)-1].Time.After(limited.Add(time.Second)) {
		t.Errorf("want contention until the limit was lowered, and none claimed after: %+v", contended)
	}
	if waited, _ := w.seconds(t, "cpu_contention_seconds_total", both); waited == 0 {
		t.Error("the metric shows no contention beside the throttling")
	}
	for _, g := range []group{light, heavy, idle} {
		causes := w.linesOf(g).causes()
		if causes["refault"] < 10*time.Millisecond {
			delete(causes, "refault")
		}
		if len(causes) > 0 {
			t.Errorf("%s shows %v", g, causes)
		}
	}
	if waited, _ := w.seconds(t, "cpu_contention_seconds_total", idle); waited != 0 || len(w.linesOf(idle).of("contention")) > 0 {
		t.Errorf("the idle container waited for %v", waited)
	}
}

func TestContentionIsUnknownWhileALimitAlwaysHolds(t *testing.T) {
	w, g := watch(t), newGroup(t, 100)
	g.start(t, false, "-work 10ms")
	lab.Await(t, "two samples", time.Minute, func() bool { return len(w.linesOf(g).of("pressure")) >= 2 })
	if _, known := w.seconds(t, "cpu_contention_seconds_total", g); known || len(w.linesOf(g).of("contention")) > 0 {
		t.Error("throttling was taken for contention")
	}
}
