package main

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"time"

	"golang.org/x/sys/unix"
)

// beFrugal sets Go's runtime for a process that does little and lives long.
func beFrugal() {
	// Each further processor is woken to look for work, and has caches of its own.
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(1)
	}
	// Most of the heap is history, which has no pointers and so costs a collection little.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
	// The kernel would fill in what is given back, to make huge pages of the little that is left.
	_ = unix.Prctl(unix.PR_SET_THP_DISABLE, 1, 0, 0, 0) // a kernel that refuses has none
	debug.FreeOSMemory()                                // the kernel's types, which loading read
}

// memoryReleaser returns a function that gives memory back to the node if what is held has
// shrunk much, and for as long as it goes on. A quiet daemon makes too little garbage for Go to do so soon.
func memoryReleaser() func(held int) {
	const much = 2 << 20
	var (
		most      int
		shrinking bool
	)
	return func(held int) {
		most = max(most, held)
		if shrinking = most-held > much || (shrinking && held < most); shrinking {
			most = held
			debug.FreeOSMemory()
		}
	}
}

func every(ctx context.Context, interval time.Duration, work func()) {
	for ticks := time.Tick(interval); ; work() {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}
