package advice

import (
	"cmp"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/kube"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
	"github.com/throttle-trace/throttle-trace/pkg/whatif"
)

// minSteady is how much must be left for start-up, or time under an earlier limit, to be left out.
const minSteady = 10 * time.Second

// Events replays a container from a time on, as history does. A restart is a second Start.
type Events func(after stall.Time, sink stall.Sink)

// Case is all that is known of a container.
type Case struct {
	Events Events
	// Siblings are the other containers under its parent cgroup.
	Siblings []Events
	// Now is how far the events reach, for a container that has not ended.
	Now stall.Anchor
	// Budget is 0 for the pod's own, or else the default.
	Budget float64
	// Pod is nil without API access.
	Pod *kube.Surroundings
	// WorkingSets has the bytes in use of the node's pods, by UID.
	WorkingSets map[string]int64
	// Requests is the container's request log, or nil.
	Requests *RequestLog
	// Brief leaves out the what-if table of a container that needs no remedy.
	Brief bool
	// NoTable leaves it out of any, and keeps the remedy. VerdictOnly predicts nothing at all.
	NoTable, VerdictOnly bool
}

// Explanation answers how long a container stood still, why, and what should change.
type Explanation struct {
	// Summary is of the time that was judged.
	*Summary
	Anchor  stall.Anchor
	Budget  float64
	Verdict Verdict
	// Whole is of all the events. It differs from Summary where start-up, or time under an earlier limit, was left out.
	Whole   *Summary
	LeftOut Stage
	// InStartUp says that there is nothing but start-up to judge.
	InStartUp bool
	// CreatedMillicores is the CPU limit that the container began with, as far as is known.
	CreatedMillicores int64

	Forecast
	Remedy Remedy
	// Notes follow from the pod's spec.
	Notes    []string
	Requests *RequestImpact
}

// Stage is a part of a container's life that says little of how it fares now.
type Stage string

// The stages.
const (
	Starting     Stage = "start-up"
	EarlierLimit Stage = "an earlier limit"
)

// life notes the turning points of a container, and passes its events on as those of one run.
type life struct {
	sink                  stall.Sink
	starts                int
	ended                 bool
	created, limitChanged stall.Time
	first, last           stall.Bandwidth
}

func (l *life) Emit(id stall.ID, event stall.Event) {
	switch e := event.(type) {
	case *stall.Start:
		l.created, l.ended = e.Created, false
		if l.starts++; l.starts > 1 {
			return
		}
	case *stall.End:
		l.ended = true
	case *stall.Limits:
		limit := cmp.Or(e.Own.CPU, e.Ancestors.CPU)
		if l.last.Limited() && limit != l.last {
			l.limitChanged = e.Time
		}
		l.first, l.last = cmp.Or(l.first, limit), limit
	}
	l.sink.Emit(id, event)
}

func (c *Case) summarise(after stall.Time) (*Summary, *life) {
	summary := &Summary{}
	l := &life{sink: summary}
	if c.Events(after, l); !l.ended {
		summary.Range.End = max(summary.Range.End, c.Now.Mono)
	}
	return summary, l
}

func trace(events Events, within stall.Interval) *whatif.Trace {
	t := &whatif.Trace{}
	events(within.Start, &life{sink: t})
	t.Range = within
	return t
}

// Model replays the time that a summary is of.
func (c *Case) Model(of *Summary) *whatif.Model {
	var siblings []*whatif.Trace
	for _, sibling := range c.Siblings {
		if of.Limits.Ancestors.CPU.Limited() {
			siblings = append(siblings, trace(sibling, of.Range))
		}
	}
	return whatif.New(trace(c.Events, of.Range), siblings, LongStall)
}

// Assess gives the verdict on the time after from, whatever stage of life that is. It predicts nothing.
func Assess(c Case, from stall.Time) *Explanation {
	summary, _ := c.summarise(from)
	e := &Explanation{Summary: summary, Whole: summary, Anchor: c.Now, Budget: c.budget()}
	e.Verdict = e.judge()
	return e
}

// Explain judges a container.
func Explain(c Case) *Explanation {
	whole, lived := c.summarise(0)
	e := &Explanation{Summary: whole, Whole: whole, Anchor: c.Now, Budget: c.budget(), CreatedMillicores: lived.first.Millicores()}
	if c.Pod != nil {
		e.CreatedMillicores = cmp.Or(c.Pod.TemplateLimits[whole.Container], e.CreatedMillicores)
	}
	from, steady := whole.Range.Start, c.startUpEnd(whole, lived)
	e.InStartUp = steady > from && whole.Range.End.Sub(steady) < minSteady
	if steady > from && !e.InStartUp {
		from, e.LeftOut = steady, Starting
	}
	if lived.limitChanged > from && whole.Range.End.Sub(lived.limitChanged) >= minSteady {
		from, e.LeftOut = lived.limitChanged, EarlierLimit
	}
	if e.LeftOut != "" {
		e.Summary, _ = c.summarise(from)
	}

	e.Verdict = e.judge()
	if c.Pod != nil && c.Pod.Own.CPU.Limit > 0 && e.Verdict == Throttled && e.Limits.Own.CPU == e.Limits.Ancestors.CPU {
		e.Verdict = PodThrottled
	}
	var model *whatif.Model
	switch {
	case !e.Limits.Binding().CPU.Limited() || (c.Brief && e.Verdict == Healthy):
	case c.VerdictOnly:
		e.Refusal = "it is one of many; name it to have that worked out"
	default:
		model = c.Model(e.Summary)
		e.Forecast = e.forecast(model, !c.NoTable)
	}
	e.Remedy = e.remedy(model, c.Pod)
	if c.Pod != nil {
		e.Notes = e.podNotes(&c)
	}
	if c.Requests != nil {
		e.Requests = requestImpact(&c, whole.Range)
	}
	return e
}

func (c *Case) budget() float64 {
	var annotated float64
	if c.Pod != nil {
		annotated, _ = ParseBudget(c.Pod.Annotations[stall.BudgetAnnotation])
	}
	return cmp.Or(c.Budget, annotated, DefaultBudget)
}

// startUpEnd is 0 outside pods, and where nothing tells when the container began.
func (c *Case) startUpEnd(whole *Summary, lived *life) stall.Time {
	if c.Pod != nil && !lived.ended {
		if container := c.Pod.Container(whole.Container); container != nil && container.ID != "" {
			// A container that has stopped being Ready is in trouble, and not starting.
			if age := c.Now.Wall.Sub(container.Started); !container.Ready && age < 5*StartUp {
				return whole.Range.End
			}
			return c.Now.MonoTime(container.Started.Add(StartUp))
		}
	}
	if whole.Pod == "" || lived.created == 0 {
		return 0
	}
	return lived.created.Add(StartUp)
}
