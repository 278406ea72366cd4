// Package resize raises the CPU limit of a throttled container in place: a pure policy, the
// actuator that applies it, and the journal that it keeps.
package resize

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/advice"
	"github.com/throttle-trace/throttle-trace/pkg/kube"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
	"github.com/throttle-trace/throttle-trace/pkg/whatif"
)

const (
	// DefaultCooldown is the least time between two raises of a container.
	DefaultCooldown = 10 * time.Minute
	// DefaultMaxMillicores is the ceiling.
	DefaultMaxMillicores = 4000

	// minEvidence is how much of the window there must be.
	minEvidence = 10 * time.Second

	stepFactor   = 1.25
	stepPressure = 0.10
)

// Policy is the step rule: a quarter more while the limit causes CPU pressure.
type Policy struct {
	Namespaces    []string
	MaxMillicores int64
	Cooldown      time.Duration
}

// Case is all that a decision is made from.
type Case struct {
	Now       time.Time
	Pod       *kube.Pod
	Container *kube.Container
	// Recent is the part of the window since start-up and since the limit last changed.
	Recent *advice.Summary
	// LastRaise is the journal's entry for the container, or the zero value.
	LastRaise Entry
}

// Decision is a raise, a reason against one that was called for, or neither.
type Decision struct {
	// Millicores is the new limit, or 0 to leave it.
	Millicores int64
	// Skipped marks a container that needs more and will not get it until someone acts.
	Skipped bool
	Reason  string
}

// Decide says what to do for one container.
func (p Policy) Decide(c Case) Decision {
	if !p.covers(c.Pod) || !settled(c) {
		return Decision{}
	}
	own, settingsErr := settingsOf(c.Pod, p.MaxMillicores)
	throttling := c.Recent.Throttling(own.budget)
	if throttling == advice.Harmless || !limitCausesPressure(c.Recent) {
		return Decision{}
	}
	limit := c.Container.CPULimitMillicores
	raised := min(whatif.RoundUp(int64(math.Ceil(float64(limit)*stepFactor))), own.ceiling/whatif.Step*whatif.Step)
	skip := func(reason string) Decision { return Decision{Skipped: true, Reason: reason} }
	switch {
	case settingsErr != nil:
		return skip(settingsErr.Error())
	case c.Pod.Guaranteed():
		return skip("the pod is Guaranteed, so its limit cannot rise without its request")
	case c.Container.RestartsOnCPUResize:
		return skip("its resizePolicy for CPU is RestartContainer")
	case c.Pod.Static:
		return skip("a static pod cannot be resized")
	case c.Pod.PodLevelResources:
		return skip("the pod has pod-level resources")
	case throttling == advice.Saturated && !own.allowSaturated:
		return skip("it uses all of its limit, so its demand is unknown; annotate " + allowAnnotation + ": saturated to raise it anyway")
	case raised <= limit:
		return skip(fmt.Sprintf("its limit of %dm has reached the ceiling of %dm", limit, own.ceiling))
	case c.LastRaise.overriddenBy(limit):
		return skip("someone else changed its limit after the last raise; remove the label " + optInLabel + " and add it again to resume")
	case c.Now.Sub(c.LastRaise.Time) < p.Cooldown:
		return Decision{}
	}
	return Decision{Millicores: raised, Reason: fmt.Sprintf("it stood still for %.0f%% of the last %.0f s, for up to %d ms at a time",
		100*c.Recent.OfWall(c.Recent.CPUStall()), c.Recent.Wall().Seconds(), c.Recent.Longest.Milliseconds())}
}

func (p Policy) covers(pod *kube.Pod) bool {
	return slices.Contains(p.Namespaces, pod.Namespace) && pod.Labels[optInLabel] == optInValue && pod.Labels[ignoreLabel] != "true"
}

// settled says that the container is past start-up, and that the evidence is of the limit that the API shows.
func settled(c Case) bool {
	inKernel := c.Recent.Limits.Own.CPU.Millicores()
	limit := c.Container.CPULimitMillicores
	return !c.Pod.Deleting && !c.Pod.Resizing && !c.Container.Sidecar && c.Container.Ready && c.Now.Sub(c.Container.Started) >= advice.StartUp &&
		limit > 0 && whatif.RoundUp(inKernel) == whatif.RoundUp(limit) && c.Recent.Wall() >= minEvidence
}

// limitCausesPressure tells throttling from contention, which PSI counts alike and which
// a higher limit does not cure. Without PSI, the traced stall stands in for it.
func limitCausesPressure(s *advice.Summary) bool {
	// The pod's limit is the sum of its containers', so it rises with them.
	held := s.OfWall(s.Held[stall.OwnLimit] + s.Held[stall.AncestorLimit])
	pressure := held
	if average, known := s.Get(stall.CPUSomeAvg60); known {
		pressure = float64(average) / 100 / 100
	}
	return pressure > stepPressure && held >= pressure/2
}
