//go:build e2e

// Package views drives top in a real terminal, and the report in a real browser.
package views

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
	"github.com/throttle-trace/throttle-trace/test/lab"
	"github.com/throttle-trace/throttle-trace/test/sim"
)

var keep = flag.String("keep", "", "a folder in which to leave the recordings and screenshots")

// hostile is a name that would act if it were taken for anything but text.
const hostile = "\x1b]0;x\a\x1b[31m</script><img src=x onerror=alert(1)>{{data}}\xff"

func workDir(t testing.TB) string {
	if *keep != "" {
		return *keep
	}
	return t.TempDir()
}

func program(t testing.TB) string {
	dir := t.TempDir()
	lab.Build(t, dir, "./cmd/throttle-trace")
	return dir + "/throttle-trace"
}

// workload gets clumps of up to size jobs.
type workload struct {
	name       stall.Name
	millicores int64
	perSecond  float64
	size       int
	cost       time.Duration
	// thrashes says that in the second half it waits for memory, and is killed in the end.
	thrashes bool
}

func inShop(pod, container string) stall.Name {
	return stall.Name{Namespace: "shop", Pod: pod, Container: container}
}

func shop() []workload {
	const ms = time.Millisecond
	return []workload{
		{inShop("api-6d5f7b9c44-x2x9z", "app"), 500, 1.4, 8, 16 * ms, false},
		{inShop("search-0", "index"), 1000, 6, 2, 9 * ms, true},
		{inShop("cart-7c9fd8b6b5-k4w7p", "app"), 300, 0.7, 4, 14 * ms, false},
		{inShop("mailer-58d6c7f9d-tq2vn", "worker"), 200, 3, 2, 3 * ms, false},
		{inShop("web-84b5d6f7c8-9hmzr", "nginx"), 500, 20, 2, ms, false},
		{inShop("web-84b5d6f7c8-fj6ds", "nginx"), 500, 20, 2, ms, false},
	}
}

// record simulates workloads.
func record(t testing.TB, path string, length time.Duration, workloads []workload) string {
	file, err := os.Create(path)
	lab.Check(t, err)
	out, random := history.NewWriter(file), rand.New(rand.NewPCG(1, 1))
	out.Emit(0, &stall.Start{Instant: stall.Instant{Time: sim.Epoch}, Identity: stall.Identity{Kind: stall.Node}})
	out.Emit(0, &stall.Anchor{Mono: sim.Epoch, Wall: time.Date(2026, 3, 10, 3, 0, 0, 0, time.UTC)})
	for i, w := range workloads {
		var tally stall.Tally
		c := &sim.Container{ID: stall.ID(i + 1), Threads: 1, Phase: time.Duration(random.IntN(100)) * time.Millisecond, Sink: stall.SinkFunc(func(id stall.ID, event stall.Event) {
			tally.Add(event)
			out.Emit(id, event)
		})}
		for at := time.Duration(0); at < length; at += time.Duration(random.ExpFloat64() / w.perSecond * float64(time.Second)) {
			for range 1 + random.IntN(w.size) {
				c.Jobs = append(c.Jobs, sim.Job{At: at, Cost: w.cost})
			}
		}
		c.Start(stall.Identity{Name: w.name, Path: fmt.Sprint("/", i, "/app")})
		c.SetLimits(stall.Limit{CPU: sim.Bandwidth(w.millicores), MemoryMax: 512 << 20}, stall.Limit{})
		for at := time.Duration(0); at < length; at += 2 * time.Second {
			stalled := tally.CPUStall()
			c.Run(2 * time.Second)
			sample := &stall.Sample{Interval: stall.Interval{Start: sim.Epoch.Add(at), End: c.Now()}, Throttled: true}
			var waited time.Duration
			if w.thrashes && at > length/2 {
				waited = time.Duration(float64(at-length/2) / float64(length) * (0.5 + random.Float64()) * float64(time.Second)).Truncate(time.Microsecond)
				c.Sink.Emit(c.ID, &stall.CoarseSpan{Span: stall.Span{Interval: sample.Interval, Cause: stall.MemoryMax, Held: waited}})
				sample.Set(stall.Refaults, 9000)
			}
			for measure, lost := range map[stall.Measure]time.Duration{stall.CPUSome: tally.CPUStall() - stalled, stall.MemorySome: waited, stall.IOSome: waited / 2} {
				sample.Set(measure, lost.Microseconds())
			}
			c.Sink.Emit(c.ID, sample)
			now := stall.Instant{Time: c.Now()}
			if i == 0 && tally.Held[stall.OwnLimit] > 0 && at%(20*time.Second) == 0 {
				c.Sink.Emit(c.ID, &stall.Spenders{Interval: sample.Interval, Threads: []stall.Spender{
					{Process: "java", Thread: "http-worker", Count: 8, Used: 34 * time.Millisecond}, {Process: "java", Thread: w.name.Cgroup + "GC Thread", Count: 2, Used: 16 * time.Millisecond},
				}})
			}
			if w.thrashes && at == length*5/6/(2*time.Second)*(2*time.Second) {
				c.Sink.Emit(c.ID, &stall.Resize{Instant: now, FromBytes: 512 << 20, ToBytes: 640 << 20})
			} else if w.thrashes && at+4*time.Second == length {
				c.Sink.Emit(c.ID, &stall.OOM{Instant: now, Cause: stall.MemoryMax, PID: 7, Process: "java", Usage: 512 << 20, Limit: 512 << 20})
			}
		}
		c.End()
	}
	lab.Check(t, out.Flush())
	lab.Check(t, file.Close())
	return path
}

func hostileWorkload() workload {
	w := shop()[0]
	w.name = stall.Name{Cgroup: "/" + hostile}
	return w
}
