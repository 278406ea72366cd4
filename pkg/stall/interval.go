package stall

import (
	"slices"
	"sort"
	"time"
)

// Interval is the time from Start up to End.
type Interval struct {
	Start, End Time
}

// From is the interval that has no end. From(0) leaves nothing out.
func From(start Time) Interval { return Interval{start, Never} }

// At returns End: an event that covers an interval takes its place in the stream then.
func (i Interval) At() Time { return i.End }

// Length is zero for an interval that ends before it starts.
func (i Interval) Length() time.Duration { return max(0, i.End.Sub(i.Start)) }

// Clip returns the part of i that lies in bounds.
func (i Interval) Clip(bounds Interval) Interval {
	return Interval{max(i.Start, bounds.Start), min(i.End, bounds.End)}
}

// Share returns the part of amount, spread evenly over i, that lies in bounds.
func (i Interval) Share(amount time.Duration, bounds Interval) time.Duration {
	inside := i.Clip(bounds).Length()
	if inside == i.Length() {
		return amount
	}
	return time.Duration(float64(amount) * float64(inside) / float64(i.Length())).Truncate(time.Microsecond)
}

// Set is a union of intervals, in order. No two of them touch.
type Set []Interval

// Add puts i into the set.
func (s *Set) Add(i Interval) {
	if i.Length() == 0 {
		return
	}
	set := *s
	to := len(set)
	for to > 0 && set[to-1].Start > i.End {
		to--
	}
	from := to
	for ; from > 0 && set[from-1].End >= i.Start; from-- {
		i = Interval{min(i.Start, set[from-1].Start), max(i.End, set[from-1].End)}
	}
	*s = slices.Replace(set, from, to, i)
}

// Remove takes i out of the set.
func (s *Set) Remove(i Interval) {
	if i.Length() == 0 {
		return
	}
	set := *s
	from := 0
	for from < len(set) && set[from].End <= i.Start {
		from++
	}
	to := from
	for to < len(set) && set[to].Start < i.End {
		to++
	}
	if from == to {
		return
	}
	before, after := Interval{set[from].Start, i.Start}, Interval{i.End, set[to-1].End}
	*s = slices.Delete(set, from, to)
	s.Add(before)
	s.Add(after)
}

// Within returns the members that overlap i.
func (s Set) Within(i Interval) Set {
	s = s[sort.Search(len(s), func(n int) bool { return s[n].End > i.Start }):]
	return s[:sort.Search(len(s), func(n int) bool { return s[n].Start >= i.End })]
}

// Overlap returns how much of i lies in the set.
func (s Set) Overlap(i Interval) time.Duration {
	var total time.Duration
	for _, member := range s.Within(i) {
		total += member.Clip(i).Length()
	}
	return total
}
