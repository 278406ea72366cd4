//go:build e2e && guest

package kernel

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/view"
	"github.com/throttle-trace/throttle-trace/test/lab"
)

// set changes a setting of the guest until the test ends.
func set(t *testing.T, file, value string) {
	before := lab.Read(t, file)
	lab.Check(t, os.WriteFile(file, []byte(value), 0))
	t.Cleanup(func() { lab.Check(t, os.WriteFile(file, []byte(before), 0)) })
}

// takeFreeMemory turns all free huge pages but a few into a pool that nothing uses, and
// returns how many MiB are free then.
func takeFreeMemory(t *testing.T, leaveMiB int64) int64 {
	free := func() int64 { return lab.Counter(t, "/proc/meminfo", `^MemFree: +`) >> 10 }
	set(t, "/proc/sys/vm/nr_hugepages", fmt.Sprint((free()-leaveMiB)/2))
	return free()
}

// alsoIf returns a function that gives cause if the kernel's own counters of it have grown
// since: looking for a large page can take reclaim too, which evicts pages that are in use.
func alsoIf(t *testing.T, counters, cause string) func() string {
	read := func() string { return lab.Run(t, "grep", "^"+counters, "/proc/vmstat") }
	before := read()
	return func() string {
		if read() == before {
			return ""
		}
		return cause
	}
}

// sparseFile fills the page cache without waiting for the disk.
func sparseFile(t *testing.T) string {
	const file = "/mnt/sparse"
	lab.Run(t, "truncate", "--size=64G", file)
	t.Cleanup(func() { lab.Check(t, os.Remove(file)) })
	return file
}

// runShort has g read while the node has little memory.
func runShort(t *testing.T, g group) {
	g.setMemory(t, "memory.max", roomy)
	sparse := sparseFile(t)
	takeFreeMemory(t, 100)
	// With kswapd starved, the container has to reclaim for itself.
	kswapd := lab.Run(t, "sh", "-c", "grep -lx kswapd0 /proc/[0-9]*/comm | cut -d/ -f3")
	lab.Run(t, "chrt", "--idle", "--pid", "0", kswapd)
	t.Cleanup(func() { lab.Run(t, "chrt", "--other", "--pid", "0", kswapd) })
	// The other CPU is kept busy too, by a loop that yields to the container.
	busy := startJob(t, "renice 12 $$ >/dev/null; ", false, "-threads 2 -work 10ms -for 4s")
	g.start(t, false, "-for 4s -memory read-once -file "+sparse).wait(t)
	busy.wait(t)
}

func TestNodeRunsShort(t *testing.T) {
	both, g := watchMemory(t), newGroup(t, 0)
	runShort(t, g)
	both.each(t, g, func(t *testing.T, w *watcher, lines trace) {
		// A short node evicts the job's own program too, and has no large pages left for read-ahead.
		lines.checkCauses(t, "node-memory", "refault", "compaction")
		if _, found := w.metric(t, "node_pressure_seconds_total", `resource="memory"`, `kind="full"`); !found {
			t.Error("the node has no memory pressure")
		}
		if _, found := w.metric(t, "node_pressure_seconds_total", `resource="cpu"`); found {
			t.Error("the node has CPU pressure")
		}
	})
}

func TestCompaction(t *testing.T) {
	both, g := watchMemory(t), newGroup(t, 0)
	g.setMemory(t, "memory.max", roomy)
	set(t, "/proc/sys/vm/compaction_proactiveness", "0")
	reclaimed, evicted := alsoIf(t, "allocstall_", "node-memory"), alsoIf(t, "workingset_refault", "refault")
	job := g.converse(t, fmt.Sprint("-memory fragment -mib ", takeFreeMemory(t, 300)-90))
	job.out.Scan()
	// Now that only holes are free, the last whole huge pages can go without a shortage.
	set(t, "/proc/sys/vm/nr_hugepages", fmt.Sprint(lab.Counter(t, "/proc/sys/vm/nr_hugepages", "")+30))
	job.step(t, "")
	both.each(t, g, func(t *testing.T, _ *watcher, lines trace) {
		if lines.checkCauses(t, "compaction", reclaimed(), evicted()); lines.causes()["compaction"] < lines.sum(memoryStall)/2 {
			t.Error("most of it should be compaction")
		}
	})
}

func TestOOMKill(t *testing.T) {
	const limit = 32
	// The shell survives its child, unless the whole group is killed.
	child := func(args, meanwhile string) string {
		return fmt.Sprintf("(echo 1000 >/proc/self/oom_score_adj; exec %s -name hog %s) & echo $!; %s wait", program(t, "job"), args, meanwhile)
	}
	grow := child("-memory grow -mib 256", "")
	check := func(t *testing.T, g group, script, cause string, kills int) {
		both := watchMemory(t)
		for _, w := range both {
			lab.Await(t, "a counter at 0", time.Minute, func() bool {
				kills, found := w.metric(t, "oom_kills_total", g.label())
				return found && kills == 0
			})
		}
		pid, _, _ := finish(t, shell(g.enter()+script))
		lab.Await(t, "the cgroup's removal", time.Minute, func() bool { return os.Remove(g.file("")) == nil })
		for source, w := range both {
			lab.Await(t, "the kill, by "+source, time.Minute, func() bool { return len(w.linesOf(g).of("oom-kill")) >= kills })
			seen := w.linesOf(g).of("oom-kill")
			victim := seen[0]
			atLimit := victim.MemoryLimitBytes == limit<<20 && victim.MemoryUsageBytes > (limit-3)<<20
			if victim.Process != "hog" || fmt.Sprintln(victim.PID) != pid || atLimit != (cause != "node-memory") || victim.MemoryUsageBytes == 0 ||
				slices.ContainsFunc(seen, func(line view.Line) bool { return line.Cause != cause }) {
				t.Errorf("%s: want pid %s for %s, got %+v", source, pid, cause, seen)
			}
			if counted, _ := w.metric(t, "oom_kills_total", g.label()); int(counted) != kills {
				t.Errorf("%s: the counter is %v after the cgroup has gone", source, counted)
			}
		}
	}
	t.Run("own-limit", func(t *testing.T) {
		g := newGroup(t, 0)
		g.setMemory(t, "memory.max", limit)
		check(t, g, grow, "memory-max", 1)
	})
	t.Run("whole-group-at-the-pods-limit", func(t *testing.T) {
		pod := newGroup(t, 0)
		app := pod.child(t, "app", 0)
		pod.setMemory(t, "memory.max", limit)
		app.setMemory(t, "memory.max", roomy)
		app.write(t, "memory.oom.group", "1")
		check(t, app, grow, "ancestor-memory-max", 2)
	})
	t.Run("node", func(t *testing.T) {
		g := newGroup(t, 0)
		g.setMemory(t, "memory.max", roomy)
		// The same killer as when memory really runs out, without the minute of thrash before it.
		check(t, g, child("", "until grep -q hog /proc/$!/comm; do sleep 0.1; done; echo f >/proc/sysrq-trigger;"), "node-memory", 1)
	})
}
