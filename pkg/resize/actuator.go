package resize

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/advice"
	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/pkg/kube"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

const (
	judgeInterval = 2 * time.Second
	// An entry outlives its pod by this long, so that a gap in what we see of the node loses nothing.
	entryLifetime = 24 * time.Hour
	// A reason for a skip is repeated no more often than Events expire.
	noticeInterval = time.Hour
)

// The outcomes of a decision to raise.
const (
	outcomeAccepted    = "accepted"
	outcomeRefused     = "refused"
	outcomeFailed      = "failed"
	outcomeRecommended = "recommended"
)

// Cluster is the API, as *kube.Client gives it.
type Cluster interface {
	// Pods returns false until the pods have been listed.
	Pods() ([]kube.Pod, bool)
	SetCPULimit(ctx context.Context, pod *kube.Pod, container *kube.Container, millicores int64) error
	Notify(ctx context.Context, pod *kube.Pod, notice kube.Notice) error
}

// Actuator applies a policy to the opted-in pods of a node. Set its fields, and call Run.
type Actuator struct {
	Policy  Policy
	Cluster Cluster
	History *history.History
	Journal *Journal
	Log     *slog.Logger
	// Recommend reports each raise, and makes none.
	Recommend bool
	// Resized is told of each patch that was accepted.
	Resized func(stall.ID, stall.Resize)

	noticed map[noticeKey]time.Time

	mu       sync.Mutex
	outcomes map[string]uint64
}

type noticeKey struct {
	podUID, container, topic string
}

// Run judges the pods every few seconds until ctx ends. clock ties history's time to the API's.
func (a *Actuator) Run(ctx context.Context, clock func() stall.Anchor) {
	ticker := time.NewTicker(judgeInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			a.judge(ctx, clock())
		}
	}
}

// Outcomes counts the raises decided on, by outcome. It is safe to call from any goroutine.
func (a *Actuator) Outcomes() map[string]uint64 {
	a.mu.Lock()
	defer a.mu.Unlock()
	counts := map[string]uint64{outcomeAccepted: 0, outcomeRefused: 0, outcomeFailed: 0, outcomeRecommended: 0}
	maps.Copy(counts, a.outcomes)
	return counts
}

func (a *Actuator) count(outcome string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.outcomes == nil {
		a.outcomes = map[string]uint64{}
	}
	a.outcomes[outcome]++
}

func (a *Actuator) judge(ctx context.Context, now stall.Anchor) {
	pods, listed := a.Cluster.Pods()
	if !listed || len(pods)+len(a.Journal.Entries) == 0 {
		return
	}
	running := map[string]stall.ID{}
	present := map[string]bool{}
	for _, entity := range a.History.Running(stall.Filter{}) {
		if entity.ContainerID != "" {
			running[entity.ContainerID], present[entity.PodUID] = entity.ID, true
		}
	}
	a.tidy(now.Wall, pods, present)
	for i := range pods {
		pod := &pods[i]
		for j := range pod.Containers {
			container := &pod.Containers[j]
			// One patch for a pod at a time: the facts of its other containers are stale after it.
			if id, traced := running[container.ID]; traced && a.judgeContainer(ctx, now, pod, container, id) {
				break
			}
		}
	}
}

// tidy forgets pods that are long gone, and releases those that were opted out.
func (a *Actuator) tidy(now time.Time, optedIn []kube.Pod, present map[string]bool) {
	maps.DeleteFunc(a.noticed, func(_ noticeKey, until time.Time) bool { return now.After(until) })
	err := a.Journal.Revise(func(entry *Entry) bool {
		if slices.ContainsFunc(optedIn, func(pod kube.Pod) bool { return pod.UID == entry.PodUID }) {
			return true
		}
		entry.Released = true
		return present[entry.PodUID] || len(present) == 0 || now.Sub(entry.Time) < max(entryLifetime, a.Policy.Cooldown)
	})
	if err != nil && a.isNews(noticeKey{topic: "tidy"}, now.Add(noticeInterval)) {
		a.Log.Error("could not tidy the journal", "error", err)
	}
}

