// Command job is the workload of the tests. With no flags it sleeps, and serves as a pod's sandbox.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/throttle-trace/throttle-trace/pkg/workload"
)

// The main thread never ends, so it must not be one that joins a cgroup.
func init() { runtime.LockOSThread() }

func main() {
	var job workload.Job
	flag.IntVar(&job.Threads, "threads", 1, "threads that work, each on a CPU of its own if there are several")
	flag.DurationVar(&job.Work, "work", 0, "CPU time of a burst")
	flag.BoolVar(&job.AllIn, "all-in", false, "count the runtime's own CPU time, which is large under emulation, as work")
	flag.DurationVar(&job.Every, "every", 0, "time between bursts")
	flag.DurationVar(&job.Duration, "for", 24*time.Hour, "time to run")
	join := flag.String("join", "", "a cgroup file that each working thread adds itself to")
	name := flag.String("name", "", "a name for the process")
	memory := flag.String("memory", "", "instead of working: read, read-once, map, grow, hold, fragment, thrash, leak or scan")
	file := flag.String("file", "", "the file for that")
	mebibytes := flag.Int("mib", 0, "the size for that, where there is no file")
	paused := flag.Bool("paused", false, "wait for SIGUSR1 before starting")
	logged := flag.Bool("log", false, "print the Unix time and the latency of each burst, in milliseconds")
	flag.Parse()
	debug.SetGCPercent(-1)
	if *name != "" {
		check(os.WriteFile("/proc/self/comm", []byte(*name), 0))
	}

	// The first process of a container gets only the signals that it asks for.
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	go func() {
		<-stop
		os.Exit(0)
	}()

	if *paused {
		begin := make(chan os.Signal, 1)
		signal.Notify(begin, syscall.SIGUSR1)
		<-begin
	}
	if *logged {
		job.Done = func(latency time.Duration) { fmt.Println(time.Now().UnixMilli(), latency.Milliseconds()) }
	}
	var started atomic.Int32
	job.Enter = func() {
		if *join != "" {
			check(os.WriteFile(*join, []byte("0"), 0))
		}
		// Threads that share a CPU pause for each other, which is no stall.
		if job.Threads > 1 {
			var cpus unix.CPUSet
			cpus.Set(int(started.Add(1)) - 1)
			check(unix.SchedSetaffinity(0, &cpus))
		}
	}
	switch {
	case job.Work > 0:
		report(job.Run())
	case *memory != "":
		useMemory(*memory, *file, *mebibytes<<20, time.Now().Add(job.Duration))
	default:
		time.Sleep(job.Duration)
	}
}

func report(result workload.Result) { check(json.NewEncoder(os.Stdout).Encode(result)) }

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
