package resize

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/advice"
	"github.com/throttle-trace/throttle-trace/pkg/kube"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

func TestOneRaiseFollowsALoadWithinSecondsAndIsMeasured(t *testing.T) {
	r := newRig(t, working(0))
	r.expect(2*time.Minute, 0)
	r.work = always(30 * time.Millisecond)
	r.expect(10*time.Second, 0)
	r.expect(4*time.Second, 1)
	r.expect(time.Hour, 1)
	if limit := r.app.CPU; limit.Limit < 280 || limit.Limit > 400 || limit.Request != 50 {
		t.Errorf("%+v", limit)
	}
	r.wantEvents("CPULimitRaised: from 130m to", "CPULimitRaiseVerified: before, 0.0% was predicted, and 0.0% was measured")
	if got := r.actuator.Status().Outcomes; got[outcomeAccepted] != 1 || got[outcomeApplied] != 1 || got[outcomeHelped] != 1 {
		t.Error(got)
	}
}

func TestWhatIsRaised(t *testing.T) {
	podLevel := func(r *rig) { r.pod.Own.CPU, r.app.CPU = r.app.CPU, kube.Amount{} }
	for name, want := range map[string]struct {
		changes []func(*rig)
		patch   string
	}{
		"step":                 {[]func(*rig){stepping}, "of container app from 130m to 170m"},
		"saturated, allowed":   {[]func(*rig){working(time.Second), annotated(allowAnnotation, "Requests, saturated")}, "from 130m to 170m"},
		"to its own ceiling":   {[]func(*rig){annotated("throttle-trace/max-cpu", "155m")}, "from 130m to 150m"},
		"at most fourfold":     {[]func(*rig){working(100 * time.Millisecond)}, "from 130m to 520m"},
		"Guaranteed, allowed":  {[]func(*rig){guaranteed, annotated(allowAnnotation, "requests")}, "with its request"},
		"a sidecar":            {[]func(*rig){func(r *rig) { r.app.Sidecar = true }}, "of container app"},
		"a Deployment's pod":   {[]func(*rig){func(r *rig) { r.policy.OwnerKinds, r.pod.Controller.Kind = []string{"deployment"}, "ReplicaSet.apps" }}, "app"},
		"a limit under an HPA": {[]func(*rig){func(r *rig) { r.scaler = &kube.Autoscaler{} }}, "app"},
		"the pod's own limit":  {[]func(*rig){podLevel}, "the pod's own CPU limit from 130m"},
		"within the pod's":     {[]func(*rig){func(r *rig) { r.pod.Own.CPU.Limit = 200 }}, "of container app from 130m to 200m"},
		"memory":               {[]func(*rig){thrashing}, "memory limit of container app from 64Mi to 80Mi"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, want.changes...)
			if r.pass(70 * time.Second); len(r.patches) == 0 || !strings.Contains(r.patches[0].String(), want.patch) {
				t.Errorf("%v; Events: %+v", r.patches, r.notices)
			}
		})
	}
}

