package resize

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/kube"
)

func TestKillAtAnyStepCausesNoSecondRaise(t *testing.T) {
	for _, step := range []string{"rehearse", "send", "answer"} {
		t.Run(step, func(t *testing.T) {
			r := newRig(t, stepping)
			r.failAt(step, errKilled)
			patches := 1
			if step == "send" {
				patches = 0 // it cannot know that nothing was sent
			}
			r.expect(9*time.Minute, patches)
			r.expect(2*time.Minute, patches+1)
			if originals, err := Originals(r.dir, r.pod.UID); err != nil || originals[0].Amount.Limit != 130 {
				t.Error(originals, err)
			}
		})
	}
}

func TestPatchWithNoAnswerIsNotRepeatedWhileTheWatchLags(t *testing.T) {
	r := newRig(t)
	r.watched = r.snapshot()
	r.reports(kube.Settled)
	r.failAt("answer", context.DeadlineExceeded)
	r.expect(5*time.Minute, 1)
	r.watched, r.kubelet = nil, r.applySpec
	r.expect(time.Minute, 1)
	r.wantEvents("RaiseFailed", "Raised: had arrived", "RaiseVerified")
}

func TestRaiseFollowsSoonAfterTheAPIIsBack(t *testing.T) {
	r := newRig(t)
	r.failAt("rehearse", context.DeadlineExceeded)
	r.expect(time.Minute, 0)
	r.failAt("", nil)
	r.expect(12*time.Second, 1)
}

func TestNothingIsPatchedThatTheJournalCannotHold(t *testing.T) {
	r := newRig(t)
	if err := os.RemoveAll(r.dir); err != nil {
		t.Fatal(err)
	}
	r.expect(5*time.Minute, 0)
	r.wantEvents("RaiseFailed: write the resize journal")
}

func TestLostJournalIsMadeUpForByTheAPIServersRecord(t *testing.T) {
	r := newRig(t, working(100*time.Millisecond))
	r.expect(20*time.Second, 1)
	if err := errors.Join(os.Remove(r.actuator.Journal.path()), r.restart()); err != nil {
		t.Fatal(err)
	}
	r.expect(9*time.Minute, 1)
	r.expect(time.Minute, 2)
	if originals, err := Originals(r.dir, r.pod.UID); err != nil || !originals[0].Forgotten {
		t.Error(originals, err)
	}
}

func TestDamagedJournalIsKeptAndCostsOneLongWait(t *testing.T) {
	for _, damage := range []string{`{"version": 2, "entr`, "", "\x00\x00", `{"version": 2, "entries": [{"state": "done"}]}`} {
		r := newRig(t)
		if err := os.WriteFile(r.actuator.Journal.path(), []byte(damage), 0o600); err != nil {
			t.Fatal(err)
		}
		err := r.restart()
		if aside, _ := filepath.Glob(r.dir + "/*.damaged-*"); !errors.Is(err, ErrDamagedJournal) || len(aside) != 1 {
			t.Fatalf("%v; kept %v", err, aside)
		}
		if err := r.restart(); err != nil {
			t.Fatal(err)
		}
		r.expect(9*time.Minute, 0)
		r.expect(time.Minute, 1)
	}
}

func TestJournalsOfReleasedVersionsOpen(t *testing.T) {
	first := Entry{
		PodUID: "uid", Namespace: "shop", Pod: "api", Time: noon, State: Done, Harmed: "app", Original: kube.Amount{Limit: 130}, Raises: []time.Time{noon},
		Change: kube.Change{Target: cpu, From: kube.Amount{Limit: 170}, To: kube.Amount{Limit: 220}},
	}
	second := first
	second.State, second.Generation, second.Before, second.Predicted, second.Setbacks = Withdrawn, 3, 0.25, new(0.5), 1
	second.Forgotten, second.Released, second.Original.Request = true, true, 50
	for version, want := range map[string]Entry{"version1": first, "version2": second} {
		dir := t.TempDir()
		if err := os.CopyFS(dir, os.DirFS("testdata/"+version)); err != nil {
			t.Fatal(err)
		}
		journal, err := OpenJournal(dir, noon)
		if err != nil || !reflect.DeepEqual(journal.Entries, []Entry{want}) {
			t.Fatalf("%s: %v\n%+v", version, err, journal)
		}
		if err := errors.Join(journal.put(want), journal.Close()); err != nil {
			t.Fatal(err)
		}
		if again, err := readJournal(journal.path()); err != nil || !reflect.DeepEqual(again.Entries, []Entry{want}) {
			t.Errorf("%s, written again: %v\n%+v", version, err, again)
		}
	}
}

func TestJournalIsForOneDaemonOfAKnownVersion(t *testing.T) {
	r := newRig(t)
	if _, err := OpenJournal(r.dir, noon); err == nil || !strings.Contains(err.Error(), "another daemon") {
		t.Errorf("opening it twice: %v", err)
	}
	if err := os.WriteFile(r.actuator.Journal.path(), []byte(`{"version": 3, "entries": 5}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := r.restart(); err == nil || !strings.Contains(err.Error(), "newer") {
		t.Errorf("a later version: %v", err)
	}
}
