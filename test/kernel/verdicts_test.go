//go:build e2e && guest

package kernel

import (
	"os"
	"path"
	"testing"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/advice"
	"github.com/throttle-trace/throttle-trace/test/lab"
)

// A scenario plays in g, or below it, and returns the container to explain.
type scenario func(t *testing.T, g group) group

func working(millicores int, job string) scenario {
	return func(t *testing.T, g group) group {
		g.limit(t, time.Duration(millicores)*100*time.Microsecond, 100*time.Millisecond)
		g.startThreads(t, false, job).wait(t)
		return g
	}
}

func usingMemory(file string, mebibytes int, job func(*testing.T) string) scenario {
	return func(t *testing.T, g group) group {
		args := job(t)
		g.setMemory(t, file, mebibytes)
		started := time.Now()
		<-g.start(t, true, args).exited
		time.Sleep(max(2300*time.Millisecond, time.Until(started.Add(4*time.Second)))) // for a sample, and a verdict
		return g
	}
}

func busyLoop(t *testing.T, g group) {
	// One thread: a second would wait while the first runs.
	lab.Background(t, shell(g.enter()+"exec taskset 1 sh -c 'while :; do :; done'"))
}

// The remedies that need a workload and its HPA are in test/cluster.
func TestVerdicts(t *testing.T) {
	const heavyBursts = "-work 50ms -every 730ms -for 5s"
	text := func(args string) func(*testing.T) string { return func(*testing.T) string { return args } }
	reading := func(how string, mebibytes int) func(*testing.T) string {
		return func(t *testing.T) string { return "-for 4s -memory " + how + " -file " + coldFile(t, mebibytes) }
	}
	for _, c := range []struct {
		name    string
		verdict advice.Verdict
		remedy  advice.Action
		play    scenario
	}{
		{"quota-to-spare", advice.Healthy, advice.Nothing, working(1000, "-work 5ms -every 100ms -for 4s")},
		{"harmless-throttling", advice.Healthy, advice.Nothing, func(t *testing.T, g group) group {
			// With periods of 8 ms, no stall can be long.
			g.limit(t, 6*time.Millisecond, 8*time.Millisecond)
			if g.startThreads(t, false, "-work 30ms -every 300ms -for 4s").wait(t); g.cgroup().Throttled(t) == 0 {
				t.Error("it was not throttled")
			}
			return g
		}},
		{"bursts", advice.Throttled, advice.RaiseCPULimit, working(130, heavyBursts)},
		{"small-bursts", advice.Throttled, advice.AllowBurst, working(300, "-work 55ms -every 530ms -for 6s")},
		{"too-many-threads", advice.Throttled, advice.FewerThreads, working(1000, "-threads 2 -work 200ms -every 730ms -for 5s")},
		{"spinner", advice.SaturatedCPU, advice.FasterCode, working(200, "-work 10ms -for 8s")},
		{"one-container-pod", advice.Throttled, advice.RaiseCPULimit, func(t *testing.T, g group) group {
			g.limit(t, 13*time.Millisecond, 100*time.Millisecond)
			return working(130, heavyBursts)(t, g.child(t, "app", 0))
		}},
		{"pod-limit-alone", advice.PodThrottled, advice.RaiseCPULimit, func(t *testing.T, g group) group {
			app := g.child(t, "app", 0)
			g.limit(t, 13*time.Millisecond, 100*time.Millisecond)
			app.startThreads(t, false, heavyBursts).wait(t)
			return app
		}},
		{"busy-neighbour", advice.Contended, advice.RaiseCPURequest, func(t *testing.T, g group) group {
			app := g.child(t, "app", 2000)
			busyLoop(t, g.child(t, "neighbour", 0))
			busyLoop(t, app)
			time.Sleep(5 * time.Second)
			return app
		}},
		{"thrash", advice.MemoryLimit, advice.RaiseMemoryLimit, usingMemory("memory.max", 32, reading("read", 48))},
		{"one-pass", advice.MemoryLimit, advice.Nothing, usingMemory("memory.max", 32, func(t *testing.T) string {
			return "-for 4s -memory read-once -file " + sparseFile(t)
		})},
		{"memory-high", advice.MemoryHigh, advice.RaiseMemoryLimit, usingMemory("memory.high", 16, text("-for 2s -memory grow -mib 256"))},
		{"leak", advice.OOMKilled, advice.RaiseMemoryLimit, usingMemory("memory.max", 32, text("-memory grow -mib 256"))},
		{"slow-disk", advice.IOBound, advice.Nothing, func(t *testing.T, g group) group {
			group(path.Dir(string(g))).write(t, "cgroup.subtree_control", "+io")
			g.write(t, "io.max", lab.Run(t, "cat", "/sys/block/vda/dev")+" rbps=8000000")
			return usingMemory("memory.max", roomy, reading("read-once", 64))(t, g)
		}},
		{"short-node", advice.NodeMemory, advice.RaiseMemoryRequest, func(t *testing.T, g group) group {
			runShort(t, g)
			time.Sleep(2300 * time.Millisecond)
			return g
		}},
		{"a-moment", advice.TooLittleData, advice.Wait, func(t *testing.T, g group) group {
			working(200, "-work 10ms -for 300ms")(t, g)
			lab.Check(t, os.Remove(g.file("")))
			return g
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := watch(t)
			lab.Run(t, program(t, "job"), "-for", "1ms")
			g := c.play(t, newGroup(t, 0))
			time.Sleep(300 * time.Millisecond)
			if got := explain(t, "--socket="+w.socket, "--cgroup", string(g)); got.Verdict != c.verdict || got.Remedy.Action != c.remedy {
				t.Errorf("want %s and %s, got:\n%s", c.verdict, c.remedy, lab.Output(t, throttleTrace(t, "explain", "--socket="+w.socket, "--cgroup", string(g))))
			} else if predicts := len(got.WhatIf) > 0; predicts && (c.verdict == advice.SaturatedCPU || c.verdict == advice.TooLittleData) {
				t.Error("it predicts without grounds")
			}
		})
	}
}
