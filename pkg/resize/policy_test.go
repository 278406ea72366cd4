package resize

import (
	"context"
	"os"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/throttle-trace/throttle-trace/pkg/kube"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
	"github.com/throttle-trace/throttle-trace/test/sim"
)

func TestEveryDecisionKeepsTheRules(t *testing.T) {
	raises := 0
	rapid.Check(t, func(t *rapid.T) {
		rarely := func(label string) bool { return rapid.IntRange(0, 7).Draw(t, label) == 5 }
		resource := rapid.SampledFrom([]kube.Resource{kube.CPU, kube.Memory}).Draw(t, "resource")
		limit := rapid.Int64Range(grain(resource), 100*grain(resource)).Draw(t, "limit")
		mostlyAbove := func(label string) int64 {
			if rarely(label + " is near") {
				return rapid.Int64Range(grain(resource), limit+grain(resource)).Draw(t, label)
			}
			return limit + rapid.Int64Range(grain(resource), 800*grain(resource)).Draw(t, label)
		}
		flag, annotation, wanted := mostlyAbove("flag"), mostlyAbove("annotation"), mostlyAbove("wanted")
		pod := &kube.Pod{Annotations: map[string]string{ceilingAnnotation + string(resource): resource.Format(annotation)}, Containers: []kube.Container{{Name: "app"}}}
		amount := pod.Containers[0].Of(resource)
		*amount = kube.Amount{Limit: limit, Request: rapid.Int64Range(0, limit).Draw(t, "request")}
		if rapid.Bool().Draw(t, "guaranteed") {
			pod.QoS, amount.Request = "Guaranteed", limit
		}
		if !rarely("requests stay") {
			pod.Annotations[allowAnnotation] = "requests"
		}
		p := Policy{MaxMillicores: flag, MaxBytes: flag, OwnerKinds: DefaultOwnerKinds()}
		c := &Case{
			Now: noon, Pod: pod, Container: &pod.Containers[0], settings: p.settingsOf(pod),
			Node: Headroom{Known: true, Idle: 1 - rapid.Float64Range(0, 1).Draw(t, "busy"), Total: 4096 * mebibyte, Pressed: rarely("pressed")},
		}
		c.Node.Available, c.Node.Granted = c.Node.Total-rapid.Int64Range(0, c.Node.Total).Draw(t, "used"), rapid.Int64Range(0, c.Node.Total/4).Draw(t, "granted")
		if c.kernel.Own = (stall.Limit{MemoryMax: limit}); resource == kube.CPU {
			c.kernel.Own = stall.Limit{CPU: sim.Bandwidth(limit)}
		}
		if rarely("raised before") {
			c.Entries = []Entry{{
				Change: kube.Change{Target: kube.Target{Container: "app", Resource: resource}},
				State:  rapid.SampledFrom([]State{Intended, Accepted, Applied, Done, Unhelpful, Withdrawing, Overridden}).Draw(t, "state"),
				Time:   noon.Add(-time.Duration(rapid.IntRange(0, 900).Draw(t, "ago")) * time.Second),
			}}
		}
		n := &need{resource: resource, saturated: rarely("saturated"), contended: rarely("contended"), size: func(kube.Change) int64 { return wanted }}
		d := p.decide(c, n)
		if !d.raises() {
			return
		}
		raises++
		for rule, kept := range map[string]bool{
			"it only raises":           d.To.Limit > limit,
			"both ceilings hold":       d.To.Limit <= min(flag, annotation),
			"it reaches the kernel":    d.To.Limit%grain(resource) == 0,
			"the QoS class stays":      (d.To.Request == d.To.Limit) == pod.Guaranteed(),
			"requests need the opt-in": !d.MovesRequest() || pod.Annotations[allowAnnotation] != "",
			"a raise is a cure":        !n.saturated && !n.contended && d.Obstacle == Obstacle{},
			"the last one is settled":  len(c.Entries) == 0 || (c.Entries[0].State == Done && noon.Sub(c.Entries[0].Time) >= 30*time.Second),
			"there is idle CPU":        resource != kube.CPU || c.Node.Idle >= 0.1,
			"a fifth of memory stays":  resource != kube.Memory || (!c.Node.Pressed && 5*(c.Node.Available-c.Node.Granted-d.To.Limit+limit) >= c.Node.Total),
		} {
			if !kept {
				t.Fatalf("%+v breaks the rule that %s", d, rule)
			}
		}
	})
	if raises < 10 {
		t.Errorf("only %d cases were raises", raises)
	}
}

// Whatever befalls the daemon, the API and the kubelet, the patches that arrive keep the rules.
func TestPatchesKeepTheRulesThroughAnyFaults(t *testing.T) {
	raises := 0
	rapid.Check(t, func(draws *rapid.T) {
		const ceiling = 900
		r := newRig(t, working(90*time.Millisecond), func(r *rig) { r.policy.MaxMillicores = ceiling })
		var (
			last     kube.Change
			lastTime time.Duration
			inKernel int64
		)
		faults := map[string]func(){
			"kill": func() {
				r.failAt(rapid.SampledFrom([]string{"rehearse", "send", "answer"}).Draw(draws, "at"), errKilled)
			},
			"no answer": func() {
				r.failAt(rapid.SampledFrom([]string{"rehearse", "send", "answer"}).Draw(draws, "at"), context.DeadlineExceeded)
			},
			"lose journal": func() { _, _ = os.Remove(r.actuator.Journal.path()), r.restart() },
			"lag":          func() { r.watched = r.snapshot() },
			"hold": func() {
				r.reports(rapid.SampledFrom([]kube.ResizeState{kube.Settled, kube.Deferred, kube.Infeasible}).Draw(draws, "state"))
			},
			"mend": func() { r.failAt("", nil); r.watched, r.kubelet = nil, r.applySpec },
		}
		for _, fault := range rapid.SliceOfN(rapid.SampledFrom([]string{"kill", "no answer", "lose journal", "lag", "hold", "mend"}), 3, 6).Draw(draws, "faults") {
			faults[fault]()
			for range rapid.IntRange(1, 40).Draw(draws, "rounds") {
				before := len(r.patches)
				r.pass(Interval)
				inKernel = r.limits.Own.CPU.Millicores()
				for _, patch := range r.patches[before:] {
					if patch.To.Limit < patch.From.Limit {
						if patch != last.Reversed() || inKernel != last.From.Limit {
							draws.Fatalf("lowered %v after %v, with %dm in the kernel", patch, last, inKernel)
						}
						continue
					}
					if raises++; patch.To.Limit > ceiling || patch.From.Limit != inKernel || (lastTime != 0 && r.elapsed-lastTime < shortWait) {
						draws.Fatalf("raised %v at %v, after %v at %v, with %dm in the kernel", patch, r.elapsed, last, lastTime, inKernel)
					}
					last, lastTime = patch, r.elapsed
				}
			}
		}
		_ = r.actuator.Journal.Close()
	})
	if raises < 20 {
		t.Errorf("only %d raises were made", raises)
	}
}
