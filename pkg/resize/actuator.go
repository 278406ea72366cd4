package resize

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/advice"
	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/pkg/kube"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

const (
	// Interval is how often Judge is to be called.
	Interval = 2 * time.Second
	// An entry outlives its pod by this long, so that a gap in what we see of the node loses nothing.
	entryLifetime = 24 * time.Hour
)

// Cluster is the API, as *kube.Client gives it.
type Cluster interface {
	// Pods returns false until the pods have been listed.
	Pods() ([]kube.Pod, bool)
	Rehearse(ctx context.Context, pod *kube.Pod, change kube.Change) error
	Resize(ctx context.Context, pod *kube.Pod, change kube.Change) error
	Autoscaler(ctx context.Context, pod *kube.Pod, resource kube.Resource) (*kube.Autoscaler, error)
	Notify(ctx context.Context, pod *kube.Pod, notice kube.Notice) error
}

// Actuator applies a policy to the opted-in pods of a node. Set its fields, and call Judge.
type Actuator struct {
	Policy  Policy
	Cluster Cluster
	History *history.History
	Journal *Journal
	Meter   func() (Headroom, error)
	Log     *slog.Logger
	// Recommend reports each raise, and makes none.
	Recommend bool
	// Resized is told of each raise that the API server accepted.
	Resized func(stall.ID, stall.Resize)

	// holds has until when a topic must rest.
	holds map[topic]time.Time
	// limits are those that the pods had at the last look.
	limits map[place]int64
	board
}

// place is a target of a pod.
type place struct {
	podUID string
	kube.Target
}

// round is one look at all the pods.
type round struct {
	*Actuator
	*survey
	ctx       context.Context
	node      Headroom
	standings []Standing
}

// candidate is a container with a need.
type candidate struct {
	pod       *kube.Pod
	container *kube.Container
	seen      *evidence
	need      *need
}

// Judge follows the raises under way, and makes those that are due. now says how far history reaches.
func (a *Actuator) Judge(ctx context.Context, now stall.Anchor) {
	pods, listed := a.Cluster.Pods()
	if !listed {
		return
	}
	r := &round{Actuator: a, survey: &survey{now: now}, ctx: ctx}
	defer func() { a.publish(r.standings) }()
	if len(pods)+len(a.Journal.Entries) == 0 {
		return
	}
	r.survey = takeSurvey(a.History, now)
	r.tidy(pods)
	var err error
	if r.node, err = a.Meter(); err != nil {
		r.complain("could not read the node's idle CPU and memory, so nothing is raised", err)
	}

	var candidates []candidate
	before := a.limits
	a.limits = map[place]int64{}
	for i := range pods {
		if pod := &pods[i]; a.Policy.covers(pod) {
			r.noticeOthers(pod, before)
			r.follow(pod)
			candidates = append(candidates, r.examine(pod)...)
		} else if !slices.Contains(a.Policy.Namespaces, pod.Namespace) && r.isNews(topic{place{podUID: pod.UID}, "namespace"}, entryLifetime) {
			a.Log.Info("a pod has opted in, but its namespace is not in --resize-namespaces", "namespace", pod.Namespace, "pod", pod.Name)
		}
	}
	// The worst off first, in case the node's rate limit leaves some waiting.
	slices.SortStableFunc(candidates, func(a, b candidate) int { return cmp.Compare(b.need.stall, a.need.stall) })
	for _, c := range candidates {
		r.consider(c)
	}
}

// tidy forgets pods that are long gone, and releases those that were opted out.
func (r *round) tidy(pods []kube.Pod) {
	r.dropOldHolds()
	optedIn := map[string]bool{}
	for _, pod := range pods {
		optedIn[pod.UID] = true
	}
	err := r.Journal.tidy(optedIn, func(e Entry) bool {
		return len(r.byPod) > 0 && r.byPod[e.PodUID] == nil && r.now.Wall.Sub(e.Time) > max(entryLifetime, r.Policy.Cooldown)
	})
	if err != nil {
		r.complain("could not tidy the journal", err)
	}
}

// examine returns the needs of a pod's containers, and reports what can never be raised.
func (r *round) examine(pod *kube.Pod) (candidates []candidate) {
	own := r.Policy.settingsOf(pod)
	general := r.Policy.podObstacle(pod, own)
	r.reportUnresizable(pod, "", general)
	for i := range pod.Containers {
		container := &pod.Containers[i]
		seen := r.evidence(pod, container, own.budget)
		pastStartUp := container.ID != "" && r.now.Wall.Sub(container.Started) >= advice.StartUp
		obstacle := containerObstacle(pod, container, seen, pastStartUp)
		if general == (Obstacle{}) {
			r.reportUnresizable(pod, container.Name, obstacle)
		}
		if obstacle != (Obstacle{}) || !pastStartUp || !container.Ready || !r.stalledLately(r.subject(pod, container)) {
			continue
		}
		if !pod.ReadySince.IsZero() {
			seen.since = max(seen.since, r.now.MonoTime(pod.ReadySince))
		}
		for _, n := range []*need{cpuNeed(seen, r.Policy.Rule), memoryNeed(seen)} {
			if n != nil {
				candidates = append(candidates, candidate{pod, container, seen, n})
			}
		}
	}
	return candidates
}

// caseOf reads the journal afresh, since it holds this round's earlier raises.
func (r *round) caseOf(c candidate) *Case {
	known := &Case{
		Now: r.now.Wall, Pod: c.pod, Container: c.container, Entries: r.Journal.of(c.pod.UID), Forgotten: r.Journal.Lost, Node: r.node,
		kernel: c.seen.kernel, settings: r.Policy.settingsOf(c.pod),
	}
	if forgotten(c.pod, known.Entries) && c.pod.ResizedByDaemon.After(known.Forgotten) {
		known.Forgotten = c.pod.ResizedByDaemon
	}
	if c.need.resource == kube.Memory {
		known.Node.Pressed = r.pressed()
		for _, e := range r.Journal.Entries {
			if e.Resource == kube.Memory && r.byPod[e.PodUID] != nil {
				known.Node.Granted += e.granted()
			}
		}
	}
	return known
}

// forgotten says that the API server remembers a raise of which the journal knows nothing.
func forgotten(pod *kube.Pod, entries []Entry) bool {
	return !pod.ResizedByDaemon.IsZero() && !slices.ContainsFunc(entries, func(e Entry) bool { return len(e.Raises) > 0 })
}
