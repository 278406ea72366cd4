package advice

import (
	"slices"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/whatif"
)

const (
	// MinBacklogs is how often a limit must have made work pile up for a raise to be worked out from that.
	MinBacklogs = 5
	// LongBacklog hides when its work arrived, so that a prediction from one may be far too high.
	LongBacklog = 2 * time.Second
	// minPeriods is how many busy periods a container must have had if it was not harmed.
	minPeriods = 20
)

// Forecast is what other CPU limits would do.
type Forecast struct {
	// OfPod says that the limits are those of the pod, or of another cgroup above the container.
	OfPod bool
	// Millicores is that limit now.
	Millicores int64
	WhatIf     []WhatIf
	// Smallest is the lowest limit that should meet the budget, or 0.
	Smallest int64
	// Refusal says why there is no table.
	Refusal string
	// LongestBacklog is the longest time for which work was waiting.
	LongestBacklog time.Duration
}

// WhatIf is the stall ratio that a limit should give.
type WhatIf struct {
	Millicores int64
	whatif.Prediction
}

func (e *Explanation) forecast(model *whatif.Model, withTable bool) Forecast {
	f := Forecast{OfPod: e.Verdict == PodThrottled || e.HeldByPod(), Millicores: e.Limits.Own.CPU.Millicores()}
	if f.OfPod {
		f.Millicores = e.Limits.Ancestors.CPU.Millicores()
	}
	var backlogs int
	backlogs, f.LongestBacklog = model.Backlogs()
	switch throttling := e.Throttling(e.Budget); {
	case throttling == Saturated:
		f.Refusal = "it used all of its limit, so how much it wants is unknown"
	case e.InStartUp:
		f.Refusal = "it is still starting, and will use the CPU differently afterwards"
	case e.Wall() < MinWall || (throttling == Harmless && e.Periods < minPeriods):
		f.Refusal = "it was busy for too short a time"
	case throttling == Harmful && backlogs < MinBacklogs:
		f.Refusal = "work piled up too few times to tell how it arrives; watch for longer"
	case e.HeldFromInside():
		f.Refusal = "the limit that holds it is one that it set itself, inside the container"
	}
	if f.Refusal != "" {
		return f
	}
	if f.Smallest, _ = model.Smallest(f.OfPod, e.Budget); !withTable {
		return f
	}
	limits := []int64{f.Smallest}
	for _, quarters := range []int64{2, 3, 4, 5, 6, 8, 12} {
		limits = append(limits, f.Millicores*quarters/4)
	}
	slices.Sort(limits)
	for _, millicores := range slices.Compact(limits) {
		if millicores >= whatif.Step {
			f.WhatIf = append(f.WhatIf, WhatIf{millicores, model.Predict(whatif.Change{Millicores: millicores, OfPod: f.OfPod})})
		}
	}
	return f
}
