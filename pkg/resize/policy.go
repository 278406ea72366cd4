// Package resize raises the limits of a stalling container in place: a pure policy, the
// actuator that applies it and follows each raise to the kernel, and the journal that it keeps.
package resize

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/kube"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// Rule is a way to size a raise of CPU.
type Rule string

const (
	// Predict goes in one step to the limit that should meet the budget.
	Predict Rule = "predict"
	// Step adds a quarter while the limit causes CPU pressure.
	Step Rule = "step"
)

const (
	// DefaultMaxMillicores is the ceiling.
	DefaultMaxMillicores = 4000
	// DefaultPerMinute bounds the raises on a node.
	DefaultPerMinute = 5

	shortWait, longWait = 30 * time.Second, 10 * time.Minute
	// quickRaises in an hour may follow one another after the short wait.
	quickRaises = 3
	// The wait after a setback doubles this often at most.
	maxDoublings = 4

	// A raise must leave these shares of the node's CPU idle, and of its memory available.
	minIdle, minAvailable = 0.1, 0.2
)

// Policy is what the operator has chosen.
type Policy struct {
	Rule                   Rule
	Namespaces, OwnerKinds []string
	// MaxBytes is 0 to leave memory alone.
	MaxMillicores, MaxBytes int64
	// Cooldown replaces the rules' own waits, unless it is 0.
	Cooldown  time.Duration
	PerMinute int
}

// Case is all that a decision on a need is made from.
type Case struct {
	Now       time.Time
	Pod       *kube.Pod
	Container *kube.Container
	// Entries are the journal's for the pod.
	Entries []Entry
	// Forgotten is the latest time at which the pod may have had a raise that the journal lacks.
	Forgotten time.Time
	Node      Headroom

	kernel   stall.Limits
	settings settings
}

// Decision is a raise, an obstacle to one, or neither: then it is too early.
type Decision struct {
	// Change has its target in any case, and a limit to go to only for a raise.
	kube.Change
	Obstacle
}

func (d Decision) raises() bool { return d.To.Limit != 0 }

func (p Policy) covers(pod *kube.Pod) bool {
	return slices.Contains(p.Namespaces, pod.Namespace) && pod.Labels[optInLabel] == optInValue && pod.Labels[stall.IgnoreLabel] != "true" && !pod.Ending
}

// targetOf picks the limit to raise. Unless a pod has a limit of its own, its cgroup has the
// sum of its containers', and rises with them.
func targetOf(c *Case, n *need) kube.Target {
	own, pods := c.Container.Of(n.resource).Limit, c.Pod.Own.Of(n.resource).Limit
	if pods > 0 && (own == 0 || (n.byPod && own < pods)) {
		return kube.Target{Resource: n.resource}
	}
	return kube.Target{Container: c.Container.Name, Resource: n.resource}
}

func (p Policy) decide(c *Case, n *need) Decision {
	resource, target := n.resource, targetOf(c, n)
	last := entryFor(c.Pod, target, c.Entries)
	d := Decision{Change: kube.Change{Target: target, From: c.Pod.Amount(target)}}
	skip := func(code, text string) Decision { return Decision{d.Change, Obstacle{code, text}} }

	// A limit is never added. And memory that a neighbour in the pod has taken is not this one's need.
	if d.From.Limit == 0 || (resource == kube.Memory && n.byPod && target.Container != "") {
		return d
	} else if slices.ContainsFunc(c.Entries, func(e Entry) bool { return e.State.inFlight() }) || last.State == Applied {
		return d
	} else if d.Obstacle = p.obstacle(c, n, &last); d.Obstacle != (Obstacle{}) {
		return d
	}
	ceiling := roundDown(resource, c.settings.ceilings[resource])
	if ceiling <= d.From.Limit {
		return skip("ceiling", fmt.Sprintf("its limit of %s has reached the ceiling of %s", resource.Format(d.From.Limit), resource.Format(c.settings.ceilings[resource])))
	}
	if last.State == Unhelpful {
		return skip("unhelpful", "the last raise did not help"+resumeHint)
	}
	if room, bounded := roomInPod(c.Pod, target); bounded {
		if ceiling = min(ceiling, roundDown(resource, room)); ceiling <= d.From.Limit {
			return skip("pod-limit", "the pod's own resources leave it no room; raise both in the template")
		}
	}
	if c.Pod.Resize != kube.Settled || c.Now.Before(p.notBefore(&last, n, c.Forgotten)) || !c.Node.Known {
		return d
	}
	if resource == kube.CPU && c.Node.Idle < minIdle {
		return skip("node-busy", "the node has no idle CPU to give")
	}
	limit := min(roundUp(resource, n.size(d.Change)), ceiling)
	switch {
	case limit <= d.From.Limit:
		return skip("pod-limit", "a limit above it holds it too, so no raise of its own would meet the budget")
	case resource == kube.Memory && c.Node.Pressed:
		return skip("node-memory", "the node is short of memory")
	case resource == kube.Memory && float64(c.Node.Available-c.Node.Granted-(limit-d.From.Limit)) < minAvailable*float64(c.Node.Total):
		return skip("node-memory", "with the earlier raises counted as used, less than a fifth of the node's memory would be left")
	}
	if d.To = (kube.Amount{Limit: limit, Request: d.From.Request}); c.Pod.Guaranteed() {
		d.To.Request = limit
	}
	return d
}

// roomInPod is the most that a container may have within its pod's own resources.
func roomInPod(pod *kube.Pod, target kube.Target) (room int64, bounded bool) {
	own := pod.Own.Of(target.Resource)
	if target.Container == "" || own.Limit == 0 {
		return 0, false
	} else if pod.Guaranteed() {
		return own.Request - pod.Total(target.Resource).Request + pod.Amount(target).Request, true
	}
	return own.Limit, true
}

func (p Policy) notBefore(last *Entry, n *need, forgotten time.Time) time.Time {
	wait := shortWait
	if raises := last.Raises; n.stepwise || (len(raises) >= quickRaises && raises[len(raises)-1].Sub(raises[len(raises)-quickRaises]) < time.Hour) {
		wait = longWait
	}
	wait = cmp.Or(p.Cooldown, wait)
	if last.Setbacks > 0 {
		wait = max(wait, longWait<<min(last.Setbacks-1, maxDoublings))
	}
	return slices.MaxFunc([]time.Time{last.Time.Add(wait), forgotten.Add(max(longWait, p.Cooldown))}, time.Time.Compare)
}
