package cgroup

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

func tree(t *testing.T, files map[string]string) (root string) {
	root = t.TempDir()
	for name, text := range files {
		path := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return root
}

func read(t *testing.T, files map[string]string) (*Mount, stall.Limit, stall.Readings) {
	root := tree(t, files)
	mount, err := Find(root, root)
	if err != nil {
		t.Fatal(err)
	}
	group := mount.Group("/a")
	defer group.Close()
	var readings stall.Readings
	group.Pressure(&readings)
	group.CPUUsage(&readings)
	group.MemoryUsage(&readings)
	group.MemoryActivity(&readings)
	limit := stall.Limit{CPU: group.CPULimit()}
	limit.MemoryMax, limit.MemoryHigh = group.MemoryLimits()
	return mount, limit, readings
}

var limit130m = stall.Bandwidth{Quota: 13 * time.Millisecond, Period: 100 * time.Millisecond}

func TestV2(t *testing.T) {
	_, limit, got := read(t, map[string]string{
		"cgroup.controllers": "cpuset cpu io\n",
		"a/cpu.max":          "13000 100000\n", "a/memory.max": "max\n", "a/memory.high": "4096\n", "a/memory.current": "77\n",
		"a/memory.stat": "anon 1\nworkingset_refault_anon 3\nworkingset_refault_file 4\n", "a/memory.events": "low 0\nhigh 5\nmax 6\noom 0\n",
		"a/cpu.stat":        "usage_usec 900\nuser_usec 1\n",
		"a/cpu.pressure":    "some avg10=1.00 avg60=12.05 avg300=3.00 total=11\n", // Linux 5.10 has no full
		"a/memory.pressure": "some avg10=0.00 avg60=9.00 avg300=0.00 total=22\nfull avg10=0.00 avg60=0.00 avg300=0.00 total=0\n",
	})
	var want stall.Readings
	for m, value := range map[stall.Measure]int64{
		stall.CPUSome: 11, stall.CPUSomeAvg60: 1205, stall.MemorySome: 22, stall.MemoryFull: 0, stall.CPUUsage: 900, stall.MemoryUsage: 77,
		stall.Refaults: 7, stall.HighEvents: 5, stall.MaxEvents: 6,
	} {
		want.Set(m, value)
	}
	if got != want || limit != (stall.Limit{CPU: limit130m, MemoryHigh: 4096}) {
		t.Errorf("%+v\n%+v", limit, got)
	}
}

func TestV1(t *testing.T) {
	mount, limit, got := read(t, map[string]string{
		"self/cgroup":            "5:cpuset:/\n4:cpu,cpuacct:/x\n0::/\n",
		"cpu/a/cpu.cfs_quota_us": "13000\n", "cpu/a/cpu.cfs_period_us": "100000\n", "cpu/a/cpuacct.usage": "900000\n",
		"memory/a/memory.limit_in_bytes": "9223372036854771712\n",
	})
	var want stall.Readings
	if want.Set(stall.CPUUsage, 900); got != want || limit != (stall.Limit{CPU: limit130m}) || mount.Hierarchy != 4 {
		t.Errorf("%+v\n%+v\n%+v", mount, limit, got)
	}
	for _, typed := range []string{"a", "/a/", mount.CPU + "/a", mount.Memory + "/a"} {
		if path := mount.Relative(typed); path != "/a" {
			t.Errorf("%s is %s", typed, path)
		}
	}
}

func TestNoCPUControllerIsAClearError(t *testing.T) {
	for _, files := range []map[string]string{{}, {"cgroup.controllers": "cpuset memory"}} {
		if _, err := Find(tree(t, files), "/proc"); err == nil || !strings.Contains(err.Error(), "--cgroup-root") {
			t.Errorf("%v: %v", files, err)
		}
	}
}
