package whatif

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

const (
	// idleSlack is how much longer than its work needs a period may have been free, and still
	// count as busy throughout: enforcement follows the tick.
	idleSlack = 8 * time.Millisecond
	// The use in this many periods either side of a backlog is taken to go on through it.
	neighbours = 3
)

// backlog is a stretch in which the container always had work waiting, so that the periods
// show how much arrived in it, and not when.
type backlog struct {
	stall.Interval
	work time.Duration
	// background is the part of work that arrived at the usual rate.
	background time.Duration
	// lead is how long after the start of its period it began.
	lead time.Duration
}

// demand is what is known of when a container's work arrived.
type demand struct {
	speed    float64
	backlogs []backlog
	// stalled counts the backlogs that a limit made. The others are bursts that got through.
	stalled int
	// usual is the median work of a backlog.
	usual time.Duration
	// loose is the work of periods with no backlog, each piece somewhere in its period.
	loose []arrival
}

type arrival struct {
	at   stall.Time
	work time.Duration
}

func (d *demand) takes(work time.Duration) time.Duration {
	return time.Duration(float64(work) / d.speed)
}

func infer(t *Trace) *demand {
	d := &demand{speed: t.Parallelism()}
	// calm is the work of each period that belongs to no backlog.
	calm := make([]time.Duration, len(t.periods))
	var (
		open bool
		free stall.Set
	)
	for i := range t.periods {
		p := &t.periods[i]
		continues := i > 0 && t.periods[i-1].End == p.Start
		free = t.free(p, free)
		open, calm[i] = d.addPeriod(p, free, open && continues)
	}
	d.estimateBackground(t.periods, calm)
	d.stalled = len(d.backlogs)
	d.joinBursts(t.periods, calm)
	works := []time.Duration{1}
	for _, b := range d.backlogs {
		works = append(works, b.work)
	}
	slices.Sort(works)
	d.usual = max(1, works[len(works)/2])
	random := rand.New(rand.NewPCG(1, 2))
	for i, work := range calm {
		d.loose = d.scatter(d.loose, t.periods[i].Interval, work, random)
	}
	return d
}

// addPeriod gives a period's work to backlogs, and returns whether one is open at its end and
// what work is left over.
func (d *demand) addPeriod(p *stall.Period, free stall.Set, open bool) (bool, time.Duration) {
	var longest stall.Interval
	for _, part := range free {
		if part.Length() > longest.Length() {
			longest = part
		}
	}
	freeTime := free.Overlap(p.Interval)
	if freeTime == p.Length() && !open {
		return false, p.Used
	}
	idle := freeTime - d.takes(p.Used)
	if idle <= idleSlack {
		d.extend(open, p.Interval, p.Used)
		return true, 0
	}
	// The queue ran empty, most likely in the longest free part. In the other parts it was full.
	busyIn := func(part stall.Interval) time.Duration { return time.Duration(float64(free.Overlap(part)) * d.speed) }
	before, after := stall.Interval{Start: p.Start, End: longest.Start}, stall.Interval{Start: longest.End, End: p.End}
	rest := max(0, p.Used-busyIn(before)-busyIn(after))
	drains, fills := open || before.Length() > 0, after.Length() > 0
	if drains {
		share := rest
		if fills {
			share /= 2
		}
		before.End = before.End.Add(d.takes(share))
		d.extend(open, before, min(p.Used, busyIn(stall.Interval{Start: p.Start, End: longest.Start})+share))
		rest -= share
	}
	if fills {
		d.extend(false, stall.Interval{Start: after.Start.Add(-d.takes(rest)), End: p.End}, min(p.Used, busyIn(after)+rest))
	}
	return fills, 0
}

func (d *demand) extend(open bool, by stall.Interval, work time.Duration) {
	if !open {
		d.backlogs = append(d.backlogs, backlog{Interval: by})
	}
	last := &d.backlogs[len(d.backlogs)-1]
	last.End = by.End
	last.work += work
}

// estimateBackground also gives a backlog that begins with its period the work just before it.
func (d *demand) estimateBackground(periods []stall.Period, calm []time.Duration) {
	first := 0
	for i := range d.backlogs {
		b := &d.backlogs[i]
		for periods[first].End <= b.Start && first < len(periods)-1 {
			first++
		}
		length := periods[first].Length()
		lead := first > 0 && b.Start == periods[first].Start && periods[first-1].End == b.Start
		around := stall.Interval{Start: periods[first].Start.Add(-neighbours * length), End: b.End.Add((neighbours + 1) * length)}
		var nearby time.Duration
		for j := max(0, first-neighbours); j < len(periods) && periods[j].End <= around.End; j++ {
			if periods[j].End > around.Start && (!lead || j != first-1) {
				nearby += calm[j]
			}
		}
		b.lead = max(0, b.Start.Sub(periods[first].Start))
		usual := nearby / (2 * neighbours)
		if lead && calm[first-1] > usual {
			head := calm[first-1] - usual
			calm[first-1], b.work, b.Start = usual, b.work+head, b.Start.Add(-d.takes(head))
		}
		b.background = min(b.work, time.Duration(float64(usual)*float64(b.Length())/float64(length)))
	}
}

// joinBursts finds lone bursts that lay across the end of a period. In another phase all of
// one would fall into a single period.
func (d *demand) joinBursts(periods []stall.Period, calm []time.Duration) {
	for i := 1; i < len(periods); i++ {
		work, boundary := calm[i-1]+calm[i], periods[i].Start
		quiet := func(j int, touches bool) bool { return !touches || periods[j].Used < work/20 }
		if calm[i-1] > 0 && calm[i] > 0 && periods[i-1].End == boundary && min(calm[i-1], calm[i]) >= work/20 &&
			quiet(i-2, i > 1 && periods[i-2].End == periods[i-1].Start) && quiet(i+1, i+1 < len(periods) && periods[i+1].Start == periods[i].End) {
			burst := stall.Interval{Start: boundary.Add(-d.takes(calm[i-1])), End: boundary.Add(d.takes(calm[i]))}
			d.backlogs = append(d.backlogs, backlog{Interval: burst, work: work})
			calm[i-1], calm[i] = 0, 0
		}
	}
}
