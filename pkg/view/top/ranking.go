// Package top ranks containers by the time that they lose, on a screen or once.
package top

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/advice"
	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// row is a container over a window.
type row struct {
	*advice.Explanation
	// of is all that is known of it.
	of advice.Case
	// seconds holds the time lost in each sixtieth of the window, to CPU limits and to memory.
	seconds [2][60]time.Duration
	window  stall.Interval
	ended   bool
}

// rank judges the containers that ran in a window.
func rank(h *history.History, window stall.Interval) []*row {
	var (
		subjects = h.Subjects(stall.Filter{})
		families = history.NewFamilies(subjects)
		clock    = h.Latest()
		rows     []*row
	)
	for _, subject := range subjects {
		if subject.Since >= window.End || (subject.Ended && subject.Until <= window.Start) {
			continue
		}
		r := &row{window: window, ended: subject.Ended && subject.Until < window.End.Add(-time.Second)}
		r.of = advice.CaseOf(subject, families, window, advice.Case{Now: stall.Anchor{Mono: window.End, Wall: clock.WallTime(window.End)}})
		tapped := r.of
		tapped.Events = func(after stall.Time, sink stall.Sink) {
			r.of.Events(after, stall.SinkFunc(func(id stall.ID, event stall.Event) {
				r.note(event)
				sink.Emit(id, event)
			}))
		}
		r.Explanation, rows = advice.Assess(tapped, 0), append(rows, r)
	}
	return rows
}

func (r *row) note(event stall.Event) {
	span := stall.SpanOf(event)
	if span == nil || span.Cause == stall.Reclaim {
		return
	}
	into, step := &r.seconds[0], max(1, r.window.Length()/60)
	if span.Cause.IsMemory() {
		into = &r.seconds[1]
	}
	for i := max(0, span.Start.Sub(r.window.Start)/step); i < 60 && r.window.Start.Add(i*step) < span.End; i++ {
		into[i] += span.Share(span.Held, stall.Interval{Start: r.window.Start.Add(i * step), End: r.window.Start.Add((i + 1) * step)})
	}
}

func (r *row) memoryShare() float64 {
	lost, _ := r.MemoryStall()
	return r.OfWall(lost)
}

// lost is the larger of the two shares: they overlap, and must not be added.
func (r *row) lost() float64 { return max(r.OfWall(r.CPUStall()), r.memoryShare()) }

// pressure is the highest of its PSI shares.
func (r *row) pressure() (resource string, share float64) {
	for _, p := range r.Pressures(stall.Container) {
		if p.Kind == "some" && (resource == "" || r.OfWall(p.Lost) > share) {
			resource, share = p.Resource, r.OfWall(p.Lost)
		}
	}
	return resource, min(1, share)
}

// order is a way to sort. It is named for its column.
type order struct {
	column string
	value  func(*row) float64
}

func orders() []order {
	return []order{
		{"LOST", (*row).lost},
		{"LONGEST", func(r *row) float64 { return r.Longest.Seconds() }},
		{"USE/LIMIT", func(r *row) float64 { return r.Utilisation() }},
		{"PSI", func(r *row) float64 { _, share := r.pressure(); return share }},
		{"CONTAINER", func(*row) float64 { return 0 }},
	}
}

// arrange keeps the rows whose name or verdict has every word of a filter.
func arrange(rows []*row, by order, filter string) []*row {
	words := strings.Fields(strings.ToLower(filter))
	rows = slices.DeleteFunc(slices.Clone(rows), func(r *row) bool {
		text := strings.ToLower(r.String() + " " + string(r.Verdict))
		return slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(text, word) })
	})
	slices.SortStableFunc(rows, func(a, b *row) int { return cmp.Or(cmp.Compare(by.value(b), by.value(a)), a.Compare(b.Name)) })
	return rows
}

// extent is the time that a history covers.
func extent(h *history.History) stall.Interval {
	all := stall.Interval{Start: h.Latest().Mono, End: h.Latest().Mono}
	for _, entity := range h.Entities(stall.Filter{}) {
		all.Start = min(all.Start, entity.Since)
	}
	return all
}
