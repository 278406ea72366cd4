// Command job is the workload of the tests. With no flags it sleeps, and serves as a pod's sandbox.
package main

import (
	"encoding/json"
	"flag"
	"io"
	"log"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/workload"
)

// The main thread never ends, so it must not be one that joins a cgroup.
func init() { runtime.LockOSThread() }

func main() {
	var job workload.Job
	flag.IntVar(&job.Threads, "threads", 1, "threads that work")
	flag.DurationVar(&job.Work, "work", 0, "CPU time of a burst")
	flag.DurationVar(&job.Every, "every", 0, "time between bursts")
	flag.DurationVar(&job.Duration, "for", 24*time.Hour, "time to run")
	reread := flag.String("reread", "", "a file to read again and again")
	join := flag.String("join", "", "a cgroup file that each working thread adds itself to")
	flag.Parse()
	if *join != "" {
		job.Enter = func() { check(os.WriteFile(*join, []byte("0"), 0)) }
	}
	debug.SetGCPercent(-1)

	// The first process of a container gets only the signals that it asks for.
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	go func() {
		<-stop
		os.Exit(0)
	}()

	switch {
	case job.Work > 0:
		check(json.NewEncoder(os.Stdout).Encode(job.Run()))
	case *reread != "":
		readAgainAndAgain(*reread, job.Duration)
	default:
		time.Sleep(job.Duration)
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func readAgainAndAgain(path string, duration time.Duration) {
	file, err := os.Open(path)
	check(err)
	buffer := make([]byte, 1<<20)
	for end, offset := time.Now().Add(duration), int64(0); time.Now().Before(end); {
		n, err := file.ReadAt(buffer, offset)
		if offset += int64(n); err == io.EOF {
			offset = 0
		} else {
			check(err)
		}
	}
}
