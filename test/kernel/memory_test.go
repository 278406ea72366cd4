//go:build e2e && guest

package kernel

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/view"
	"github.com/throttle-trace/throttle-trace/test/lab"
)

// setMemory writes a file of the memory controller, which it enables on the way down.
func (g group) setMemory(t *testing.T, file string, mebibytes int) {
	bytes, way := fmt.Sprint(mebibytes<<20), group("")
	for name := range strings.SplitSeq(string(g)[1:], "/") {
		if mount.V2() {
			way.write(t, "cgroup.subtree_control", "+memory")
		}
		if way += group("/" + name); !mount.V2() && !lab.Exists(mount.Memory+string(way)) {
			lab.MakeCgroup(t, mount.Memory+string(way))
		}
	}
	if !mount.V2() {
		file = "memory.limit_in_bytes"
	}
	lab.Check(t, os.WriteFile(path.Join(mount.Memory, string(g), file), []byte(bytes), 0))
}

// roomy is a limit that is never met, and makes a container of a cgroup.
const roomy = 4096

// coldFile returns a file on the guest's disk, none of which is in the page cache.
func coldFile(t *testing.T, mebibytes int) string {
	file := "/mnt/" + path.Base(t.Name())
	lab.Run(t, "dd", "if=/dev/zero", "of="+file, "bs=4M", fmt.Sprint("count=", mebibytes/4), "oflag=direct", "status=none")
	t.Cleanup(func() { lab.Check(t, os.Remove(file)) })
	return file
}

// bothWays is a daemon with fentry and one without, which watch the same scenario.
type bothWays map[string]*watcher

func watchMemory(t *testing.T) bothWays {
	// The first run of a program pays for its pages, which would count against the scenario.
	lab.Run(t, program(t, "job"), "-for", "1ms")
	return bothWays{"bpf": watch(t), "psi": watch(t, "--no-fentry")}
}

// each calls check for each source, once the container has been sampled again.
func (b bothWays) each(t *testing.T, g group, check func(t *testing.T, w *watcher, lines trace)) {
	ended := time.Now()
	for _, source := range []string{"bpf", "psi"} {
		t.Run(source, func(t *testing.T) {
			w := b[source]
			lab.Await(t, "a sample", time.Minute, func() bool {
				return slices.ContainsFunc(w.linesOf(g).of("pressure"), func(line view.Line) bool { return line.Time.After(ended) })
			})
			time.Sleep(50 * time.Millisecond) // for the lines that come with it
			lines := w.linesOf(g)
			t.Log(lines.causes())
			check(t, w, lines)
			if exported, _ := w.seconds(t, "memory_stall_seconds_total", g, `source="`+source+`"`); (exported - lines.sum(memoryStall)).Abs() > time.Millisecond {
				t.Errorf("the metric has %v, and the stream %v", exported, lines.sum(memoryStall))
			}
		})
	}
}

func reclaim(line view.Line) *float64     { return line.ReclaimSeconds }
func memoryStall(line view.Line) *float64 { return line.MemoryStallSeconds }

func (lines trace) thrashed() bool {
	return slices.ContainsFunc(lines, func(line view.Line) bool { return line.Thrashing })
}

func (g group) memoryPressure(t *testing.T) time.Duration {
	return time.Duration(lab.Counter(t, g.file("memory.pressure"), "^some .*total=")) * time.Microsecond
}

func TestThrashAtTheMemoryLimit(t *testing.T) {
	for _, how := range []string{"read", "map"} {
		t.Run(how, func(t *testing.T) {
			both, g := watchMemory(t), newGroup(t, 0)
			g.setMemory(t, "memory.max", 32)
			g.start(t, true, "-for 3s -memory "+how+" -file "+coldFile(t, 48)).wait(t)
			both.each(t, g, func(t *testing.T, _ *watcher, lines trace) {
				lines.checkCauses(t, "memory-max", "refault")
				within(t, "memory stall, and memory.pressure", lines.sum(memoryStall), g.memoryPressure(t), 0.1)
				if reclaimed := lines.sum(reclaim); !lines.thrashed() || reclaimed == 0 || reclaimed > g.memoryPressure(t)*11/10 {
					t.Errorf("thrashing: %v; reclaim time: %v", lines.thrashed(), reclaimed)
				}
			})
		})
	}
}

