//go:build e2e

package cost

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"math"
	"os"
	"os/exec"
	"runtime"
	"testing"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"

	"github.com/throttle-trace/throttle-trace/bench/stats"
	"github.com/throttle-trace/throttle-trace/test/lab"
)

var batches = flag.Int("batches", 0, "of each storm, at about a second each (default: as each case says)")

// outcome is of the turns of one side in a batch. Work differs from operations only in the timer storm.
type outcome struct {
	work, operations, p99 float64
}

// storm runs bench/storms in a container whose limit it never meets.
func (n *node) storm(b *testing.B, name string, count int, hooks ...string) (without, with []outcome) {
	var out bytes.Buffer
	command := exec.Command(program(b, "storms"), append([]string{name, fmt.Sprint(count)}, hooks...)...)
	command.Stdout, command.Stderr = &out, os.Stderr
	hold, err := command.StdinPipe()
	lab.Check(b, err)
	group := child(b, n.top, name)
	group.Limit(b, time.Duration(runtime.NumCPU()+1)*period, period)
	exited := lab.Background(b, command)
	group.Set(b, "cgroup.procs", fmt.Sprint(command.Process.Pid))
	lab.Check(b, hold.Close())
	<-exited
	without, with = make([]outcome, count), make([]outcome, count)
	for i := range count {
		for _, o := range []*outcome{&without[i], &with[i]} {
			_, err := fmt.Fscanln(&out, &o.work, &o.operations, &o.p99)
			lab.Check(b, err)
		}
	}
	return without, with
}

// takeHooks returns the ids of the programs that a daemon keeps attached, and ends it.
func takeHooks(b *testing.B, n *node) (ids []string) {
	daemon, _ := n.startDaemon(b)
	defer daemon.stop(b)
	for _, id := range daemon.BPF(b).Attached {
		hook, err := ebpf.NewProgramFromID(ebpf.ProgramID(id))
		lab.Check(b, err)
		b.Cleanup(func() { lab.Check(b, hook.Close()) })
		ids = append(ids, fmt.Sprint(id))
	}
	return ids
}

// emptyHook is the least that any program on the timers' tracepoint can cost.
func emptyHook(b *testing.B, _ *node) []string {
	hook, err := ebpf.NewProgram(&ebpf.ProgramSpec{
		Type: ebpf.Tracing, AttachType: ebpf.AttachTraceRawTp, AttachTo: "hrtimer_expire_entry", License: "Dual MIT/GPL",
		Instructions: asm.Instructions{asm.Mov.Imm(asm.R0, 0), asm.Return()},
	})
	lab.Check(b, err)
	b.Cleanup(func() { lab.Check(b, hook.Close()) })
	info, err := hook.Info()
	lab.Check(b, err)
	id, _ := info.ID()
	return []string{fmt.Sprint(id)}
}

// BenchmarkHarm compares the turns of a storm that have the daemon's hooks with those that do not.
func BenchmarkHarm(b *testing.B) {
	for _, c := range []struct {
		name, storm string
		batches     int
		hooks       func(*testing.B, *node) []string
	}{
		{"http", "http", 1500, takeHooks},
		{"switches", "switches", 60, takeHooks},
		{"timers", "timers", 140, takeHooks},
		{"timers-empty-hook", "timers", 70, emptyHook},
	} {
		b.Run(c.name, func(b *testing.B) {
			n := newNode(b, 0, 0, idle)
			without, with := n.storm(b, c.storm, cmp.Or(*batches, c.batches), c.hooks(b, n)...)
			changes, operations := map[string][]float64{}, []float64{}
			for i := range with {
				for what, ratio := range map[string]float64{
					"work": with[i].work / without[i].work, "operations": with[i].operations / without[i].operations, "p99": with[i].p99 / without[i].p99,
				} {
					changes[what] = append(changes[what], math.Log(ratio))
				}
				operations = append(operations, with[i].operations/float64(runtime.NumCPU()))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(stats.Mean(operations), "operations/s/core")
			for what, logs := range changes {
				b.ReportMetric(100*math.Expm1(stats.Mean(logs)), what+"-%")
				b.ReportMetric(100*stats.Margin(logs), what+"-±%")
			}
		})
	}
}

// BenchmarkOtherTimers gives the hook's time for a timer that is not a bandwidth timer.
func BenchmarkOtherTimers(b *testing.B) {
	timeHooks(b)
	n := newNode(b, 0, 0, idle)
	daemon, _ := n.startDaemon(b)
	before := daemon.BPF(b)
	n.storm(b, "timers", 10)
	after := daemon.BPF(b)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(after.RunTime-before.RunTime)/float64(after.Runs-before.Runs), "ns/timer")
}
