package resize

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/pkg/kube"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// rig is one throttled pod on a scripted API and clock, for crashes and spans of time that
// the real cluster in test/ cannot give.
type rig struct {
	*testing.T
	actuator *Actuator
	dir      string
	now      stall.Anchor
	pod      kube.Pod
	history  *history.History
	optedOut bool
	// patchErr fails each patch after it has been counted.
	patchErr error
	patches  []int64
	reasons  []string
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t, dir: t.TempDir(), now: stall.Anchor{Mono: stall.Time(time.Hour), Wall: noon}, pod: *throttled(130).Pod, history: history.New(history.DefaultBytes)}
	r.history.Emit(1, &stall.Start{Instant: stall.Instant{Time: r.now.Mono}, Identity: stall.Identity{PodUID: "uid", ContainerID: "id"}})
	r.setLimit(130)
	if err := r.restart(); err != nil {
		t.Fatal(err)
	}
	return r
}

func (r *rig) restart() error {
	if r.actuator != nil {
		_ = r.actuator.Journal.Close()
	}
	journal, err := OpenJournal(r.dir, r.now.Wall)
	r.actuator = &Actuator{Policy: policy, Cluster: r, History: r.history, Journal: journal, Log: slog.New(slog.DiscardHandler), Resized: func(stall.ID, stall.Resize) {}}
	return err
}

func (r *rig) setLimit(millicores int64) {
	r.pod.Containers = slices.Clone(r.pod.Containers)
	r.pod.Containers[0].CPULimitMillicores = millicores
	r.history.Emit(1, &stall.Limits{Instant: stall.Instant{Time: r.now.Mono}, Own: stall.Limit{CPU: bandwidth(millicores)}})
}

func (r *rig) Pods() ([]kube.Pod, bool) {
	if r.optedOut {
		return nil, true
	}
	return []kube.Pod{r.pod}, true
}

func (r *rig) SetCPULimit(_ context.Context, _ *kube.Pod, _ *kube.Container, millicores int64) error {
	if r.patches = append(r.patches, millicores); r.patchErr == nil {
		r.setLimit(millicores)
	}
	return r.patchErr
}

func (r *rig) Notify(_ context.Context, _ *kube.Pod, notice kube.Notice) error {
	r.reasons = append(r.reasons, strings.TrimPrefix(notice.Reason, "CPULimit"))
	return nil
}

// pass lets the pod stall for a fifth of d, and then checks all patches so far.
func (r *rig) pass(d time.Duration, want ...int64) {
	r.Helper()
	const step = 10 * time.Second
	for range d / step {
		r.now = stall.Anchor{Mono: r.now.Mono.Add(step), Wall: r.now.Wall.Add(step)}
		r.history.Emit(1, &stall.Span{Interval: stall.Interval{Start: r.now.Mono.Add(-step / 5), End: r.now.Mono}, Held: step / 5})
		r.actuator.judge(r.Context(), r.now)
	}
	if !slices.Equal(r.patches, want) {
		r.Fatalf("patches: %v, want %v", r.patches, want)
	}
}

func (r *rig) wantEvents(reasons ...string) {
	if r.Helper(); !slices.Equal(r.reasons, reasons) {
		r.Errorf("Events: %v, want %v", r.reasons, reasons)
	}
}

func TestCooldownAndOriginalSurviveARestart(t *testing.T) {
	r := newRig(t)
	r.pass(time.Minute, 170)
	if err := r.restart(); err != nil {
		t.Fatal(err)
	}
	r.pass(9*time.Minute, 170)
	r.pass(time.Minute, 170, 220)
	if r.wantEvents("Raised", "Raised"); r.actuator.Journal.Last("uid", "app").OriginalMillicores != 130 {
		t.Errorf("%+v", r.actuator.Journal.Entries)
	}
}

func TestPatchOfUnknownFateWaitsOutTheCooldown(t *testing.T) {
	r := newRig(t)
	r.patchErr = context.DeadlineExceeded
	r.pass(time.Minute, 170)
	r.setLimit(170) // it had arrived after all
	if r.patchErr = r.restart(); r.patchErr != nil {
		t.Fatal(r.patchErr)
	}
	r.pass(9*time.Minute, 170)
	r.pass(time.Minute, 170, 220)
	r.wantEvents("RaiseFailed", "Raised")
}

func TestNothingIsPatchedThatTheJournalCannotHold(t *testing.T) {
	r := newRig(t)
	if err := os.RemoveAll(r.dir); err != nil {
		t.Fatal(err)
	}
	r.pass(5 * time.Minute)
	r.wantEvents("RaiseFailed")
}

func TestLimitThatSomeoneElseSetStaysUntilANewOptIn(t *testing.T) {
	r := newRig(t)
	r.pass(time.Minute, 170)
	r.setLimit(130)
	r.pass(30*time.Minute, 170)
	r.optedOut = true
	r.pass(time.Minute, 170)
	r.optedOut = false
	r.pass(time.Minute, 170, 170)
	r.wantEvents("Raised", "RaiseSkipped", "Raised")
}

func TestRecommendPatchesNothing(t *testing.T) {
	r := newRig(t)
	r.actuator.Recommend = true
	r.pass(5 * time.Minute)
	r.wantEvents("RaiseRecommended")
}

func TestDamagedJournalIsKeptAndCostsOneCooldown(t *testing.T) {
	r := newRig(t)
	if err := os.WriteFile(filepath.Join(r.dir, journalName), []byte(`{"version": 1, "entr`), 0o600); err != nil {
		t.Fatal(err)
	}
	err := r.restart()
	if aside, _ := filepath.Glob(r.dir + "/*.damaged-*"); !errors.Is(err, ErrDamagedJournal) || len(aside) != 1 {
		t.Fatalf("%v; kept %v", err, aside)
	}
	if err := r.restart(); err != nil {
		t.Fatal(err)
	}
	r.pass(9 * time.Minute)
	r.pass(time.Minute, 170)
}

func TestJournalOfVersion1Opens(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS("testdata/version1")); err != nil {
		t.Fatal(err)
	}
	journal, err := OpenJournal(dir, noon)
	if err != nil {
		t.Fatal(err)
	}
	want := Entry{PodUID: "uid", Namespace: "shop", Pod: "api", Container: "app", Time: noon, OriginalMillicores: 130, FromMillicores: 170, ToMillicores: 220, Accepted: true}
	if got := journal.Last("uid", "app"); got != want {
		t.Errorf("%+v", got)
	}
	if _, err := OpenJournal(dir, noon); err == nil || !strings.Contains(err.Error(), "another daemon") {
		t.Errorf("opening it twice: %v", err)
	}
	if err := errors.Join(journal.Close(), os.WriteFile(journal.path(), []byte(`{"version": 2, "entries": 5}`), 0o600)); err != nil {
		t.Fatal(err)
	}
	if _, err := OpenJournal(dir, noon); err == nil || !strings.Contains(err.Error(), "newer") {
		t.Errorf("a later version: %v", err)
	}
}