func TestWhatIsLeftAlone(t *testing.T) {
	both := func(changes ...func(*rig)) func(*rig) {
		return func(r *rig) {
			for _, change := range changes {
				change(r)
			}
		}
	}
	movable := both(guaranteed, annotated(allowAnnotation, "requests"))
	sampled := func(m stall.Measure, value int64) func(*rig) {
		return func(r *rig) { r.sample = func(s *stall.Sample) { s.Set(m, value) } }
	}
	gaps := func(id stall.ID) func(*rig) {
		return func(r *rig) {
			r.sample = func(s *stall.Sample) {
				if r.elapsed%(8*time.Second) == 0 {
					r.history.Emit(id, &stall.Gap{Interval: stall.Interval{Start: s.Start, End: s.End}})
				}
			}
		}
	}
	for name, want := range map[string]struct {
		change func(*rig)
		// reason is a part of every Event. With none, there must be no Event.
		reason string
	}{
		"harmless":           {working(12 * time.Millisecond), ""},
		"within its budget":  {annotated(stall.BudgetAnnotation, "40%"), ""},
		"no label":           {func(r *rig) { r.pod.Labels = nil }, ""},
		"ignored":            {func(r *rig) { r.pod.Labels[stall.IgnoreLabel] = "true" }, ""},
		"unlisted namespace": {func(r *rig) { r.pod.Namespace = "bank" }, ""},
		"being deleted":      {func(r *rig) { r.pod.Ending = true }, ""},
		"not ready":          {func(r *rig) { r.app.Ready = false }, ""},
		"start-up alone": {func(r *rig) {
			r.app.Started, r.work = noon, func() time.Duration { return 30 * time.Millisecond * (1 - min(1, r.elapsed/advice.StartUp)) }
		}, ""},
		"gaps in its data":    {gaps(1), ""},
		"gaps in the node's":  {gaps(0), ""},
		"step, low pressure":  {both(stepping, sampled(stall.CPUSomeAvg60, 1000)), ""},
		"a one-pass reader":   {both(thrashing, sampled(stall.Refaults, 0)), ""},
		"thrash that lets up": {both(thrashing, func(r *rig) { r.thrash = func() float64 { return float64(r.elapsed / (40 * time.Second) % 2) } }), ""},

		"a spinner":         {working(time.Second), "demand is unknown"},
		"contended":         {sampled(stall.CPUSome, 1_500_000), "waits more for a CPU"},
		"a busy node":       {func(r *rig) { r.node.Idle = 0.05 }, "no idle CPU"},
		"Guaranteed":        {guaranteed, "Guaranteed"},
		"under an HPA":      {both(movable, func(r *rig) { r.scaler = &kube.Autoscaler{} }), "an HPA scales it"},
		"HPAs unreadable":   {both(movable, func(r *rig) { r.failAt("hpa", errors.New("forbidden")) }), "could not be read"},
		"system-critical":   {both(movable, func(r *rig) { r.pod.Priority = 2e9 }), "evict its neighbours"},
		"RestartContainer":  {func(r *rig) { r.app.RestartsOn = []kube.Resource{kube.CPU} }, "RestartContainer"},
		"static":            {func(r *rig) { r.pod.Static = true }, "static"},
		"sandboxed":         {func(r *rig) { r.pod.Sandboxed = true }, "sandbox"},
		"BestEffort":        {both(working(0), func(r *rig) { r.pod.QoS, r.app.Resources = "BestEffort", kube.Resources{} }), "BestEffort"},
		"VPA":               {func(r *rig) { r.pod.Sizer = "VPA" }, "managed by VPA"},
		"another owner":     {func(r *rig) { r.pod.Controller.Kind = "StatefulSet.apps.example.org" }, "--resize-owner-kinds"},
		"an init container": {func(r *rig) { r.app.Init = true }, "ordinary init container"},
		"untraced":          {func(r *rig) { r.app.ID = "another" }, "cgroup was not found"},
		"exclusive CPUs": {both(working(0), func(r *rig) {
			r.app.CPU.Limit = 1000
			movable(r)
			r.kubelet, r.sample = func() {}, func(*stall.Sample) { r.setCgroups(stall.Limit{}, stall.Limit{}) }
		}), "exclusive CPUs"},
		"no room in the pod": {func(r *rig) { r.pod.Own.CPU.Limit = 130 }, "no room"},
		"at the ceiling":     {annotated("throttle-trace/max-cpu", "130m"), "ceiling of 130m"},
		"mistyped ceiling":   {annotated("throttle-trace/max-memory", "150m"), "max-memory"},
		"mistyped budget":    {annotated(stall.BudgetAnnotation, "5"), stall.BudgetAnnotation},
		"no --max-memory":    {both(thrashing, func(r *rig) { r.policy.MaxBytes = 0 }, annotated("throttle-trace/max-memory", "1Gi")), "--max-memory"},
		"a full node":        {both(thrashing, func(r *rig) { r.node.Available = 830 * mebibyte }), "less than a fifth"},
		"a pressed node": {both(thrashing, func(r *rig) {
			r.sample = func(s *stall.Sample) {
				r.history.Emit(1, &stall.Span{Interval: s.Interval, Cause: stall.NodeMemory, Held: Interval / 20})
			}
		}), "short of memory"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, want.change)
			r.expect(3*time.Minute, 0)
			other := func(notice kube.Notice) bool { return !strings.Contains(notice.Message, want.reason) }
			if (len(r.notices) == 0) != (want.reason == "") || len(r.notices) > 2 || slices.ContainsFunc(r.notices, other) {
				t.Errorf("Events: %+v", r.notices)
			}
		})
	}
}

