package advice

import (
	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// CaseOf completes a case with the events that a history has of a container within an interval.
func CaseOf(subject *history.Subject, families history.Families, within stall.Interval, c Case) Case {
	events := func(of *history.Subject) Events {
		return func(after stall.Time, sink stall.Sink) {
			of.ReplayWithin(stall.Interval{Start: max(after, within.Start), End: within.End}, sink)
		}
	}
	c.Events, c.Siblings = events(subject), nil
	for _, sibling := range families.Siblings(subject) {
		c.Siblings = append(c.Siblings, events(sibling))
	}
	return c
}
