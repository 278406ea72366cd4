package whatif

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// Work of which only the interval is known is cut into pieces of about this size, and at most
// maxPieces for each 100 ms.
const (
	pieceSize = 7500 * time.Microsecond
	maxPieces = 6
)

// guess is a view of when the work of a backlog arrived: some flowed in throughout, and the
// rest came at the start, which stalls more.
type guess struct {
	// surge is how many times the background flowed in. A backlog forms when more than usual arrives.
	surge float64
	// late is the share of the rest that flowed in too.
	late float64
	// lasting is such a share for a backlog of longBacklog or more, and less of it holds for a
	// shorter one. One lump of work seldom takes seconds to clear, and a busy spell does.
	lasting float64
}

const longBacklog = time.Second

// The figures were fitted to other cases of the benchmark's workloads, simulated and real.
var (
	likely   = guess{surge: 3.75, lasting: 0.33}
	cautious = guess{surge: 3}
	worst    = guess{surge: 1}
	best     = guess{surge: 6, late: 0.35, lasting: 0.6}
)

// arrivals returns the work in time order. shift moves the backlogs against the periods,
// whose phase is chance.
func (d *demand) arrivals(g guess, shift time.Duration) []arrival {
	random := rand.New(rand.NewPCG(3, uint64(shift)))
	var placed []arrival
	for _, b := range d.backlogs {
		flowing := min(b.work, time.Duration(float64(b.background)*g.surge))
		late := max(g.late, g.lasting*min(1, float64(b.Length())/float64(longBacklog)))
		flowing += time.Duration(float64(b.work-flowing) * late)
		placed = append(placed, arrival{b.Start.Add(shift), b.work - flowing})
		placed = d.scatter(placed, stall.Interval{Start: b.Start.Add(shift - b.lead), End: b.End.Add(shift)}, flowing, random)
	}
	slices.SortFunc(placed, byTime)
	return merge(placed, d.loose)
}

func merge(a, b []arrival) []arrival {
	all := make([]arrival, 0, len(a)+len(b))
	for len(a) > 0 && len(b) > 0 {
		if a[0].at <= b[0].at {
			all, a = append(all, a[0]), a[1:]
		} else {
			all, b = append(all, b[0]), b[1:]
		}
	}
	return append(append(all, a...), b...)
}

// scatter adds work as pieces at random times, early enough to be done within the interval.
func (d *demand) scatter(arrivals []arrival, within stall.Interval, work time.Duration, random *rand.Rand) []arrival {
	if work <= 0 {
		return arrivals
	}
	pieces := min((work+pieceSize-1)/pieceSize, maxPieces*min(1000, 1+within.Length()/(100*time.Millisecond)))
	room := max(0, within.Length()-d.takes(work)) + 1
	offsets := len(arrivals)
	for range pieces {
		arrivals = append(arrivals, arrival{within.Start.Add(time.Duration(random.Int64N(int64(room)))), work / pieces})
	}
	slices.SortFunc(arrivals[offsets:], byTime)
	for i := range arrivals[offsets:] {
		arrivals[offsets+i].at += stall.Time(d.takes(work/pieces)) * stall.Time(i)
	}
	return arrivals
}

func byTime(a, b arrival) int { return cmp.Compare(a.at, b.at) }
