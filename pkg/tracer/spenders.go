package tracer

import (
	"cmp"
	"slices"

	"github.com/throttle-trace/throttle-trace/pkg/probe"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// maxSpenders is how many names a period keeps. The rest are added up under otherSpenders.
const (
	maxSpenders   = 8
	otherSpenders = "(others)"
)

func (l *timeline) addSpend(spend probe.Spend) {
	if spend.End > l.periodEnd && spend.Used > 0 {
		l.spends = append(l.spends, spend)
	}
}

// cutSpenders takes the spends up to the end of l.period, and returns those within it.
func (l *timeline) cutSpenders() (within []stall.Spender) {
	l.spends = slices.DeleteFunc(l.spends, func(spend probe.Spend) bool {
		// A spend has the period as planned, and l.period is as the timer fired.
		middle := spend.Start.Add(spend.Length() / 2)
		if l.period.Start <= middle && middle < l.period.End {
			within = append(within, spend.Spender)
		}
		return middle < l.period.End
	})
	return within
}

func topSpenders(threads []stall.Spender) []stall.Spender {
	mostFirst := func(a, b stall.Spender) int { return cmp.Compare(b.Used, a.Used) }
	slices.SortFunc(threads, mostFirst)
	var named []stall.Spender
	places := map[[2]string]int{}
	for _, thread := range threads {
		names := [2]string{thread.Process, thread.Thread}
		if place, seen := places[names]; seen {
			named[place].Count++
			named[place].Used += thread.Used
		} else {
			places[names], named = len(named), append(named, thread)
		}
	}
	slices.SortStableFunc(named, mostFirst)
	if len(named) <= maxSpenders {
		return named
	}
	others := stall.Spender{Process: otherSpenders, Thread: otherSpenders}
	for _, rest := range named[maxSpenders:] {
		others.Count += rest.Count
		others.Used += rest.Used
	}
	return append(named[:maxSpenders], others)
}
