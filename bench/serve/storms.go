package main

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const timerInterval = time.Second / 50_000

// outcome is the work that a storm got done, and how long each of its operations took.
type outcome struct {
	mu        sync.Mutex
	work      int
	latencies []time.Duration
}

func (o *outcome) add(work int, latencies []time.Duration) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.work, o.latencies = o.work+work, append(o.latencies, latencies...)
}

// repeat times an operation until end.
func (o *outcome) repeat(end time.Time, operation func()) {
	latencies := make([]time.Duration, 0, 1<<12)
	for last := time.Now(); last.Before(end); {
		operation()
		now := time.Now()
		latencies, last = append(latencies, now.Sub(last)), now
	}
	o.add(len(latencies), latencies)
}

// runStorms reads lines with a name and nanoseconds, and answers each with the work done, the operations, and their p99 in nanoseconds.
func runStorms() {
	// Threads that block in raw calls keep their processors, and would hold up a collection for ever.
	debug.SetGCPercent(-1)
	runtime.GOMAXPROCS(2*runtime.NumCPU() + 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.URL.Path) }))
	storms := map[string]func(cpu int, end time.Time, o *outcome){
		"http": func(_ int, end time.Time, o *outcome) { o.repeat(end, func() { fetch(server) }) }, "switches": switchStorm, "timers": timerStorm,
	}
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var (
			name   string
			length time.Duration
			o      outcome
			cores  sync.WaitGroup
		)
		_, err := fmt.Sscan(lines.Text(), &name, &length)
		check(err)
		runtime.GC()
		end := time.Now().Add(length)
		for cpu := range runtime.NumCPU() {
			cores.Go(func() { storms[name](cpu, end, &o) })
		}
		cores.Wait()
		o.add(0, []time.Duration{0}) // a machine can stand still for a whole storm
		slices.Sort(o.latencies)
		fmt.Println(o.work, len(o.latencies), int64(o.latencies[len(o.latencies)*99/100]))
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func fetch(server *httptest.Server) {
	response, err := server.Client().Get(server.URL)
	check(err)
	_, _ = io.Copy(io.Discard, response.Body)
	check(response.Body.Close())
}

// onCPU runs functions on threads of one CPU, which end with them.
func onCPU(cpu int, functions ...func()) {
	var threads sync.WaitGroup
	for _, f := range functions {
		threads.Go(func() {
			var only unix.CPUSet
			only.Set(cpu)
			runtime.LockOSThread()
			check(unix.SchedSetaffinity(0, &only))
			f()
		})
	}
	threads.Wait()
}

// switchStorm passes a byte to and fro between two threads.
func switchStorm(cpu int, end time.Time, o *outcome) {
	var there, back [2]int
	check(unix.Pipe(there[:]))
	check(unix.Pipe(back[:]))
	move := func(call uintptr, fd int) bool {
		var token byte
		moved, _, _ := unix.RawSyscall(call, uintptr(fd), uintptr(unsafe.Pointer(&token)), 1)
		return moved != 0
	}
	onCPU(cpu, func() {
		o.repeat(end, func() {
			move(unix.SYS_WRITE, there[1])
			move(unix.SYS_READ, back[0])
		})
		check(unix.Close(there[1]))
	}, func() {
		for move(unix.SYS_READ, there[0]) {
			move(unix.SYS_WRITE, back[1])
		}
	})
	for _, fd := range []int{there[0], back[0], back[1]} {
		check(unix.Close(fd))
	}
}

// timerStorm has one thread wake at every timerInterval and note how late it is. Another works in the time that is left.
func timerStorm(cpu int, end time.Time, o *outcome) {
	onCPU(cpu, func() {
		check(unix.Prctl(unix.PR_SET_TIMERSLACK, 1, 0, 0, 0))
		late := make([]time.Duration, 0, 1<<12)
		for now := time.Now(); now.Before(end); {
			due := now.Truncate(timerInterval).Add(timerInterval)
			wake := unix.NsecToTimespec(due.UnixNano())
			_, _, _ = unix.RawSyscall6(unix.SYS_CLOCK_NANOSLEEP, unix.CLOCK_REALTIME, unix.TIMER_ABSTIME, uintptr(unsafe.Pointer(&wake)), 0, 0, 0)
			now = time.Now()
			late = append(late, now.Sub(due))
		}
		o.add(0, late)
	}, func() {
		check(unix.SchedSetAttr(0, &unix.SchedAttr{Policy: unix.SCHED_IDLE}, 0))
		work := 0
		for time.Until(end) > 0 {
			work++
		}
		o.add(work, nil)
	})
}
