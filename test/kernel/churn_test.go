//go:build e2e

package kernel

import (
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cilium/ebpf"

	"github.com/throttle-trace/throttle-trace/pkg/cgroup"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
	"github.com/throttle-trace/throttle-trace/test/lab"
)

func (w *watcher) daemon() lab.Process { return lab.Process(w.processes[0].Process.Pid) }

// holdings is what a daemon has of the things that it could leak.
type holdings struct {
	descriptors []string
	mapEntries  int
}

func (w *watcher) holdings(t *testing.T) (h holdings) {
	links, err := filepath.Glob(fmt.Sprint("/proc/", w.daemon(), "/fd/*"))
	lab.Check(t, err)
	files := map[string]int{}
	for _, link := range links {
		// Files of cgroups are opened as they are needed, and some by Go's runtime too.
		target, _ := os.Readlink(link)
		if files[target]++; !lab.Exists(target) || files[target] > 2 {
			h.descriptors = append(h.descriptors, target)
		}
	}
	// Nor is an entry for a cgroup that exists.
	living := map[string]bool{}
	lab.Check(t, mount.Walk(func(entry cgroup.Entry) { living[string(binary.NativeEndian.AppendUint64(nil, entry.ID))] = true }))
	for id := range w.daemon().BPF(t).Maps {
		table, err := ebpf.NewMapFromID(ebpf.MapID(id))
		lab.Check(t, err)
		if table.Type() == ebpf.Hash {
			var key, value []byte
			for entries := table.Iterate(); entries.Next(&key, &value); {
				if !living[string(key)] {
					h.mapEntries++
				}
			}
		}
		lab.Check(t, table.Close())
	}
	return h
}

func (w *watcher) awaitHoldings(t *testing.T, most holdings) {
	t.Helper()
	var now holdings
	defer func() {
		t.Logf("%d descriptors and %d map entries, and %d and %d before; new: %q", len(now.descriptors), now.mapEntries, len(most.descriptors), most.mapEntries,
			slices.DeleteFunc(now.descriptors, func(target string) bool { return slices.Contains(most.descriptors, target) }))
	}()
	lab.Await(t, "descriptors and map entries to be given back", 20*time.Second, func() bool {
		now = w.holdings(t)
		return len(now.descriptors) <= len(most.descriptors) && now.mapEntries <= most.mapEntries
	})
}

// spin starts a loop that needs no clock.
func (g group) spin(t *testing.T) lab.Process {
	loop := shell("while :; do :; done")
	lab.Background(t, loop)
	g.write(t, "cgroup.procs", fmt.Sprint(loop.Process.Pid))
	return lab.Process(loop.Process.Pid)
}

// churn makes and removes containers as fast as it can. A loop is throttled in every hundredth.
// The kernel gives each the id, and so the track, of one that has just gone.
func churn(t *testing.T, w *watcher, count int) {
	pod := newPod(t)
	home := pod.child(t, "home", 100)
	loop, stays := fmt.Sprint(home.spin(t)), map[group]stall.Interval{}
	began := time.Now()
	for i := range count {
		g := group(fmt.Sprint(pod, "/", i))
		lab.Check(t, os.Mkdir(g.file(""), 0o755))
		if g.limit(t, 2*time.Millisecond, 20*time.Millisecond); i%100 == 0 {
			arrived := epoch(time.Now())
			g.write(t, "cgroup.procs", loop)
			// Two firings later it is sure to have been seen.
			for deadline := time.Now().Add(10 * time.Second); lab.Counter(t, g.file("cpu.stat"), "^nr_throttled ") < 2 && time.Now().Before(deadline); {
				time.Sleep(5 * time.Millisecond)
			}
			home.write(t, "cgroup.procs", loop)
			stays[g] = stall.Interval{Start: arrived, End: epoch(time.Now())}
		}
		lab.Check(t, os.Remove(g.file("")))
	}
	t.Logf("%d cgroups in %v", count, time.Since(began))

	stalled := map[group]trace{}
	defer func() { t.Logf("%d of them had the loop, and %d a stall", len(stays), len(stalled)) }()
	lab.Await(t, "a stall in each that had the loop", 20*time.Second, func() bool {
		clear(stalled)
		for _, line := range w.where(func(g group) bool { return strings.HasPrefix(string(g), string(pod)) && g != home }) {
			if g := group(line.Cgroup); len(line.Stalls) > 0 {
				stalled[g] = append(stalled[g], line)
			}
		}
		return len(stalled) >= len(stays)
	})
	for g, lines := range stalled {
		if outside := lines.sum(cpuStall) - lines.cpuStalls().Overlap(stays[g]); stays[g].Length() == 0 || outside > time.Millisecond {
			t.Errorf("%s stalled for %v while it had no task", g, outside)
		}
	}
}

func TestOnHardwareChurn(t *testing.T) {
	w := startWatcher(t)
	defer w.stop()
	w.scrape(t)
	before := w.holdings(t)
	t.Run("churn", func(t *testing.T) { churn(t, w, 10_000) })
	w.awaitHoldings(t, before)
	if lost, _ := w.metric(t, "losses_total", "ring-full"); lost > 0 {
		t.Errorf("%v records did not fit the ring", lost)
	}
}

// A node can have more cgroup files than the daemon may have open.
func TestOnHardwareFewDescriptors(t *testing.T) {
	pod := newPod(t)
	for i := range 100 {
		pod.child(t, fmt.Sprint(i), 100)
	}
	w := startWatcherAfter(t, "ulimit -n 160")
	defer w.stop()
	lab.Await(t, "the limit of each", 20*time.Second, func() bool {
		cores, _ := w.metric(t, "cpu_limit_cores", string(pod))
		return math.Round(cores/0.1) == 100
	})
}
