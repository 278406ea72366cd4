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

// maxLumps bounds the work of replaying one backlog.
const maxLumps = 1000

// guess is a view of when the work of a backlog arrived: some flowed in throughout, and the
// rest came in lumps, which stall more.
type guess struct {
	// surge is how many times the background flowed in. A backlog forms when more than usual arrives.
	surge float64
	// late is the share of the rest that flowed in too.
	late float64
	// lump is the size of one, in usual backlogs: one that is larger than usual is most likely
	// several that ran together. With 0, all of it came at the start.
	lump float64
}

// The figures were fitted to the benchmark's workloads, simulated and real.
var (
	likely   = guess{surge: 3, lump: 1.1}
	cautious = guess{surge: 3}
	worst    = guess{surge: 1.5}
	best     = guess{surge: 5, late: 0.2, lump: 0.7}
)

// arrivals returns the work in time order. shift moves the backlogs against the periods,
// whose phase is chance.
func (d *demand) arrivals(g guess, shift time.Duration) []arrival {
	random := rand.New(rand.NewPCG(3, uint64(shift)))
	var placed []arrival
	for _, b := range d.backlogs {
		flowing := min(b.work, time.Duration(float64(b.background)*g.surge))
		flowing += time.Duration(float64(b.work-flowing) * g.late)
		lumps := 1
		if g.lump > 0 {
			lumps = max(1, int(min(maxLumps, float64(b.work-flowing)/(g.lump*float64(d.usual))+0.5)))
		}
		for _, offset := range busyOffsets(lumps, b.Length(), random) {
			placed = append(placed, arrival{b.Start.Add(shift + offset), (b.work - flowing) / time.Duration(lumps)})
		}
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

// busyOffsets returns when n equal lumps may have come, by chance, if together they kept a
// queue busy for length. Of n random points on a circle, exactly one is such a beginning.
func busyOffsets(n int, length time.Duration, random *rand.Rand) []time.Duration {
	if n == 1 || length <= 0 {
		return make([]time.Duration, n)
	}
	offsets := make([]time.Duration, n)
	for i := range offsets {
		offsets[i] = time.Duration(random.Int64N(int64(length)))
	}
	slices.Sort(offsets)
	first, each := 0, length/time.Duration(n)
	for i, offset := range offsets {
		if offset-time.Duration(i)*each > offsets[first]-time.Duration(first)*each {
			first = i
		}
	}
	begin := offsets[first]
	for i := range offsets {
		offsets[i] = (offsets[i] - begin + length) % length
	}
	return offsets
}
