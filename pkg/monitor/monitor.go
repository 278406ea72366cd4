// Package monitor judges every container in the background, so that a scrape only reads.
package monitor

import (
	"cmp"
	"sync/atomic"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/advice"
	"github.com/throttle-trace/throttle-trace/pkg/container"
	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

const (
	// Interval is how often Judge is to be called.
	Interval = 10 * time.Second
	// A suggestion takes a hundred times as long as a verdict. It stands for this long, unless
	// the limit changes or the stall does by this factor.
	suggestionLife, stallChange = 5 * time.Minute, 2
)

// Finding is how a container fared in the last window.
type Finding struct {
	Verdict advice.Verdict
	// Ignored says that it is meant to be capped.
	Ignored bool
	// Suggested is a CPU limit in millicores, or 0.
	Suggested int64

	suggestedAt stall.Time
	suggestedOn float64
}

// Harmed says that it is losing time to something that its owner would want to hear of.
func (f Finding) Harmed() bool {
	return f.Verdict.Troubled() && (!f.Ignored || !f.Verdict.Throttling())
}

// Findings are not changed once they are made.
type Findings map[stall.Name]Finding

// Monitor keeps the latest findings. Set its fields, and call Judge.
type Monitor struct {
	History *history.History
	// Wishes returns those of the pods that have any, by UID.
	Wishes func() map[string]container.Wishes
	// Inspect starts to account threads.
	Inspect func(stall.Filter) (stop func())

	findings atomic.Pointer[Findings]
	nextLook stall.Time
}

// Findings is safe to call from any goroutine.
func (m *Monitor) Findings() Findings { return *cmp.Or(m.findings.Load(), &Findings{}) }

// Judge renews the findings. now says how far history reaches.
func (m *Monitor) Judge(now stall.Anchor) {
	var (
		before, wishes = m.Findings(), m.Wishes()
		from           = now.Mono.Add(-advice.Window)
		subjects       = m.History.SubjectsAfter(stall.Filter{}, from)
		findings       = make(Findings, len(subjects))
		families       history.Families
		worthALook     []string
	)
	for _, subject := range subjects {
		wished := wishes[subject.PodUID]
		f := Finding{Verdict: advice.Healthy, Ignored: wished.Ignored}
		switch stalled := subject.Stalled != 0 && subject.Stalled >= from; {
		case !stalled && subject.Ended:
			continue
		case !stalled && now.Mono.Sub(subject.Since) < advice.MinWall:
			f.Verdict = advice.TooLittleData
		case stalled:
			if families == nil {
				families = history.NewFamilies(subjects)
			}
			budget, _ := advice.ParseBudget(wished.Budget)
			c := advice.CaseOf(subject, families, stall.Interval{Start: from, End: now.Mono}, advice.Case{Now: now, Budget: budget})
			judged := judge(c, subject.Limits.Time)
			f.Verdict = judged.Verdict
			f.suggest(c, judged.StallRatio(), subject.Limits.Time, before[subject.Name])
			// Against the whole window, so that the start of a new container does not use up the look.
			if !f.Ignored && !subject.Ended && now.Mono.Sub(subject.Throttled) < Interval && float64(judged.Long) > judged.Budget*float64(advice.Window) {
				worthALook = append(worthALook, subject.Path)
			}
		}
		findings[subject.Name] = f
	}
	m.findings.Store(&findings)
	m.look(now.Mono, worthALook)
}

func judge(c advice.Case, limitChanged stall.Time) *advice.Explanation {
	judged := advice.Assess(c, 0)
	// A new limit is judged by itself as soon as there is enough of it. A kill is never left out.
	if limitChanged > judged.Range.Start && c.Now.Mono.Sub(limitChanged) >= Interval && judged.Verdict != advice.OOMKilled {
		return advice.Assess(c, limitChanged)
	}
	return judged
}

func (f *Finding) suggest(c advice.Case, ratio float64, limitChanged stall.Time, before Finding) {
	if f.Ignored || (f.Verdict != advice.Throttled && f.Verdict != advice.PodThrottled) {
		return
	}
	if before.Suggested != 0 && before.suggestedAt > limitChanged && c.Now.Mono.Sub(before.suggestedAt) < suggestionLife &&
		max(ratio/before.suggestedOn, before.suggestedOn/ratio) < stallChange {
		f.Suggested, f.suggestedAt, f.suggestedOn = before.Suggested, before.suggestedAt, before.suggestedOn
		return
	}
	c.NoTable = true
	f.Suggested, f.suggestedAt, f.suggestedOn = advice.Explain(c).Suggested(), c.Now.Mono, ratio
}
