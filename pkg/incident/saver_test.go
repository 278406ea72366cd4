package incident

import (
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/throttle-trace/throttle-trace/pkg/advice"
	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/pkg/monitor"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

var (
	api  = stall.Identity{Name: stall.Name{Namespace: "shop", Pod: "api", Container: "app"}}
	calm = stall.Identity{Name: stall.Name{Namespace: "shop", Pod: "calm", Container: "app"}}
)

// node has a container that stalls for 20 ms of each second while it is harmed.
type node struct {
	*Saver
	now    stall.Anchor
	harmed bool
	// stalls has the end of every stall, on the wall clock.
	stalls []stall.Time
}

// boot starts a daemon on a monotonic clock of its own. Files have real times, so the wall clock is in the past.
func (n *node) boot(dir string, maxBytes int64) {
	if n.now.Mono = stall.Time(time.Hour); n.now.Wall.IsZero() {
		n.now.Wall = time.Date(2020, 1, 1, 3, 0, 0, 0, time.UTC)
	}
	n.Saver = &Saver{StateDir: dir, MaxBytes: maxBytes, History: history.New(history.DefaultBytes), Log: slog.New(slog.DiscardHandler), Findings: func() monitor.Findings {
		if !n.harmed {
			return nil
		}
		return monitor.Findings{api.Name: {Verdict: advice.Throttled}}
	}}
	for id, identity := range []stall.Identity{{Kind: stall.Node}, api, calm} {
		n.History.Emit(stall.ID(id), &stall.Start{Instant: stall.Instant{Time: n.now.Mono}, Identity: identity})
	}
	n.History.Emit(0, new(n.now))
	n.History.Emit(1, &stall.Limits{Instant: stall.Instant{Time: n.now.Mono}, Own: stall.Limit{MemoryMax: 1}})
}

// pass saves between a span and its period, which have one time.
func (n *node) pass(d time.Duration, harmed bool) {
	const held = 20 * time.Millisecond
	for n.harmed = harmed; d > 0; d -= time.Second {
		second := stall.Interval{Start: n.now.Mono, End: n.now.Mono.Add(time.Second)}
		n.now = stall.Anchor{Mono: second.End, Wall: n.now.Wall.Add(time.Second)}
		if harmed {
			n.History.Emit(1, &stall.Span{Interval: stall.Interval{Start: second.End.Add(-held), End: second.End}, Held: held})
			n.stalls = append(n.stalls, stall.UnixTime(n.now.Wall))
		}
		if d%(10*time.Second) == time.Second {
			n.Save()
		}
		n.History.Emit(1, &stall.Period{Interval: second})
		n.History.Emit(2, &stall.Period{Interval: second})
	}
}

func (n *node) read(t rapid.TB, withMemory bool, r Range) (subjects []*history.Subject, stalls []stall.Time) {
	past, archive := Past{StateDir: n.StateDir, Final: n.now.Mono}, history.NewArchive()
	if withMemory {
		past.Memory = n.History
	}
	if err := past.Read(archive, stall.Filter{}, r); err != nil {
		t.Fatal(err)
	}
	for _, subject := range archive.Subjects(stall.Filter{Pod: "api"}) {
		subject.Replay(0, stall.SinkFunc(func(_ stall.ID, event stall.Event) {
			if _, isSpan := event.(*stall.Span); isSpan {
				stalls = append(stalls, event.At())
			}
		}))
	}
	return archive.Subjects(stall.Filter{}), stalls
}

func TestEveryHarmfulStallIsReadBackOnceThroughCrashesAndReboots(t *testing.T) {
	rapid.Check(t, func(draws *rapid.T) {
		n, dir := &node{}, t.TempDir()
		n.boot(dir, 1<<20)
		for range rapid.IntRange(1, 4).Draw(draws, "spells") {
			n.pass(time.Duration(rapid.IntRange(1, 70).Draw(draws, "tens of seconds"))*10*time.Second, rapid.Bool().Draw(draws, "harmed"))
			if rapid.IntRange(0, 2).Draw(draws, "crash") == 0 {
				n.now.Wall = n.now.Wall.Add(time.Minute)
				n.boot(dir, 1<<20)
			}
		}
		var r Range
		if rapid.Bool().Draw(draws, "ranged") {
			r.Since = n.now.Wall.Add(-time.Duration(rapid.IntRange(1, 2000).Draw(draws, "since"))*time.Second - time.Second/2)
			r.Until = r.Since.Add(time.Duration(rapid.IntRange(1, 1000).Draw(draws, "length")) * time.Second)
		}
		want := slices.DeleteFunc(n.stalls, func(at stall.Time) bool {
			return r != Range{} && (at < stall.UnixTime(r.Since) || at > stall.UnixTime(r.Until))
		})
		if _, got := n.read(draws, rapid.Bool().Draw(draws, "daemon runs"), r); !slices.Equal(got, want) {
			draws.Fatalf("read %d stalls of %d", len(got), len(want))
		}
	})
}

func TestEpisodesAreJudgedApartAndCalmPodsAreNotSaved(t *testing.T) {
	n := &node{}
	n.boot(t.TempDir(), 64<<10)
	n.pass(10*time.Minute, false)
	n.pass(10*time.Minute, true)
	n.pass(30*time.Minute, false)
	n.History.Emit(1, &stall.OOM{Instant: stall.Instant{Time: n.now.Mono}})
	n.pass(10*time.Second, false)
	subjects, _ := n.read(t, false, Range{})
	if files, _ := list(n.StateDir); len(subjects) != 2 || len(files) < 2 {
		t.Fatalf("%d subjects in %d files", len(subjects), len(files))
	}
	for i, want := range []advice.Verdict{advice.Throttled, advice.OOMKilled} {
		e := advice.Explain(advice.Case{Events: subjects[i].Replay})
		if e.Verdict != want || e.Wall() < 2*time.Minute || e.Wall() > 15*time.Minute || e.Limits.Own.MemoryMax != 1 {
			t.Errorf("%s in %v, under %+v", e.Verdict, e.Wall(), e.Limits)
		}
	}
}

func TestPodThatEndedWhileTheDaemonStoodIsSavedToItsEnd(t *testing.T) {
	n := &node{}
	n.boot(t.TempDir(), 1<<20)
	n.pass(time.Minute, true)
	last := stall.Interval{Start: n.now.Mono, End: n.now.Mono.Add(time.Second)}
	n.History.Emit(1, &stall.Span{Interval: last, Held: time.Second})
	n.History.Emit(1, &stall.End{Instant: stall.Instant{Time: last.End}})
	n.History.Emit(2, &stall.Period{Interval: stall.Interval{Start: last.Start, End: last.End.Add(2 * lead)}})
	n.Save()
	if _, got := n.read(t, false, Range{}); len(got) != len(n.stalls)+1 {
		t.Errorf("%d of %d stalls", len(got), len(n.stalls)+1)
	}
}

func TestOldestFilesGiveWayAtTheCap(t *testing.T) {
	const limit = 64 << 10
	n := &node{}
	n.boot(t.TempDir(), limit)
	notes := filepath.Join(n.StateDir, folderName, "notes.trace")
	n.pass(time.Minute, true)
	if err := os.WriteFile(notes, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for range 120 {
		if n.pass(time.Minute, true); n.Stats().Bytes > limit {
			t.Fatalf("%d bytes", n.Stats().Bytes)
		}
	}
	_, got := n.read(t, false, Range{})
	if _, err := os.Stat(notes); err != nil || len(got) < 1000 || len(got) == len(n.stalls) || !slices.Equal(got, n.stalls[len(n.stalls)-len(got):]) {
		t.Errorf("%d of %d stalls are left; someone else's file: %v", len(got), len(n.stalls), err)
	}
}

func TestFailureIsToldAndMadeUpFor(t *testing.T) {
	n := &node{}
	n.boot(t.TempDir(), 1<<20)
	inTheWay := filepath.Join(n.StateDir, folderName)
	if err := os.WriteFile(inTheWay, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if n.pass(30*time.Second, true); n.Stats().Failures != 1 || !strings.Contains(n.Stats().Trouble, "not a directory") {
		t.Errorf("%+v", n.Stats())
	}
	if err := os.Remove(inTheWay); err != nil {
		t.Fatal(err)
	}
	n.pass(time.Minute, true)
	if _, got := n.read(t, false, Range{}); !slices.Equal(got, n.stalls) {
		t.Errorf("%d of %d stalls", len(got), len(n.stalls))
	}
}
