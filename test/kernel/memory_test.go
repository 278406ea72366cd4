//go:build e2e && guest

package kernel

import (
	"fmt"
	"os"
	"path"
	"testing"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/view"
	"github.com/throttle-trace/throttle-trace/test/lab"
)

func (g group) limitMemory(t *testing.T, mebibytes int) {
	bytes := fmt.Sprint(mebibytes << 20)
	if mount.V2() {
		group(path.Dir(string(g))).write(t, "cgroup.subtree_control", "+memory")
		g.write(t, "memory.max", bytes)
		return
	}
	dir := path.Join(mount.Memory, string(g))
	makeDir(t, path.Dir(dir))
	makeDir(t, dir)
	lab.Check(t, os.WriteFile(dir+"/memory.limit_in_bytes", []byte(bytes), 0))
}

// coldFile returns a file on the guest's disk, none of which is in the page cache.
func coldFile(t *testing.T, mebibytes int) string {
	file := "/mnt/" + path.Base(t.Name())
	lab.Run(t, "dd", "if=/dev/zero", "of="+file, "bs=1M", fmt.Sprint("count=", mebibytes), "oflag=direct", "status=none")
	t.Cleanup(func() { lab.Check(t, os.Remove(file)) })
	return file
}

func reclaim(line view.Line) *float64     { return line.ReclaimSeconds }
func memoryStall(line view.Line) *float64 { return line.MemoryStallSeconds }

func TestPageCacheThrash(t *testing.T) {
	w, g := watch(t), newGroup(t, 0)
	g.limitMemory(t, 32)
	started := time.Now()
	g.start(t, true, "-for 4s -reread "+coldFile(t, 96)).wait(t)
	ended := time.Now()
	time.Sleep(2 * time.Second) // for the next sample
	lines := w.trace(g)

	reclaimed := lines.sum(reclaim)
	spans := lines.stalls("reclaim")
	if len(lines) < 10 || len(spans) == 0 || spans[0].Start < epoch(started) || spans[len(spans)-1].End > epoch(ended) || lines.sum(cpuStall) != 0 {
		t.Errorf("want reclaim in many periods while the job ran, and no CPU stall; got %v and %v", spans, lines.sum(cpuStall))
	}
	exported, known := w.seconds(t, "memory_stall_seconds_total", g, `source="psi"`)
	if !mount.V2() {
		if t.Logf("reclaim time: %v", reclaimed); known || lines.sum(memoryStall) != 0 {
			t.Error("cgroup v1 has no PSI, so memory stall must be absent")
		}
		return
	}
	pressure := time.Duration(counter(t, g.file("memory.pressure"), "^some .*total=")) * time.Microsecond
	within(t, "memory stall in the stream, and memory.pressure", lines.sum(memoryStall), pressure, 0.01)
	within(t, "its metric, and memory.pressure", exported, pressure, 0.01)
	// Reclaim is the larger part of this stall, and the rest is waiting for pages.
	within(t, "reclaim time, and three quarters of memory.pressure", reclaimed, pressure*3/4, 0.4)
}
