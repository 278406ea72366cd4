package main

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"time"
)

// beFrugal sets Go's runtime for a process that does little and lives long.
func beFrugal() {
	// Each further processor is woken to look for work, and has caches of its own.
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(1)
	}
	debug.FreeOSMemory() // the kernel's types, which loading read
}

// memoryReleaser returns a function that gives memory back to the node if what is held has
// shrunk much. A quiet daemon makes too little garbage for Go to do that soon.
func memoryReleaser() func(held int) {
	const much = 2 << 20
	var most int
	return func(held int) {
		if most = max(most, held); most-held > much {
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
