package resize

import (
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/kube"
)

// State is how far a raise has got.
type State string

// The states. The empty one is that of a target that was never raised.
const (
	// Intended is written before the patch is sent. The patch may or may not have arrived.
	Intended State = "intended"
	// Unanswered is that too, once it has not shown up for a while.
	Unanswered State = "unanswered"
	Refused    State = "refused"
	Accepted   State = "accepted"
	// Applied says that the cgroups show it. What it did is yet to be measured.
	Applied   State = "applied"
	Done      State = "done"
	Unhelpful State = "unhelpful"
	// Stuck says that it reached the container's cgroup and not the pod's, so it cannot be withdrawn.
	Stuck State = "stuck"
	// Withdrawing is written before the patch that puts the old values back.
	Withdrawing State = "withdrawing"
	Withdrawn   State = "withdrawn"
	// Overridden says that someone else has changed the limit.
	Overridden State = "overridden"
)

// inFlight says that the pod must get no other resize yet.
func (s State) inFlight() bool { return s == Intended || s == Accepted || s == Withdrawing }

// Entry is what is remembered of one target of a pod.
type Entry struct {
	PodUID    string `json:"pod_uid"`
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	// Change is the last that was tried, at Time.
	kube.Change
	Time  time.Time `json:"time"`
	State State     `json:"state"`
	// Generation is the pod's from before the patch, which tells a stale view of it.
	Generation int64 `json:"generation,omitempty"`
	// Harmed is the container that it was for.
	Harmed string `json:"harmed_container,omitempty"`
	// Before and Predicted are shares of wall time.
	Before    float64  `json:"stall_before,omitempty"`
	Predicted *float64 `json:"stall_predicted,omitempty"`

	// Original is from before the first raise, and zero if there was none.
	Original kube.Amount `json:"original,omitzero"`
	// Forgotten says that the pod had been raised before that, under a journal that is lost.
	Forgotten bool `json:"forgotten,omitempty"`
	// Raises has the times of the last few patches.
	Raises []time.Time `json:"raises,omitempty"`
	// Setbacks counts the refusals and withdrawals since one last worked.
	Setbacks int `json:"setbacks,omitempty"`
	// Released says that the pod has since been opted out, which forgives all that went before.
	Released bool `json:"released,omitempty"`
}

// mayHaveLeft says whether a limit is one that the daemon can account for.
func (e *Entry) mayHaveLeft(limit int64) bool {
	switch e.State {
	case Intended, Unanswered, Withdrawing:
		return limit == e.From.Limit || limit == e.To.Limit
	case Refused, Withdrawn:
		return limit == e.From.Limit
	default:
		return limit == e.To.Limit
	}
}

// granted is how much more than its original limit the target may hold by our doing.
func (e *Entry) granted() int64 {
	switch {
	case e.Original.Limit == 0:
		return 0
	case e.State == Refused || e.State == Withdrawn:
		return max(0, e.From.Limit-e.Original.Limit)
	}
	return max(0, e.To.Limit-e.Original.Limit)
}
