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

func every(ctx context.Context, interval time.Duration, work func()) {
	for ticks := time.Tick(interval); ; work() {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
	}
}