// judgeContainer returns whether it tried a raise.
func (a *Actuator) judgeContainer(ctx context.Context, now stall.Anchor, pod *kube.Pod, container *kube.Container, id stall.ID) bool {
	recent, err := a.recent(id, now, container)
	if err != nil {
		a.Log.Error("could not read the history", "error", err)
		return false
	}
	last := a.Journal.Last(pod.UID, container.Name)
	decision := a.Policy.Decide(Case{Now: now.Wall, Pod: pod, Container: container, Recent: recent, LastRaise: last})
	change := fmt.Sprintf("the CPU limit of container %s from %dm to %dm", container.Name, container.CPULimitMillicores, decision.Millicores)
	notice := kube.Notice{Container: container.Name}
	switch {
	case decision.Skipped:
		if !a.isNews(noticeKey{pod.UID, container.Name, decision.Reason}, now.Wall.Add(noticeInterval)) {
			return false
		}
		notice.Reason, notice.Warning = "CPULimitRaiseSkipped", true
		notice.Message = fmt.Sprintf("Container %s is throttled, and was not resized: %s", container.Name, decision.Reason)
	case decision.Millicores == 0:
		return false
	case a.Recommend:
		if !a.isNews(noticeKey{pod.UID, container.Name, outcomeRecommended}, now.Wall.Add(a.Policy.Cooldown)) {
			return false
		}
		a.count(outcomeRecommended)
		notice.Reason, notice.Message = "CPULimitRaiseRecommended", fmt.Sprintf("Would raise %s: %s", change, decision.Reason)
	default:
		// The journal holds the cooldown, but not if it is the journal that fails.
		if !a.isNews(noticeKey{pod.UID, container.Name, outcomeAccepted}, now.Wall.Add(a.Policy.Cooldown)) {
			return false
		}
		err := a.raise(ctx, now.Wall, pod, container, last, decision.Millicores)
		a.count(outcomeOf(err))
		if err != nil {
			notice.Reason, notice.Warning, notice.Message = "CPULimitRaiseFailed", true, fmt.Sprintf("Could not raise %s: %v", change, err)
			break
		}
		a.Resized(id, stall.Resize{FromMillicores: container.CPULimitMillicores, ToMillicores: decision.Millicores})
		notice.Reason, notice.Message = "CPULimitRaised", fmt.Sprintf("Raised %s: %s", change, decision.Reason)
	}
	a.notify(ctx, pod, notice)
	return decision.Millicores > 0 && !a.Recommend
}

func outcomeOf(err error) string {
	switch {
	case err == nil:
		return outcomeAccepted
	case errors.Is(err, kube.ErrRefused):
		return outcomeRefused
	}
	return outcomeFailed
}

// recent summarises the window, without start-up and without the time under an earlier limit.
func (a *Actuator) recent(id stall.ID, now stall.Anchor, container *kube.Container) (*advice.Summary, error) {
	var summary advice.Summary
	from := max(now.Mono.Add(-advice.Window), now.MonoTime(container.Started.Add(advice.StartUp)))
	err := a.History.Replay(id, from, &summary)
	if changed := summary.Limits.Time; err == nil && changed > from {
		err = a.History.Replay(id, changed, &summary)
	}
	// A container that has gone idle has no events, and that time counts too.
	summary.Range.End = now.Mono
	return &summary, err
}

func (a *Actuator) raise(ctx context.Context, now time.Time, pod *kube.Pod, container *kube.Container, last Entry, millicores int64) error {
	entry := Entry{
		PodUID: pod.UID, Namespace: pod.Namespace, Pod: pod.Name, Container: container.Name, Time: now,
		OriginalMillicores: cmp.Or(last.OriginalMillicores, container.CPULimitMillicores),
		FromMillicores:     container.CPULimitMillicores, ToMillicores: millicores,
	}
	if err := a.Journal.Put(entry); err != nil {
		return err
	}
	if err := a.Cluster.SetCPULimit(ctx, pod, container, millicores); err != nil {
		return err
	}
	entry.Accepted = true
	if err := a.Journal.Put(entry); err != nil {
		a.Log.Error("could not mark the raise as accepted", "error", err)
	}
	return nil
}

// isNews says whether key is free, and if so takes it until the given time.
func (a *Actuator) isNews(key noticeKey, until time.Time) bool {
	if _, taken := a.noticed[key]; taken {
		return false
	}
	if a.noticed == nil {
		a.noticed = map[noticeKey]time.Time{}
	}
	a.noticed[key] = until
	return true
}

func (a *Actuator) notify(ctx context.Context, pod *kube.Pod, notice kube.Notice) {
	level, log := slog.LevelInfo, a.Log.With("namespace", pod.Namespace, "pod", pod.Name)
	if notice.Warning {
		level = slog.LevelWarn
	}
	log.Log(ctx, level, notice.Message)
	if err := a.Cluster.Notify(ctx, pod, notice); err != nil {
		log.Warn("could not record an Event", "error", err)
	}
}
