//go:build e2e

package cost

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/throttle-trace/throttle-trace/pkg/cgroup"
	"github.com/throttle-trace/throttle-trace/test/lab"
)

const period = 100 * time.Millisecond

// habit is what a container does: so much work, and then a rest of about so long, under a quota.
type habit struct {
	work, rest, quota time.Duration
}

var (
	// throttled uses half of its limit, and stalls in about half of its periods.
	throttled = habit{5 * time.Millisecond, 250 * time.Millisecond, 3 * time.Millisecond}
	// active does the least that keeps its period timers going.
	active = habit{500 * time.Microsecond, 95 * time.Millisecond, period / 2}
	waking = habit{50 * time.Microsecond, time.Second, period / 2}
	idle   = habit{0, 24 * time.Hour, period / 2}
)

// The worker begins at SIGUSR1. It is perl because a Go runtime wakes threads of its own.
const worker = `$SIG{USR1} = sub {}; sleep; ($loops, $rest) = @ARGV; $share = rand;
	while (1) { select undef, undef, undef, $rest * $share; $share = 0.9 + rand 0.2; for (1..$loops) {} }`

// node is pods of one container each, with the same limit on both cgroups as a kubelet sets it.
type node struct {
	top        lab.Cgroup
	containers []lab.Cgroup
	workers    []lab.Process
	// runtime is nil outside a guest.
	runtime *lab.Containerd
}

// newNode starts count containers, of which the first few are throttled. They wait for begin.
func newNode(b *testing.B, count, few int, others habit) *node {
	mount, err := cgroup.Find(cgroup.DefaultRoot, "/proc")
	lab.Check(b, err)
	n := &node{top: lab.MakeCgroup(b, fmt.Sprint(mount.CPU, "/throttle-trace-bench-", os.Getpid()))}
	if *containerd != "" {
		n.runtime = lab.NewContainerd(b, *containerd)
		n.runtime.Start(b)
	}
	const trial = 5_000_000
	loop := exec.Command("perl", "-e", fmt.Sprintf("for (1..%d) {}", trial))
	lab.Output(b, loop)
	pods := child(b, child(b, n.top, "kubepods"), "burstable")
	for i := range count {
		h, id := others, fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, i)))
		if i < few {
			h = throttled
		}
		pod := child(b, pods, "pod"+id[:32])
		container := child(b, pod, id)
		command := []string{"perl", "-e", worker, fmt.Sprint(int64(trial * h.work / loop.ProcessState.UserTime())), fmt.Sprint(h.rest.Seconds())}
		if n.runtime == nil {
			n.workers = append(n.workers, startIn(b, container, exec.Command(command[0], command[1:]...)))
		} else {
			n.runtime.Create(b, id, fmt.Sprint("pod-", i), strings.TrimPrefix(string(container), mount.CPU), command...)
			started := n.runtime.Run(b, id)
			b.Cleanup(func() { started.Signal(b, unix.SIGKILL) })
			n.workers = append(n.workers, started)
		}
		awaitHandler(b, n.workers[i])
		for _, group := range []lab.Cgroup{pod, container} {
			if group.Limit(b, h.quota, period); n.runtime != nil {
				group.Set(b, "memory.max", "64M")
			}
		}
		n.containers = append(n.containers, container)
	}
	settle()
	return n
}

func child(b *testing.B, parent lab.Cgroup, name string) lab.Cgroup {
	if *containerd != "" {
		parent.Set(b, "cgroup.subtree_control", "+cpu +memory +io +pids")
	} else if parent.V2() {
		parent.Set(b, "cgroup.subtree_control", "+cpu")
	}
	return lab.MakeCgroup(b, string(parent)+"/"+name)
}

func startIn(b *testing.B, group lab.Cgroup, command *exec.Cmd) lab.Process {
	lab.Background(b, command)
	group.Set(b, "cgroup.procs", fmt.Sprint(command.Process.Pid))
	return lab.Process(command.Process.Pid)
}

// awaitHandler waits until a worker would survive SIGUSR1.
func awaitHandler(b *testing.B, worker lab.Process) {
	for !strings.Contains(lab.Read(b, fmt.Sprint("/proc/", worker, "/status")), "SigCgt:\t0000000000000200") {
		time.Sleep(time.Millisecond)
	}
}

// settle lets the period timers stop, and their last events become final.
func settle() { time.Sleep(2 * time.Second) }

func (n *node) signal(b *testing.B, signal unix.Signal) {
	for _, worker := range n.workers {
		worker.Signal(b, signal)
	}
}

func (n *node) begin(b *testing.B) { n.signal(b, unix.SIGUSR1) }

func (n *node) halt(b *testing.B) {
	n.signal(b, unix.SIGSTOP)
	settle()
}

func (n *node) periods(b *testing.B) (total int64) {
	for _, container := range n.containers {
		total += container.Periods(b)
	}
	return total
}

// socket is containerd's, or one that does not exist.
func (n *node) socket(b *testing.B) string {
	if n.runtime == nil {
		return b.TempDir() + "/none"
	}
	return n.runtime.Socket
}
