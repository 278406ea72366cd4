package tracer

import (
	"cmp"
	"slices"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/probe"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// defaultPeriod is the kernel's, and the length of inferred periods with no CPU limit.
const defaultPeriod = 100 * time.Millisecond

// timeline holds what is known of one entity until it is final, and then emits it in order.
type timeline struct {
	periods []stall.Period
	held    [stall.CPUCauses]stall.Set
	memory  []stall.Span
	spends  []probe.Spend
	notes   []stall.Event // all other events
	// throttled has the CPU stalls since the last sample, emitted or not.
	throttled stall.Set

	// limit and shared describe inferred periods.
	limit  stall.Bandwidth
	shared bool

	start     stall.Time
	emitted   stall.Time // nothing may be added before this
	periodEnd stall.Time // of the last period emitted
	latest    stall.Time // of anything added
	closed    bool

	// Reused, so that emitting allocates nothing.
	period stall.Period
	spans  []stall.Span
}

func newTimeline(start stall.Time) timeline {
	return timeline{start: start, emitted: start, latest: start}
}

func (l *timeline) addPeriod(p stall.Period) {
	p.Start = max(p.Start, l.periodEnd, l.start)
	if n := len(l.periods); n > 0 {
		p.Start = max(p.Start, l.periods[n-1].End)
	}
	if p.Length() > 0 && p.End >= l.emitted {
		l.periods = append(l.periods, p)
		l.latest = max(l.latest, p.End)
	}
}

// addWait adds a CPU stall, of which any part may have been added before.
func (l *timeline) addWait(cause stall.Cause, wait stall.Interval) {
	wait.Start = max(wait.Start, l.emitted)
	l.held[cause].Add(wait)
	l.throttled.Add(wait)
	l.latest = max(l.latest, wait.End)
}

func (l *timeline) addMemory(span stall.Span) {
	span.Start = max(span.Start, l.emitted)
	if span.Held = min(span.Held, span.Length()); span.Held > 0 {
		l.memory = append(l.memory, span)
		l.latest = max(l.latest, span.End)
	}
}

// addNote keeps the event, whose time must not be final yet.
func (l *timeline) addNote(event stall.Event) {
	at := len(l.notes)
	for at > 0 && l.notes[at-1].At() > event.At() {
		at--
	}
	l.notes = slices.Insert(l.notes, at, event)
	l.latest = max(l.latest, event.At())
}

// close ends the timeline. Nothing may be added afterwards.
func (l *timeline) close(at stall.Time) {
	l.latest, l.closed = max(l.latest, at), true
}

// flush emits what lies before final. By then, every period and wait that starts earlier
// must have been added. A closed timeline emits all that it has, and its End.
func (l *timeline) flush(final stall.Time, id stall.ID, sink stall.Sink) {
	if l.closed {
		l.flushUntil(stall.Never, id, sink)
		sink.Emit(id, &stall.End{Instant: stall.Instant{Time: l.latest}})
		return
	}
	l.flushUntil(final, id, sink)
	trim(&l.periods)
	trim(&l.memory)
	trim(&l.notes)
	trim(&l.throttled)
	for cause := range l.held {
		trim(&l.held[cause])
	}
}

// trim gives back the room that a backlog took, such as a full ring's.
func trim[List ~[]Item, Item stall.Event](list *List) {
	if cap(*list) > max(256, 8*len(*list)) {
		*list = append(List(nil), *list...)
	}
}

func (l *timeline) flushUntil(final stall.Time, id stall.ID, sink stall.Sink) {
	room := l.periods[:0]
	for {
		first := l.firstStall()
		if !l.nextPeriod(first) || l.period.End > final {
			l.emitNotes(min(final, first), id, sink)
			l.periods = append(room, l.periods...)
			return
		}
		if !l.period.Inferred {
			l.periods = l.periods[1:]
		}
		stalled := false
		if first < l.period.End {
			l.cutSpans()
			for i := range l.spans {
				l.emit(&l.spans[i], id, sink)
				stalled = stalled || l.spans[i].Cause.IsCPU()
			}
		}
		if threads := l.cutSpenders(); stalled && len(threads) > 0 {
			l.emit(&stall.Spenders{Interval: l.period.Interval, Threads: topSpenders(threads)}, id, sink)
		}
		l.emit(&l.period, id, sink)
		l.periodEnd = l.period.End
	}
}

func (l *timeline) firstStall() stall.Time {
	first := stall.Never
	for _, set := range l.held {
		if len(set) > 0 {
			first = min(first, set[0].Start)
		}
	}
	for _, span := range l.memory {
		first = min(first, span.Start)
	}
	return first
}

// nextPeriod sets l.period to the next real period, or to an inferred one if the stall
// at first comes before that.
func (l *timeline) nextPeriod(first stall.Time) bool {
	length := cmp.Or(l.limit.Period, defaultPeriod)
	// Timers jitter. A leftover this short joins its neighbour.
	sliver := length / 10
	end := stall.Never
	if l.closed {
		end = l.latest
	}
	if len(l.periods) > 0 {
		end = l.periods[0].Start
		if end.Add(-sliver) <= first {
			l.period = l.periods[0]
			l.period.Start = min(l.period.Start, first)
			return true
		}
	}
	if first == stall.Never {
		return false
	}
	start := first
	if l.periodEnd != 0 {
		// A stopped timer keeps its phase.
		start = first.Add(-(first.Sub(l.periodEnd) % length))
	}
	if start.Add(length+sliver) < end {
		end = start.Add(length)
	}
	l.period = stall.Period{Interval: stall.Interval{Start: start, End: end}, Quota: l.limit.Quota, Shared: l.shared, Inferred: true}
	return true
}

// cutSpans moves the stalls of l.period into l.spans, in order of their ends.
func (l *timeline) cutSpans() {
	bounds := l.period.Interval
	l.spans = l.spans[:0]
	for cause := range stall.CPUCauses {
		set := &l.held[cause]
		for _, earlier := range l.spans {
			set.Remove(earlier.Interval)
		}
		for _, wait := range *set {
			if wait = wait.Clip(bounds); wait.Length() > 0 {
				l.spans = append(l.spans, stall.Span{Interval: wait, Cause: cause, Held: wait.Length()})
			}
		}
		set.Remove(bounds)
	}
	l.cutMemory(bounds)
	slices.SortFunc(l.spans, func(a, b stall.Span) int { return cmp.Compare(a.End, b.End) })
}

// cutMemory merges the memory stalls within bounds into one span for each cause.
func (l *timeline) cutMemory(bounds stall.Interval) {
	var merged [stall.Causes]stall.Span
	rest := l.memory[:0]
	for _, span := range l.memory {
		if inside, share := span.Clip(bounds), span.Share(span.Held, bounds); share > 0 {
			into := &merged[span.Cause]
			throttled := into.Throttled + l.throttledPart(inside, share)
			if into.Held > 0 {
				inside = stall.Interval{Start: min(into.Start, inside.Start), End: max(into.End, inside.End)}
			}
			*into = stall.Span{Interval: inside, Cause: span.Cause, Held: min(into.Held+share, inside.Length())}
			into.Throttled = min(throttled, into.Held)
			span.Held -= share
		}
		if span.Start = max(span.Start, bounds.End); span.Held > 0 && span.Length() > 0 {
			rest = append(rest, span)
		}
	}
	l.memory = rest
	for _, span := range merged {
		if span.Held > 0 {
			l.spans = append(l.spans, span)
		}
	}
}

// throttledPart estimates how much of a memory stall, spread over an interval, was CPU stall too.
func (l *timeline) throttledPart(within stall.Interval, held time.Duration) time.Duration {
	return within.Share(held, stall.Interval{Start: within.Start, End: within.Start.Add(l.throttled.Overlap(within))})
}

// settle completes a note with the CPU stalls, which were not all known when it was made.
// It returns false if the note no longer holds.
func (l *timeline) settle(note stall.Event) bool {
	switch e := note.(type) {
	case *stall.Sample:
		e.Throttled = l.throttled.Overlap(e.Interval) > 0
		l.throttled.Remove(stall.Interval{End: e.Start})
	case *stall.CoarseSpan:
		e.Throttled = l.throttledPart(e.Interval, e.Held)
	case *stall.Contention:
		return l.throttled.Overlap(e.Interval) == 0
	}
	return true
}

func (l *timeline) emit(event stall.Event, id stall.ID, sink stall.Sink) {
	l.emitNotes(event.At(), id, sink)
	sink.Emit(id, event)
	l.emitted = event.At()
}

func (l *timeline) emitNotes(until stall.Time, id stall.ID, sink stall.Sink) {
	for len(l.notes) > 0 && l.notes[0].At() <= until {
		note := l.notes[0]
		l.notes = slices.Delete(l.notes, 0, 1)
		if l.settle(note) {
			sink.Emit(id, note)
			l.emitted = max(l.emitted, note.At())
		}
	}
}
