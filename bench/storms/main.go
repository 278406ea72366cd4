// Storms runs a workload while it attaches and detaches BPF programs: storms NAME BATCHES PROGRAM-ID...
// It begins when its input ends. For each batch it prints the work and the operations in a second, and
// their p99 in seconds: first without the programs, then with them.
package main

import (
	"fmt"
	"io"
	"log"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"sync"

	"github.com/cilium/ebpf"

	"github.com/throttle-trace/throttle-trace/bench/stats"
)

func main() {
	// Threads that block in raw calls keep their processors, and would hold up a collection for ever.
	debug.SetGCPercent(-1)
	runtime.GOMAXPROCS(2*runtime.NumCPU() + 2)
	run := map[string]storm{"http": httpStorm(), "switches": switchStorm, "timers": timerStorm}[os.Args[1]]
	var hooks []*ebpf.Program
	for _, id := range os.Args[3:] {
		hook, err := ebpf.NewProgramFromID(ebpf.ProgramID(number(id)))
		check(err)
		hooks = append(hooks, hook)
	}
	_, _ = io.ReadAll(os.Stdin)
	for range number(os.Args[2]) {
		var (
			b     batch
			cores sync.WaitGroup
		)
		runtime.GC()
		for cpu := range runtime.NumCPU() {
			cores.Go(func() { run(cpu, &b) })
		}
		b.alternate(hooks)
		cores.Wait()
		for _, phase := range []int{without, with} {
			done, seconds := b.tallies[phase], b.lengths[phase].Seconds()
			fmt.Println(float64(done.work)/seconds, float64(len(done.latencies))/seconds, stats.Quantile(done.latencies, 0.99).Seconds())
		}
	}
}

func number(text string) int {
	value, err := strconv.Atoi(text)
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
