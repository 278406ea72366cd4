package history

import (
	"cmp"
	"path"
	"slices"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// Subject is a container through all its restarts.
type Subject struct {
	// Identity is that of its last run.
	stall.Identity
	history *History
	runs    []stall.ID
	node    stall.ID
}

// Subjects returns the containers that match a filter, in order of their names.
func (h *History) Subjects(filter stall.Filter) []*Subject {
	var (
		subjects []*Subject
		node     stall.ID
	)
	byName := map[stall.Name]*Subject{}
	for _, entity := range h.Entities(stall.Filter{}) {
		if entity.Kind == stall.Node {
			node = entity.ID
		}
		if entity.Kind != stall.Container || !filter.Matches(&entity.Identity) {
			continue
		}
		subject := byName[entity.Name]
		if subject == nil {
			subject = &Subject{history: h, node: node}
			byName[entity.Name], subjects = subject, append(subjects, subject)
		}
		subject.Identity, subject.runs = entity.Identity, append(subject.runs, entity.ID)
	}
	slices.SortFunc(subjects, func(a, b *Subject) int { return cmp.Compare(a.String(), b.String()) })
	return subjects
}

// Parent returns the path of the cgroup above it.
func (s *Subject) Parent() string { return path.Dir(s.Path) }

// Replay emits its runs after a time, one after another, as History.Replay does. The node's
// gaps concern it too, and come at the end of each run's other events.
func (s *Subject) Replay(after stall.Time, sink stall.Sink) {
	for _, id := range s.runs {
		var (
			lived stall.Interval
			end   *stall.End
		)
		// Replay fails only on bytes that the history did not write itself.
		_ = s.history.Replay(id, after, stall.SinkFunc(func(id stall.ID, event stall.Event) {
			if e, isEnd := event.(*stall.End); isEnd {
				end = new(*e)
				return
			}
			lived = stall.Interval{Start: cmp.Or(lived.Start, event.At()), End: event.At()}
			sink.Emit(id, event)
		}))
		_ = s.history.Replay(s.node, lived.Start, stall.SinkFunc(func(_ stall.ID, event stall.Event) {
			if gap, isGap := event.(*stall.Gap); isGap && gap.End <= lived.End {
				sink.Emit(id, gap)
			}
		}))
		if end != nil {
			sink.Emit(id, end)
		}
	}
}
