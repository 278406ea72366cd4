//go:build e2e

// Package arm64 runs the arm64 build on arm64 kernels.
package arm64

import (
	"regexp"
	"testing"

	"github.com/throttle-trace/throttle-trace/test/lab"
)

func TestProgramsLoadAndTrace(t *testing.T) {
	// arm64 has fentry from 6.4, so the older kernel shows the real fallback.
	for series, fentry := range map[string]string{"6.1": "limited", "6.12": "ok"} {
		t.Run(series, func(t *testing.T) {
			console := lab.RunOnARM64(t, series, "./test/arm64/init", "./cmd/throttle-trace", "./test/job")
			t.Log("\n" + regexp.MustCompile(`(?m)^\{.*\n`).ReplaceAllString(console, ""))
			for _, want := range []string{
				`on aarch64`, `ok +hook: CPU periods`, `ok +hook: reclaim`, `ok +hook: OOM kills`, `ok +hook: threads`, fentry + ` +hook: memory stalls`,
				`CPU stall .* \([678]\d%\) in`, `Spent by +job`,
			} {
				if !regexp.MustCompile(want).MatchString(console) {
					t.Errorf("no %q", want)
				}
			}
		})
	}
}
