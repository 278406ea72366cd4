//go:build e2e

package cost

import (
	"flag"
	"fmt"
	"io"
	"math"
	"os/exec"
	"runtime"
	"testing"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"

	"github.com/throttle-trace/throttle-trace/test/lab"
)

var pairs = flag.Int("pairs", 1000, "runs of each storm with the hooks, and as many without")

const stormLength = 15 * time.Millisecond

// storms is bench/serve, in a container whose limit it never meets.
type storms struct {
	in  io.Writer
	out io.Reader
}

type outcome struct {
	work, operations, p99 float64
}

func startStorms(b *testing.B, n *node) storms {
	command := exec.Command(program(b, "serve"), "storms")
	in, err := command.StdinPipe()
	lab.Check(b, err)
	out, err := command.StdoutPipe()
	lab.Check(b, err)
	group := child(b, n.top, "storms")
	group.Limit(b, time.Duration(runtime.NumCPU()+1)*period, period)
	startIn(b, group, command)
	return storms{in, out}
}

func (s storms) run(b *testing.B, name string, length time.Duration) (o outcome) {
	_, err := fmt.Fprintln(s.in, name, int64(length))
	lab.Check(b, err)
	_, err = fmt.Fscanln(s.out, &o.work, &o.operations, &o.p99)
	lab.Check(b, err)
	return o
}

// takeHooks returns the programs that a daemon keeps attached, and ends it.
func takeHooks(b *testing.B, n *node) (hooks []*ebpf.Program) {
	daemon, _ := n.startDaemon(b)
	defer daemon.stop(b)
	for _, id := range daemon.BPF(b).Attached {
		hook, err := ebpf.NewProgramFromID(ebpf.ProgramID(id))
		lab.Check(b, err)
		b.Cleanup(func() { lab.Check(b, hook.Close()) })
		hooks = append(hooks, hook)
	}
	return hooks
}

// BenchmarkHarm pairs very short runs with and without the daemon's hooks. In the time that it
// takes to start a daemon, a shared machine drifts by many times what is looked for.
func BenchmarkHarm(b *testing.B) {
	n := newNode(b, 0, 0, idle)
	s, hooks, changes := startStorms(b, n), takeHooks(b, n), map[string][]float64{}
	runAll := func(hooked bool) map[string]outcome {
		for _, hook := range map[bool][]*ebpf.Program{true: hooks}[hooked] {
			attached, err := link.AttachTracing(link.TracingOptions{Program: hook})
			lab.Check(b, err)
			defer func() { lab.Check(b, attached.Close()) }()
		}
		s.run(b, "http", stormLength) // for the kernel to finish attaching, or detaching
		return map[string]outcome{"http": s.run(b, "http", stormLength), "switches": s.run(b, "switches", stormLength), "timers": s.run(b, "timers", stormLength)}
	}
	for pair := range *pairs {
		withFirst := pair%2 == 0
		runs := map[bool]map[string]outcome{withFirst: runAll(withFirst), !withFirst: runAll(!withFirst)}
		for name, with := range runs[true] {
			changes[name+"-throughput"] = append(changes[name+"-throughput"], math.Log((1+with.work)/(1+runs[false][name].work)))
			changes[name+"-p99"] = append(changes[name+"-p99"], math.Log((1+with.p99)/(1+runs[false][name].p99)))
		}
	}
	b.ReportMetric(0, "ns/op")
	for name, logs := range changes {
		mean, margin := meanAndMargin(logs)
		b.ReportMetric(100*math.Expm1(mean), name+"-%")
		b.ReportMetric(100*margin, name+"-±%")
	}
}

// meanAndMargin gives a confidence interval of 95%.
func meanAndMargin(values []float64) (mean, margin float64) {
	count := float64(len(values))
	for _, value := range values {
		mean += value / count
	}
	for _, value := range values {
		margin += (value - mean) * (value - mean) / (count - 1)
	}
	return mean, 2 * math.Sqrt(margin/count)
}

// BenchmarkOtherTimers gives the hook's time for a timer that is not a bandwidth timer.
func BenchmarkOtherTimers(b *testing.B) {
	timeHooks(b)
	n := newNode(b, 0, 0, idle)
	daemon, _ := n.startDaemon(b)
	const length = 5 * time.Second
	before := daemon.BPF(b)
	storm := startStorms(b, n).run(b, "timers", length)
	after := daemon.BPF(b)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(after.RunTime-before.RunTime)/float64(after.Runs-before.Runs), "ns/timer")
	b.ReportMetric(storm.operations/length.Seconds()/float64(runtime.NumCPU()), "timers/s/core")
}
