//go:build e2e

package kernel

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
	"github.com/throttle-trace/throttle-trace/pkg/view"
)

// trace is the stream's lines for one container.
type trace []view.Line

func (lines trace) of(event string) trace {
	return slices.DeleteFunc(slices.Clone(lines), func(line view.Line) bool { return line.Event != event })
}

func (lines trace) since(start time.Time) trace {
	return slices.DeleteFunc(slices.Clone(lines), func(line view.Line) bool { return line.Time.Before(start) })
}

func (lines trace) cpuStalls() (set stall.Set) {
	for _, line := range lines {
		for _, span := range line.Stalls {
			if strings.HasSuffix(span.Cause, "-limit") {
				set.Add(stall.Interval{Start: epoch(span.Start), End: epoch(span.End)})
			}
		}
	}
	return set
}

func duration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

func (lines trace) sum(field func(view.Line) *float64) (total time.Duration) {
	for _, line := range lines {
		if seconds := field(line); seconds != nil {
			total += duration(*seconds)
		}
	}
	return total
}

func cpuStall(line view.Line) *float64     { return line.CPUStallSeconds }
func cpuThrottled(line view.Line) *float64 { return line.CPUThrottledSeconds }
func unseenStall(line view.Line) *float64  { return line.UnseenSeconds }
func cpuUsed(line view.Line) *float64      { return line.CPUUsedSeconds }

// causes returns all stall by cause, without reclaim time, which is a part of others.
func (lines trace) causes() map[string]time.Duration {
	causes := map[string]time.Duration{}
	for _, line := range lines {
		for _, span := range line.Stalls {
			causes[span.Cause] += duration(span.Seconds)
		}
		if line.Event == "memory-stall" {
			causes[line.Cause] += duration(*line.MemoryStallSeconds)
		}
	}
	delete(causes, "reclaim")
	return causes
}

// checkCauses wants a cause to be named, and no other but those that come with it.
func (lines trace) checkCauses(t *testing.T, want string, alongside ...string) {
	t.Helper()
	causes := lines.causes()
	for cause := range causes {
		if cause != want && !slices.Contains(alongside, cause) {
			t.Errorf("%s was named wrongly: %v", cause, causes)
		}
	}
	if causes[want] == 0 {
		t.Errorf("%s was not named: %v", want, causes)
	}
}

// topSpender returns who used most in the stalled periods, as process/thread, with its share.
func (lines trace) topSpender() (top string, share float64) {
	used, total := map[string]float64{}, 0.0
	for _, line := range lines {
		for _, spender := range line.Spenders {
			// The threads of a pool differ only in their numbers.
			name := spender.Process + "/" + strings.TrimRight(spender.Thread, "#0123456789")
			if used[name], total = used[name]+spender.CPUSeconds, total+spender.CPUSeconds; used[name] > used[top] {
				top = name
			}
		}
	}
	return top, used[top] / total
}