func TestLongBacklogsAtMostDoubleTheLimit(t *testing.T) {
	r := newRig(t, func(r *rig) {
		r.work = func() time.Duration { return 200 * time.Millisecond * (1 - min(1, r.elapsed%(6*time.Second))) }
	})
	if got := r.pass(40 * time.Second); !slices.Equal(got, []int64{260}) {
		t.Error(got)
	}
}

func TestThirdRaiseInAnHourIsFollowedByTheLongWait(t *testing.T) {
	r := newRig(t, func(r *rig) { r.app.CPU.Limit = 50 })
	var times []time.Duration
	for r.elapsed < 20*time.Minute && len(times) < 4 {
		// It outgrows each limit, once that has been found to help.
		if r.work = always(time.Duration(r.app.CPU.Limit) * 210 * time.Microsecond); r.now().Wall.Sub(r.pod.ResizedByDaemon) < 36*time.Second {
			r.work = always(time.Duration(0))
		}
		if len(r.pass(Interval)) > len(times) {
			times = append(times, r.elapsed)
		}
	}
	if len(times) != 4 || times[2] > 3*time.Minute || times[3]-times[2] != longWait {
		t.Error(times, r.patches)
	}
}

func TestRaisesOfANodeAreLimitedAndTheWorstOffGoFirst(t *testing.T) {
	r := newRig(t, func(r *rig) { r.policy.PerMinute = 1 })
	r.addPod("worse", working(60*time.Millisecond))
	if r.expect(20*time.Second, 1); r.app.CPU.Limit == 130 {
		t.Error("the pod that stalls less went first")
	}
	if err := r.restart(); err != nil {
		t.Fatal(err)
	}
	r.expect(40*time.Second, 1)
	r.expect(20*time.Second, 2)
}

func TestRecommendPatchesNothing(t *testing.T) {
	r := newRig(t)
	r.actuator.Recommend = true
	r.failAt("rehearse", errKilled)
	r.expect(5*time.Minute, 0)
	r.wantEvents("RaiseRecommended: Would raise the CPU limit of container app from 130m")
}

func TestLeakStopsAtTheCeiling(t *testing.T) {
	r := newRig(t, thrashing, annotated("throttle-trace/max-memory", "110Mi"))
	r.thrash = func() float64 {
		if r.now().Wall.Sub(r.pod.ResizedByDaemon) < 3*time.Minute {
			return 0
		}
		return 0.3
	}
	r.expect(time.Minute, 0)
	r.expect(10*time.Minute, 1)
	if got := r.pass(50 * time.Minute); !slices.Equal(got, []int64{80 * mebibyte, 100 * mebibyte, 110 * mebibyte}) {
		t.Error(got)
	}
	if standings := r.actuator.Status().Standings; len(standings) != 1 || standings[0].Obstacle != "ceiling" || standings[0].LastRaise.IsZero() {
		t.Errorf("%+v", standings)
	}
}

func TestEarlierRaisesOfMemoryCountAsUsed(t *testing.T) {
	r := newRig(t, thrashing, func(r *rig) { r.node.Available = (820 + 16 + 8) * mebibyte })
	r.addPod("second", thrashing)
	r.expect(70*time.Second, 1)
	r.wantEvents("MemoryLimitRaised", "MemoryLimitRaiseSkipped: earlier raises")
}

func TestLimitThatSomeoneElseSetStaysUntilANewOptIn(t *testing.T) {
	for _, raisedBefore := range []int{0, 1} {
		t.Run(fmt.Sprint(raisedBefore), func(t *testing.T) {
			r := newRig(t)
			r.expect(4*time.Second+time.Duration(raisedBefore)*time.Minute, raisedBefore)
			r.setSpec(cpu, kube.Amount{Limit: 120, Request: 50})
			r.expect(time.Minute, raisedBefore)
			if err := r.restart(); err != nil {
				t.Fatal(err)
			}
			if r.expect(20*time.Minute, raisedBefore); !strings.Contains(r.notices[len(r.notices)-1].Message, "someone else") {
				t.Error(r.notices)
			}
			r.optedOut = true
			r.expect(time.Minute, raisedBefore)
			r.optedOut = false
			r.expect(10*time.Second, raisedBefore+1)
			if originals, err := Originals(r.dir, r.pod.UID); err != nil || len(originals) != 1 || originals[0].Amount.Limit != int64(120+10*raisedBefore) {
				t.Error(originals, err)
			}
		})
	}
}
