package main

import (
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const timerInterval = time.Second / 50_000

// storm keeps one CPU busy until its batch is over.
type storm func(cpu int, b *batch)

// httpStorm has a client for each CPU ask one server.
func httpStorm() storm {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.URL.Path) }))
	return func(_ int, b *batch) {
		b.repeat(func() {
			response, err := server.Client().Get(server.URL)
			check(err)
			_, _ = io.Copy(io.Discard, response.Body)
			check(response.Body.Close())
		})
	}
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
func switchStorm(cpu int, b *batch) {
	var there, back [2]int
	check(unix.Pipe(there[:]))
	check(unix.Pipe(back[:]))
	move := func(call uintptr, fd int) bool {
		var token byte
		moved, _, _ := unix.RawSyscall(call, uintptr(fd), uintptr(unsafe.Pointer(&token)), 1)
		return moved != 0
	}
	onCPU(cpu, func() {
		b.repeat(func() {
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
func timerStorm(cpu int, b *batch) {
	onCPU(cpu, func() {
		check(unix.Prctl(unix.PR_SET_TIMERSLACK, 1, 0, 0, 0))
		b.record(func(own *tally) {
			due := time.Now().Truncate(timerInterval).Add(timerInterval)
			wake := unix.NsecToTimespec(due.UnixNano())
			_, _, _ = unix.RawSyscall6(unix.SYS_CLOCK_NANOSLEEP, unix.CLOCK_REALTIME, unix.TIMER_ABSTIME, uintptr(unsafe.Pointer(&wake)), 0, 0, 0)
			own.latencies = append(own.latencies, time.Since(due))
		})
	}, func() {
		check(unix.SchedSetAttr(0, &unix.SchedAttr{Policy: unix.SCHED_IDLE}, 0))
		b.record(func(own *tally) { own.work++ })
	})
}