func TestOnePassAtThePodsLimitIsNotThrash(t *testing.T) {
	both, pod := watchMemory(t), newGroup(t, 0)
	app, idle := pod.child(t, "app", 0), pod.child(t, "idle", 0)
	pod.setMemory(t, "memory.max", 32)
	app.setMemory(t, "memory.max", roomy)
	app.start(t, true, "-memory read-once -file "+coldFile(t, 128)).wait(t)
	both.each(t, app, func(t *testing.T, w *watcher, lines trace) {
		if lines.checkCauses(t, "ancestor-memory-max"); lines.thrashed() {
			t.Error("one pass was called thrash")
		}
		if causes := w.linesOf(idle).causes(); len(causes) > 0 {
			t.Errorf("an idle container shows %v", causes)
		}
	})
}

func TestMemoryHigh(t *testing.T) {
	both, g := watchMemory(t), newGroup(t, 0)
	g.setMemory(t, "memory.high", 16)
	result := g.start(t, true, "-for 4s -memory grow -mib 256").result(t)
	both.each(t, g, func(t *testing.T, _ *watcher, lines trace) {
		lines.checkCauses(t, "memory-high")
		within(t, "memory stall, and the job's own pauses", lines.sum(memoryStall), paused(result), 0.05)
		t.Logf("reclaim time alone: %v", lines.sum(reclaim))
	})
}

// dialogue is a job that does a step for each line that it is sent.
type dialogue struct {
	in  io.WriteCloser
	out *bufio.Scanner
}

func (g group) converse(t *testing.T, args string) dialogue {
	command := shell(g.enter() + "exec taskset 1 " + program(t, "job") + " " + args)
	in, err := command.StdinPipe()
	lab.Check(t, err)
	out, err := command.StdoutPipe()
	lab.Check(t, err)
	lab.Background(t, command)
	return dialogue{in, bufio.NewScanner(out)}
}

// step returns when the job has answered, or ended.
func (d dialogue) step(t *testing.T, line string) {
	_, err := io.WriteString(d.in, line+"\n")
	lab.Check(t, err)
	d.out.Scan()
}

// Someone else squeezes the container while it sleeps. That is nobody's stall, but reading the pages back is.
func TestWaitsForEvictedPages(t *testing.T) {
	for _, from := range []string{"file", "swap"} {
		t.Run(from, func(t *testing.T) {
			both, g, administrator := watchMemory(t), newGroup(t, 0), newGroup(t, 0)
			g.setMemory(t, "memory.max", roomy)
			administrator.setMemory(t, "memory.max", roomy)
			args := "-memory hold -mib 16"
			if file := coldFile(t, 24); from == "file" {
				args += " -file " + file
			} else {
				lab.Run(t, "sh", "-ec", `chmod 600 $0; mkswap $0; swapon $0`, file)
				t.Cleanup(func() { lab.Run(t, "swapoff", file) })
			}
			job := g.converse(t, args)
			// The kernel calls it a stall only if the page was in use and soon missed. What makes
			// it think so differs between kernels, so the container is squeezed in two ways.
			squeeze := func(to, step string) {
				for range 4 {
					job.step(t, step)
					job.step(t, step)
					time.Sleep(50 * time.Millisecond)
					lab.Run(t, "sh", "-ec", administrator.enter()+"echo "+to+" >$0; echo max >$0", g.file("memory.high"))
				}
				job.step(t, step)
			}
			squeeze("1M", "")
			if generations := "/sys/kernel/mm/lru_gen/enabled"; lab.Exists(generations) {
				set(t, generations, "n")
			}
			lab.Await(t, "the kernel to count a stall", time.Minute, func() bool {
				squeeze("14M", "read")
				return g.memoryPressure(t) > time.Millisecond
			})
			both.each(t, g, func(t *testing.T, w *watcher, lines trace) {
				lines.checkCauses(t, "refault")
				if theirs := w.linesOf(administrator); len(theirs.causes()) > 0 || theirs.sum(reclaim) > 0 || lines.sum(reclaim) > 0 {
					t.Errorf("lowering a limit cost its writer %v and %v of reclaim, and the container %v", theirs.causes(), theirs.sum(reclaim), lines.sum(reclaim))
				}
			})
		})
	}
}
