package resize

import (
	"fmt"

	"github.com/throttle-trace/throttle-trace/pkg/kube"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// noticeOthers finds changes to limits that were never raised. progress finds those to the rest.
func (r *round) noticeOthers(pod *kube.Pod, before map[place]int64) {
	entries := r.Journal.of(pod.UID)
	for _, target := range pod.Targets() {
		at, now := place{pod.UID, target}, pod.Amount(target)
		r.limits[at] = now.Limit
		if e := entryFor(pod, target, entries); e.State == "" && before[at] != 0 && before[at] != now.Limit {
			e.From, e.To, e.Time, e.State = now, now, r.now.Wall, Overridden
			if !r.write(e) {
				r.limits[at] = before[at]
			}
		}
	}
}

// follow takes each of a pod's entries as far as it can go.
func (r *round) follow(pod *kube.Pod) {
	budget := r.Policy.settingsOf(pod).budget
	for _, e := range r.Journal.of(pod.UID) {
		if e.Released {
			r.readmit(pod, e)
			continue
		}
		seen := r.evidence(pod, pod.Container(e.Harmed), budget)
		if state, why := progress(&e, r.now.Wall, pod, seen); state != e.State {
			r.advance(pod, e, state, why)
		} else if state == Withdrawing {
			r.withdraw(pod, e)
		}
		standing := Standing{Name: nameOf(pod, e.Harmed), Resource: e.Resource}
		if len(e.Raises) > 0 {
			standing.LastRaise = e.Raises[len(e.Raises)-1]
		}
		if e.State.inFlight() || e.State == Stuck {
			standing.PendingSince = e.Time
		}
		r.standings = append(r.standings, standing)
	}
}

// readmit takes a pod that has opted in again as it is, unless a raise of ours is still on its way.
func (r *round) readmit(pod *kube.Pod, e Entry) {
	if now := pod.Amount(e.Target); !e.State.inFlight() || !e.mayHaveLeft(now.Limit) {
		e.From, e.To, e.State, e.Setbacks = now, now, Done, 0
	}
	e.Released = false
	r.write(e)
}

func (r *round) write(e Entry) bool {
	err := r.Journal.put(e)
	if err != nil {
		r.complain("could not write the journal", err)
	}
	return err == nil
}

// advance writes an entry's new state, and then acts on it. If that fails, the next round tries again.
func (r *round) advance(pod *kube.Pod, e Entry, state State, why string) {
	was := e.State
	switch e.State = state; state {
	case Applied:
		e.Setbacks = 0
	case Withdrawn:
		e.Setbacks++
	default:
	}
	if !r.write(e) {
		return
	}
	tell := func(outcome, reason string, kind bool, format string) {
		r.count(outcome)
		r.notify(pod, e.Harmed, e.Resource, reason, kind, fmt.Sprintf(format, e.Change, why))
	}
	switch {
	case state == Accepted && was != Withdrawing:
		r.announce(pod, e)
		tell(outcomeAccepted, "Raised", normal, "Raised %s: %s")
	case state == Applied:
		r.count(outcomeApplied)
	case state == Done && was == Applied:
		tell(outcomeHelped, "RaiseVerified", normal, "The cgroups show the raise of %s: %s")
	case state == Unhelpful:
		tell(outcomeUnhelpful, "RaiseUnhelpful", warning, "The raise of %s did not help, so no more follow: %s")
	case state == Stuck:
		tell(outcomeStuck, "RaiseStuck", warning, "The raise of %s is stuck: %s")
	case state == Withdrawing:
		r.withdraw(pod, e)
		tell(outcomeWithdrawn, "RaiseWithdrawn", warning, "Withdrawing the raise of %s: %s")
	}
}

// withdraw puts the old values back. It is sent again until the watch shows them, and
// changes nothing once they are there.
func (r *round) withdraw(pod *kube.Pod, e Entry) {
	if r.Recommend || !r.isNews(topic{place{e.PodUID, e.Target}, "withdraw"}, retryTime) {
		return
	}
	if err := r.Cluster.Resize(r.ctx, pod, e.Reversed()); err != nil {
		r.complain("could not withdraw a raise", err)
	}
}

// announce puts a raise into the container's stream.
func (r *round) announce(pod *kube.Pod, e Entry) {
	resize := stall.Resize{FromMillicores: e.From.Limit, ToMillicores: e.To.Limit}
	if e.Resource == kube.Memory {
		resize = stall.Resize{FromBytes: e.From.Limit, ToBytes: e.To.Limit}
	}
	if container := pod.Container(e.Harmed); container != nil {
		if subject := r.subject(pod, container); subject != nil {
			r.Resized(subject.ID, resize)
		}
	}
}
