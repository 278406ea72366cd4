package resize

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/kube"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
	"github.com/throttle-trace/throttle-trace/test/sim"
)

// These script what kubelets and runtimes have done to other resizers.

func TestContainerThatIsNotRunningIsSkipped(t *testing.T) {
	r := newRig(t)
	r.expect(8*time.Second, 0)
	r.app.ID, r.app.Down = "", true
	r.expect(time.Minute, 0)
	r.wantEvents("ResizeSkipped: not running")
}

func TestPodCgroupLeftSmallIsReportedAndEndsRaises(t *testing.T) {
	r := newRig(t)
	r.kubelet = func() {
		own, _ := r.wanted()
		r.setCgroups(own, r.limits.Ancestors)
	}
	r.expect(30*time.Minute, 1)
	r.wantEvents("Raised", "RaiseStuck: the pod's does not", "RaiseSkipped: do not have the limits")
	if standings := r.actuator.Status().Standings; standings[0].PendingSince.IsZero() {
		t.Errorf("%+v", standings)
	}
}

func TestCgroupsChangedFromOutsideEndRaises(t *testing.T) {
	r := newRig(t)
	r.expect(time.Minute, 1)
	r.kubelet = func() {}
	r.setCgroups(stall.Limit{CPU: sim.Bandwidth(130), MemoryMax: 64 * mebibyte}, r.limits.Ancestors)
	r.expect(20*time.Minute, 1)
	r.wantEvents("Raised", "RaiseVerified", "RaiseSkipped: do not have the limits")
}

func TestRoundingBySystemdCausesNoLoop(t *testing.T) {
	r := newRig(t, working(100*time.Millisecond), func(r *rig) { r.app.CPU.Limit = 417 })
	if r.expect(20*time.Minute, 1); r.app.CPU.Limit%10 != 0 {
		t.Error(r.app.CPU)
	}
	r.wantEvents("Raised: from 417m", "RaiseVerified")
}

func TestErrorThatPassesIsWaitedOut(t *testing.T) {
	r := newRig(t)
	r.reports(kube.Error)
	r.expect(90*time.Second, 1)
	r.kubelet = r.applySpec
	r.expect(time.Minute, 1)
	r.wantEvents("Raised", "RaiseVerified")
}

func TestRaiseThatDoesNotLandIsWithdrawnAndTriedLessOften(t *testing.T) {
	// Settled is a kubelet that cleared its condition early, or applied only the request.
	for state, patience := range map[kube.ResizeState]time.Duration{
		kube.Infeasible: 0, kube.Deferred: deferredTime, kube.InProgress: applyTime, kube.Error: applyTime, kube.Settled: applyTime,
	} {
		t.Run(string(state), func(t *testing.T) {
			r := newRig(t, guaranteed, annotated(allowAnnotation, "requests"))
			r.reports(state)
			r.expect(12*time.Second+patience, 1)
			if r.expect(4*time.Second, 2); r.app.CPU != (kube.Amount{Limit: 130, Request: 130}) {
				t.Errorf("the spec has %+v", r.app.CPU)
			}
			r.wantEvents("Raised", "RaiseWithdrawn")
			r.expect(7*time.Minute, 2)
			r.expect(20*time.Minute, 4)
			r.kubelet = r.applySpec
			r.expect(10*time.Minute, 5)
		})
	}
}

func TestWithdrawalIsSentUntilItArrives(t *testing.T) {
	r := newRig(t)
	r.reports(kube.Infeasible)
	r.expect(12*time.Second, 1)
	r.failAt("send", fmt.Errorf("no answer"))
	r.expect(time.Minute, 1)
	r.failAt("", nil)
	r.expect(time.Minute, 2)
}

func TestPodHasOneResizeInFlight(t *testing.T) {
	r := newRig(t, thrashing, working(0))
	r.reports(kube.Settled)
	r.expect(66*time.Second, 1)
	r.thrash, r.work = always(0.0), always(30*time.Millisecond)
	r.expect(time.Minute, 1)
	r.kubelet = r.applySpec
	r.expect(20*time.Second, 2)
}

func TestNoRaiseOverSomeoneElsesPendingResize(t *testing.T) {
	for state, events := range map[kube.ResizeState][]string{kube.InProgress: nil, kube.Deferred: {"RaiseSkipped: stuck at Deferred"}, kube.Error: {"RaiseSkipped: stuck at Error"}} {
		r := newRig(t)
		r.reports(state)
		r.app.Memory.Limit /= 2 // page cache holds up a restore
		r.expect(5*time.Minute, 0)
		r.wantEvents(events...)
	}
}

func TestNoLimitIsAdded(t *testing.T) {
	r := newRig(t, func(r *rig) { r.app.CPU.Limit = 0 })
	r.kubelet = func() {}
	r.setCgroups(stall.Limit{}, stall.Limit{CPU: sim.Bandwidth(130)})
	r.expect(5*time.Minute, 0)
}

func TestRaiseThatDidNotHelpIsTheLast(t *testing.T) {
	elastic := func(r *rig) {
		r.work = func() time.Duration { return r.limits.Own.CPU.Quota * 3 }
		r.app.CPU.Limit = 50
	}
	for name, change := range map[string]func(*rig){"work that grows with the limit": elastic, "a capped heap": thrashing} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, change)
			r.expect(40*time.Minute, 1)
			r.wantEvents("Raised", "RaiseUnhelpful: did not help", "RaiseSkipped: did not help")
		})
	}
}

func TestRaisesResumeAfterAGoodMinute(t *testing.T) {
	r := newRig(t, thrashing)
	r.expect(10*time.Minute, 1)
	r.thrash = always(0.0)
	r.expect(2*time.Minute, 1)
	r.thrash = always(0.3)
	r.expect(70*time.Second, 2)
}

func TestWithoutPSIStallStandsInAndIsNotTakenForZero(t *testing.T) {
	r := newRig(t, stepping)
	if got := r.pass(11 * time.Minute); !slices.Equal(got, []int64{170, 220}) {
		t.Error(got)
	}
}

func TestRefusalIsReportedAndTriedLessOften(t *testing.T) {
	for _, step := range []string{"rehearse", "send"} {
		r := newRig(t)
		r.failAt(step, fmt.Errorf("%w: exceeded quota", kube.ErrRefused))
		r.expect(35*time.Minute, 0)
		r.wantEvents(slices.Repeat([]string{"RaiseFailed: exceeded quota"}, 3)...)
	}
}

func TestPodReplacedUnderTheSameNameIsAnotherPod(t *testing.T) {
	r := newRig(t)
	r.expect(10*time.Second, 0)
	r.watched, r.pod.UID = r.snapshot(), "new"
	r.expect(time.Minute, 0)
	if r.wantEvents(); r.actuator.Status().Outcomes[outcomeConflict] == 0 {
		t.Error("no patch was tried")
	}
}
