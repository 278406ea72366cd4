//go:build e2e

package probe

import (
	"fmt"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"github.com/throttle-trace/throttle-trace/pkg/cgroup"
	"github.com/throttle-trace/throttle-trace/pkg/sandbox"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
	"github.com/throttle-trace/throttle-trace/test/lab"
)

// tally counts records.
type tally struct {
	records, periods int
}

func (t *tally) Period(Period)     { t.records++; t.periods++ }
func (t *tally) Throttle(Throttle) { t.records++ }
func (t *tally) Wait(Wait)         { t.records++ }
func (t *tally) Memory(Memory)     { t.records++ }
func (t *tally) OOM(OOM)           {}
func (t *tally) Spend(Spend)       {}
func (t *tally) Mkdir(Cgroup)      {}
func (t *tally) Rmdir(Cgroup)      {}

// spin attaches the programs, and runs a busy loop under a limit.
// The cgroup has the given number of children, as a pod does.
func spin(t testing.TB, forcedQueues uint32, limit stall.Bandwidth, children int) *Probe {
	mount, err := cgroup.Find(cgroup.DefaultRoot, "/proc")
	lab.Check(t, err)
	p, err := Open(Options{Hierarchy: mount.Hierarchy, forcedQueues: forcedQueues})
	lab.Check(t, err)
	box, err := sandbox.Create(mount, stall.Limit{CPU: limit})
	lab.Check(t, err)
	loop := exec.Command("sh", "-c", "while :; do :; done")
	lab.Check(t, box.Start(loop))
	t.Cleanup(func() {
		_, err := box.Remove()
		_ = loop.Wait() // it was killed
		lab.Check(t, err)
		lab.Check(t, p.Close())
	})
	for child := range children {
		lab.Check(t, unix.Mkdir(fmt.Sprint(mount.CPU, box.Path, "/", child), 0o755))
	}
	return p
}

// often is a limit with 250 periods a second.
func often(quota time.Duration) stall.Bandwidth {
	return stall.Bandwidth{Quota: quota, Period: 4 * time.Millisecond}
}

func drain(t testing.TB, p *Probe, into *tally) {
	lab.Check(t, p.Drain(into))
}

func TestDrainAllocatesNothingForARecord(t *testing.T) {
	p, seen := spin(t, 0, often(time.Millisecond), 0), &tally{}
	allocations := testing.AllocsPerRun(1, func() {
		*seen = tally{}
		time.Sleep(time.Second)
		drain(t, p, seen)
	})
	if t.Logf("%v allocations for %d records", allocations, seen.records); seen.records < 200 || allocations > 10 {
		t.Fail()
	}
}

func TestCutWalkIsCounted(t *testing.T) {
	for queues, wantCut := range map[uint32]bool{512: false, 513: true} {
		t.Run(fmt.Sprint(queues), func(t *testing.T) {
			p := spin(t, queues, stall.Bandwidth{Quota: 10 * time.Millisecond, Period: 100 * time.Millisecond}, 0)
			time.Sleep(500 * time.Millisecond)
			losses, err := p.Losses()
			if lab.Check(t, err); (losses[stall.WalkCut] > 0) != wantCut {
				t.Errorf("%d walks were cut", losses[stall.WalkCut])
			}
		})
	}
}

// BenchmarkTimerHook gives the hook's time for a period, with what other timers cost in it.
// Forced walks go round the same queues, so they lack the cache misses of a large machine.
func BenchmarkTimerHook(b *testing.B) {
	statistics, err := ebpf.EnableStats(unix.BPF_STATS_RUN_TIME)
	lab.Check(b, err)
	defer func() { lab.Check(b, statistics.Close()) }()
	for _, c := range []struct {
		name     string
		queues   uint32
		quota    time.Duration
		children int
	}{
		{"unthrottled-256-cpus", 256, 8 * time.Millisecond, 3},
		{"container-1-cpu", 0, time.Millisecond, 0},
		{"container-16-cpus", 16, time.Millisecond, 0},
		{"container-64-cpus", 64, time.Millisecond, 0},
		{"container-256-cpus", 256, time.Millisecond, 0},
		{"pod-of-3-256-cpus", 256, time.Millisecond, 3},
		{"pod-of-7-256-cpus", 256, time.Millisecond, 7},
		{"at-the-bound", 512, time.Millisecond, 100},
	} {
		b.Run(c.name, func(b *testing.B) {
			p, seen := spin(b, c.queues, often(c.quota), c.children), &tally{}
			drain(b, p, &tally{})
			timer := p.hooks[Periods].programs[slices.Index(Periods.programs(), bpfProgOnTimer)]
			before, err := timer.Stats()
			lab.Check(b, err)
			// Looking without a pause finds one run at a time, and sets no timer.
			after, runs := before, []time.Duration{}
			for b.Loop() {
				for end := time.Now().Add(500 * time.Millisecond); time.Now().Before(end); {
					last := after
					if after, err = timer.Stats(); err != nil {
						b.Fatal(err)
					} else if after.RunCount > last.RunCount {
						runs = append(runs, after.Runtime-last.Runtime)
					}
				}
				drain(b, p, seen)
			}
			b.ReportMetric(float64(slices.Max(runs)), "ns-longest")
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(after.Runtime-before.Runtime)/float64(seen.periods), "ns/period")
			b.ReportMetric(float64(after.RunCount-before.RunCount)/float64(seen.periods), "timers/period")
		})
	}
}
