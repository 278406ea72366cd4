//go:build e2e

package cost

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/throttle-trace/throttle-trace/test/lab"
)

// BenchmarkGuest runs where there are cgroup v2, PSI, memory files, fentry and containerd.
// Everything is slower there, so only ratios carry over.
func BenchmarkGuest(b *testing.B) {
	if *containerd == "" {
		lab.Need(b, "crun")
		self, err := os.Executable()
		lab.Check(b, err)
		fmt.Println(lab.Boot(b, lab.Machine{Kernel: "6.12", MemoryGiB: 4}).Run(b, fmt.Sprintf(
			"ip link set lo up; ulimit -n 524288; echo 1024 >/proc/sys/fs/inotify/max_user_instances; timeout -s QUIT 20m %s -test.run=^$ -test.bench=Guest -test.benchtime=1x -programs=%s -length=%s -containerd=%s",
			self, program(b, ""), *length, lab.ContainerdPrograms(b, "sid"))))
		return
	}
	for _, how := range []string{"read", "map"} {
		b.Run("thrash-"+how, func(b *testing.B) { thrash(b, how) })
	}
	b.Run("250-active", func(b *testing.B) {
		// Under emulation, to wake up is work enough, and cAdvisor with its defaults needs more than both CPUs.
		compare(b, newNode(b, 250, 25, habit{0, active.rest, active.quota}), cmp.Or(*length, time.Minute), "lean")
	})
}

// thrash has a job read a file that does not fit its memory limit, as fast as it can.
func thrash(b *testing.B, how string) {
	timeHooks(b)
	n := newNode(b, 0, 0, idle)
	daemon, _ := n.startDaemon(b)
	group := child(b, n.top, "thrashing")
	group.Set(b, "memory.max", "32M")
	lab.Run(b, "dd", "if=/dev/zero", "of=/mnt/thrashed", "bs=4M", "count=12", "oflag=direct", "status=none")
	job := startIn(b, group, exec.Command(program(b, "job"), "-memory", how, "-file", "/mnt/thrashed"))
	settle()
	const length = 10 * time.Second
	before, runs, used := daemon.spent(b), daemon.BPF(b).Runs, job.CPU(b)
	time.Sleep(length)
	after, used := daemon.spent(b), job.CPU(b)-used
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(daemon.BPF(b).Runs-runs)/length.Seconds(), "hook-runs/s")
	b.ReportMetric(100*float64(after.hooks-before.hooks)/float64(used), "hooks-%-of-job")
	b.ReportMetric(100*float64(after.process-before.process)/float64(used), "daemon-%-of-job")
}
