//go:build e2e

// Package cost measures what the daemon takes from a node, beside cAdvisor. `make bench` runs it.
package cost

import (
	"flag"
	"path/filepath"
	"testing"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"github.com/throttle-trace/throttle-trace/test/lab"
)

var (
	programs   = flag.String("programs", "bin", "the folder with throttle-trace, cadvisor, storms and job")
	length     = flag.Duration("length", 0, "how long to measure each node (default: as each case says)")
	containerd = flag.String("containerd", "", "inside a guest, the folder with containerd's programs")
)

func program(b *testing.B, name string) string {
	path, err := filepath.Abs(filepath.Join(*programs, name))
	lab.Check(b, err)
	return path
}

// timeHooks has the kernel time every BPF program until the benchmark ends. That adds to their time.
func timeHooks(b *testing.B) {
	statistics, err := ebpf.EnableStats(unix.BPF_STATS_RUN_TIME)
	lab.Check(b, err)
	b.Cleanup(func() { lab.Check(b, statistics.Close()) })
}
