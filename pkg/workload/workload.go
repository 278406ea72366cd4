// Package workload is a job that burns CPU in bursts, and notes by its own clock when it stood still.
// The demo runs it, and tests take its notes as the truth.
package workload

import (
	"cmp"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// MinPause is the shortest pause that is noted: interrupts take less.
const MinPause = 500 * time.Microsecond

// Job describes the work of each thread.
type Job struct {
	Threads int
	// Work is the CPU time of one burst, and one is due at each multiple of Every.
	// With Every zero, bursts follow one another without rest.
	Work, Every time.Duration
	Duration    time.Duration
	// Enter, if set, is called on each thread before it works. The thread ends with its work.
	Enter func()
	// AllIn counts what the process has used since the last burst as a part of the next, so that
	// its cgroup is charged Work and no more. It is for one thread.
	AllIn bool
	// Done, if set, is called after each burst.
	Done func(latency time.Duration)
}

// Result is what the job saw, in nanoseconds since the Unix epoch.
type Result struct {
	// Ran ends when the first thread did: after that, a thread may wait unnoted.
	Ran stall.Interval
	// Pauses is the time in which some thread had work to do and did not run.
	Pauses stall.Set
	// Latencies holds the time from when each burst was due until it was done.
	Latencies []time.Duration
	// Sleeps holds its last look at the clock before each sleep. It cannot notice being held between the two.
	Sleeps []stall.Time
	// CPU is what the threads used.
	CPU time.Duration
}

// Run does the job.
func (j Job) Run() Result {
	var (
		result  = Result{Ran: stall.Interval{Start: read(unix.CLOCK_REALTIME)}}
		mu      sync.Mutex
		threads sync.WaitGroup
	)
	start := result.Ran.Start
	for range j.Threads {
		threads.Go(func() {
			own := j.runThread(start)
			mu.Lock()
			defer mu.Unlock()
			result.Latencies = append(result.Latencies, own.Latencies...)
			result.CPU, result.Sleeps = result.CPU+own.CPU, append(result.Sleeps, own.Sleeps...)
			result.Ran.End = min(cmp.Or(result.Ran.End, own.Ran.End), own.Ran.End)
			for _, pause := range own.Pauses {
				result.Pauses.Add(pause)
			}
		})
	}
	threads.Wait()
	return result
}

func (j Job) runThread(start stall.Time) (result Result) {
	runtime.LockOSThread()
	if j.Enter != nil {
		j.Enter()
	}
	usedBefore := read(unix.CLOCK_THREAD_CPUTIME_ID)
	end := start.Add(j.Duration)
	last, clock := start, int32(unix.CLOCK_THREAD_CPUTIME_ID)
	if j.AllIn {
		clock = unix.CLOCK_PROCESS_CPUTIME_ID
	}
	done := read(clock)
	for due := start; due < end && last < end; due = due.Add(j.Every) {
		if j.Every == 0 {
			due = last
		}
		if due > last {
			wake := unix.NsecToTimespec(int64(due))
			for unix.ClockNanosleep(unix.CLOCK_REALTIME, unix.TIMER_ABSTIME, &wake, nil) == unix.EINTR {
				continue
			}
			result.Sleeps, last = append(result.Sleeps, last), due
		}
		// Work is measured in CPU time, so that it is the same on a slow machine.
		if !j.AllIn {
			done = read(clock)
		}
		for done = done.Add(j.Work); ; {
			finished := read(clock) >= done
			now := read(unix.CLOCK_REALTIME)
			if now.Sub(last) >= MinPause {
				result.Pauses.Add(stall.Interval{Start: last, End: now})
			}
			if last = now; finished {
				break
			}
		}
		if result.Latencies = append(result.Latencies, last.Sub(due)); j.Done != nil {
			j.Done(last.Sub(due))
		}
	}
	result.Ran.End, result.CPU = last, read(unix.CLOCK_THREAD_CPUTIME_ID).Sub(usedBefore)
	return result
}

func read(clock int32) stall.Time {
	var now unix.Timespec
	_ = unix.ClockGettime(clock, &now) // fails only for an unknown clock
	return stall.Time(now.Nano())
}
