package resize

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/throttle-trace/throttle-trace/pkg/advice"
	"github.com/throttle-trace/throttle-trace/pkg/kube"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

var (
	noon   = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	policy = Policy{Namespaces: []string{"shop"}, MaxMillicores: DefaultMaxMillicores, Cooldown: DefaultCooldown}
)

func bandwidth(millicores int64) stall.Bandwidth {
	return stall.Bandwidth{Quota: time.Duration(millicores) * 100 * time.Microsecond, Period: 100 * time.Millisecond}
}

// throttled is a case that calls for a raise: 30% stall at a third of the limit.
func throttled(millicores int64) Case {
	recent := &advice.Summary{Range: stall.Interval{End: stall.Time(advice.Window)}, Long: 18 * time.Second, Charged: time.Duration(millicores) * 20 * time.Millisecond}
	recent.Held[stall.OwnLimit], recent.Limits.Own.CPU = recent.Long, bandwidth(millicores)
	recent.Set(stall.CPUSomeAvg60, 3000)
	pod := &kube.Pod{
		Namespace: "shop", Name: "api", UID: "uid", Labels: map[string]string{optInLabel: optInValue}, Annotations: map[string]string{},
		Containers: []kube.Container{{Name: "app", ID: "id", Ready: true, Started: noon.Add(-time.Hour), CPULimitMillicores: millicores}},
	}
	return Case{Now: noon, Pod: pod, Container: &pod.Containers[0], Recent: recent}
}

func TestDecide(t *testing.T) {
	raisedAgo := func(ago time.Duration, to int64, accepted bool) func(*Case) {
		return func(c *Case) {
			c.LastRaise = Entry{Time: noon.Add(-ago), FromMillicores: 130, ToMillicores: to, Accepted: accepted}
		}
	}
	annotated := func(key, value string) func(*Case) { return func(c *Case) { c.Pod.Annotations[key] = value } }
	saturated := func(c *Case) { c.Recent.Charged *= 3 }
	for name, want := range map[string]struct {
		change     func(*Case)
		millicores int64
		skipped    string
	}{
		"throttled":          {func(*Case) {}, 170, ""},
		"by the pod's limit": {func(c *Case) { c.Recent.Held = [stall.Causes]time.Duration{stall.AncestorLimit: c.Recent.Long} }, 170, ""},
		"no PSI":             {func(c *Case) { c.Recent.Known = 0 }, 170, ""},
		"own ceiling":        {annotated(maxCPUAnnotation, "155m"), 150, ""},
		"saturated, allowed": {func(c *Case) { saturated(c); annotated(allowAnnotation, "requests, saturated")(c) }, 170, ""},
		"cooled down":        {raisedAgo(DefaultCooldown, 130, true), 170, ""},
		"last patch failed":  {raisedAgo(time.Hour, 170, false), 170, ""},

		"no label":           {func(c *Case) { c.Pod.Labels = nil }, 0, ""},
		"ignored":            {func(c *Case) { c.Pod.Labels[ignoreLabel] = "true" }, 0, ""},
		"unlisted namespace": {func(c *Case) { c.Pod.Namespace = "bank" }, 0, ""},
		"starting":           {func(c *Case) { c.Container.Started = noon.Add(-59 * time.Second) }, 0, ""},
		"not ready":          {func(c *Case) { c.Container.Ready = false }, 0, ""},
		"no limit":           {func(c *Case) { c.Container.CPULimitMillicores = 0 }, 0, ""},
		"being resized":      {func(c *Case) { c.Pod.Resizing = true }, 0, ""},
		"kernel is behind":   {func(c *Case) { c.Container.CPULimitMillicores = 170 }, 0, ""},
		"little evidence":    {func(c *Case) { c.Recent.Range.End = stall.Time(9 * time.Second) }, 0, ""},
		"low pressure":       {func(c *Case) { c.Recent.Set(stall.CPUSomeAvg60, 1000) }, 0, ""},
		"contended":          {func(c *Case) { c.Recent.Set(stall.CPUSomeAvg60, 7000) }, 0, ""},
		"by a nested limit":  {func(c *Case) { c.Recent.Held = [stall.Causes]time.Duration{stall.NestedLimit: c.Recent.Long} }, 0, ""},
		"within its budget":  {annotated(advice.BudgetAnnotation, "40%"), 0, ""},
		"cooling down":       {raisedAgo(DefaultCooldown-time.Second, 130, true), 0, ""},

		"saturated":        {saturated, 0, "demand is unknown"},
		"Guaranteed":       {func(c *Case) { c.Pod.QoS = "Guaranteed" }, 0, "Guaranteed"},
		"RestartContainer": {func(c *Case) { c.Container.RestartsOnCPUResize = true }, 0, "RestartContainer"},
		"static":           {func(c *Case) { c.Pod.Static = true }, 0, "static"},
		"pod resources":    {func(c *Case) { c.Pod.PodLevelResources = true }, 0, "pod-level"},
		"at the ceiling":   {annotated(maxCPUAnnotation, "130m"), 0, "ceiling"},
		"mistyped ceiling": {annotated(maxCPUAnnotation, "150M"), 0, maxCPUAnnotation},
		"mistyped budget":  {annotated(advice.BudgetAnnotation, "5"), 0, advice.BudgetAnnotation},
		"put back by hand": {raisedAgo(time.Hour, 170, true), 0, "someone else"},
	} {
		c := throttled(130)
		want.change(&c)
		if got := policy.Decide(c); got.Millicores != want.millicores || got.Skipped != (want.skipped != "") || !strings.Contains(got.Reason, want.skipped) {
			t.Errorf("%s: %+v", name, got)
		}
	}
}

func TestARaiseIsOneStepUpAndUnderBothCeilings(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		millicores := rapid.Int64Range(10, 9000)
		limit, own, p := millicores.Draw(t, "limit"), millicores.Draw(t, "annotation"), policy
		p.MaxMillicores = millicores.Draw(t, "flag")
		c := throttled(limit)
		c.Pod.Annotations[maxCPUAnnotation] = fmt.Sprint(own, "m")
		got, ceiling := p.Decide(c).Millicores, min(own, p.MaxMillicores)
		if got == 0 && limit+10 > ceiling {
			return
		}
		if got <= limit || got > ceiling || got > limit*5/4+10 || got%10 != 0 {
			t.Fatalf("%dm went to %dm under %dm", limit, got, ceiling)
		}
	})
}
