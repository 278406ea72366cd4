package history

import (
	"cmp"
	"path"
	"slices"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

const (
	// seam is the most that lies between two parts of what was seen without a break.
	seam = time.Second
	// maxFamily is how many containers under one parent are replayed together. Of more, each is replayed alone.
	maxFamily = 16
)

// Subject is a container through all its restarts, for as long as it was seen without a break.
type Subject struct {
	// Entity is its last run, but with the times of all of them.
	Entity
	history *History
	runs    []run
}

type run struct {
	id, node stall.ID
}

// Subjects returns the containers that match a filter, in order of their names and then of time.
func (h *History) Subjects(filter stall.Filter) []*Subject { return h.SubjectsAfter(filter, 0) }

// SubjectsAfter leaves out the runs that ended before a time.
func (h *History) SubjectsAfter(filter stall.Filter, after stall.Time) []*Subject {
	var (
		subjects []*Subject
		node     stall.ID
		entities = h.EntitiesAfter(stall.Filter{}, after)
		byName   = make(map[stall.Name]*Subject, len(entities))
	)
	for _, entity := range entities {
		if entity.Kind == stall.Node {
			node = entity.ID // it starts before its containers
		}
		if entity.Kind != stall.Container || !filter.Matches(&entity.Identity) {
			continue
		}
		subject := byName[entity.Name]
		if subject != nil && subject.goesOnAs(&entity) {
			entity.Since, entity.Stalled, entity.Throttled = subject.Since, max(entity.Stalled, subject.Stalled), max(entity.Throttled, subject.Throttled)
		} else {
			subject = &Subject{history: h}
			byName[entity.Name], subjects = subject, append(subjects, subject)
		}
		subject.Entity, subject.runs = entity, append(subject.runs, run{entity.ID, node})
	}
	slices.SortStableFunc(subjects, func(a, b *Subject) int { return a.Compare(b.Name) })
	return subjects
}

// goesOnAs is false after time that was not kept, which must not count as time without a stall.
func (s *Subject) goesOnAs(next *Entity) bool {
	pause := next.Since.Sub(s.Until)
	return pause <= seam || (next.Since.Sub(next.Created) <= seam && pause <= Linger)
}

// LastRun returns the subject without its earlier runs.
func (s *Subject) LastRun() *Subject {
	last := *s
	last.runs = s.runs[len(s.runs)-1:]
	return &last
}

// Replay emits its runs after a time.
func (s *Subject) Replay(after stall.Time, sink stall.Sink) {
	s.ReplayWithin(stall.From(after), sink)
}

// ReplayWithin emits its runs one after another, as History.Replay does. The node's gaps
// concern it too, and come at the end of each run's other events.
func (s *Subject) ReplayWithin(within stall.Interval, sink stall.Sink) {
	for _, r := range s.runs {
		var (
			lived stall.Interval
			end   *stall.End
		)
		s.history.replayWithin(r.id, within, stall.SinkFunc(func(id stall.ID, event stall.Event) {
			if e, isEnd := event.(*stall.End); isEnd {
				end = new(*e)
				return
			}
			lived = stall.Interval{Start: cmp.Or(lived.Start, event.At()), End: event.At()}
			sink.Emit(id, event)
		}))
		s.history.replayWithin(r.node, lived, stall.SinkFunc(func(_ stall.ID, event stall.Event) {
			if gap, isGap := event.(*stall.Gap); isGap && r.node != r.id {
				sink.Emit(r.id, gap)
			}
		}))
		if end != nil {
			sink.Emit(r.id, end)
		}
	}
}

// Families holds containers by the cgroup above them, whose quota they share.
type Families map[string][]*Subject

// NewFamilies sorts containers into families.
func NewFamilies(subjects []*Subject) Families {
	families := Families{}
	for _, subject := range subjects {
		parent := path.Dir(subject.Path)
		families[parent] = append(families[parent], subject)
	}
	return families
}

// Siblings returns the others of a container's family that ran beside it.
func (f Families) Siblings(of *Subject) []*Subject {
	siblings := slices.DeleteFunc(slices.Clone(f[path.Dir(of.Path)]), func(other *Subject) bool {
		return other.Name == of.Name || (other.Ended && other.Until < of.Since) || (of.Ended && of.Until < other.Since)
	})
	if len(siblings) >= maxFamily {
		return nil
	}
	return siblings
}
