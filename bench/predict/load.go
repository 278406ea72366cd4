package main

import (
	"encoding/csv"
	"math"
	"math/rand/v2"
	"os"
	"time"

	"github.com/throttle-trace/throttle-trace/test/sim"
)

// load is the work of one run.
type load struct {
	jobs    []sim.Job
	threads int
	length  time.Duration
}

func (l load) meanMillicores() float64 {
	var total time.Duration
	for _, j := range l.jobs {
		total += j.Cost
	}
	return 1000 * float64(total) / float64(l.length)
}

// arrivals gives the times of jobs. Draw 0 is what is recorded, and draw 1 is fresh.
type arrivals func(random *rand.Rand, draw int, length time.Duration) []time.Duration

func scale(d time.Duration, by float64) time.Duration { return time.Duration(float64(d) * by) }

func periodic(every time.Duration) arrivals {
	return func(random *rand.Rand, _ int, length time.Duration) (times []time.Duration) {
		for at := scale(every, random.Float64()); at < length; at += every {
			times = append(times, at)
		}
		return times
	}
}

// clumps is Poisson arrivals of groups of up to size jobs, within about spread of one another.
func clumps(perSecond float64, size int, spread time.Duration) arrivals {
	return func(random *rand.Rand, _ int, length time.Duration) (times []time.Duration) {
		for at := time.Duration(0); ; {
			at += scale(time.Second, random.ExpFloat64()/perSecond)
			for range 1 + random.IntN(size) {
				if at += scale(spread, random.ExpFloat64()/float64(size)); at >= length {
					return times
				}
				times = append(times, at)
			}
		}
	}
}

func poisson(perSecond float64) arrivals { return clumps(perSecond, 1, 0) }

// recorded replays windows of a log at four times its speed. Without a log it is clumps.
func recorded(log []time.Duration, window int) arrivals {
	if len(log) == 0 {
		return clumps(1, 20, 500*time.Millisecond)
	}
	return func(_ *rand.Rand, draw int, length time.Duration) (times []time.Duration) {
		const speed = 4
		total := log[len(log)-1]
		start := log[window*997%len(log)] + time.Duration(draw)*length*speed
		for lap := time.Duration(0); lap < start+length*speed; lap += total {
			for _, at := range log {
				if at = (at + lap - start) / speed; at >= 0 && at < length {
					times = append(times, at)
				}
			}
		}
		return times
	}
}

// readLog reads the times in the first column of a CSV file with a header.
func readLog(path string) (offsets []time.Duration) {
	if path == "" {
		return nil
	}
	file, err := os.Open(path)
	check(err)
	rows, err := csv.NewReader(file).ReadAll()
	check(err)
	var first time.Time
	for i, row := range rows[1:] {
		at, err := time.Parse(time.DateTime, row[0])
		if check(err); i == 0 {
			first = at
		}
		offsets = append(offsets, at.Sub(first))
	}
	return offsets
}

// workload is a family of loads.
type workload struct {
	name     string
	arrivals arrivals
	cost     time.Duration
	// tail is the spread of the logarithm of costs.
	tail    float64
	threads int
	seed    uint64
}

func (w workload) load(draw int, length time.Duration) load {
	l, random := load{threads: w.threads, length: length}, rand.New(rand.NewPCG(w.seed, uint64(draw)))
	for _, at := range w.arrivals(random, draw, length) {
		l.jobs = append(l.jobs, sim.Job{At: at, Cost: scale(w.cost, math.Exp(w.tail*random.NormFloat64()))})
	}
	return l
}
