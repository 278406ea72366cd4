package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/throttle-trace/throttle-trace/bench/stats"
	"github.com/throttle-trace/throttle-trace/pkg/advice"
	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/pkg/resize"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
	"github.com/throttle-trace/throttle-trace/test/sim"
)

const raceLength = time.Hour

// race is one load under one controller.
type race struct {
	container *sim.Container
	history   *history.History
	whole     advice.Summary
	seconds   []second
	limit     int64
	resizes   int
	// enough is when the limit last came up to the smallest that meets the budget.
	enough time.Duration
}

type second struct {
	used      time.Duration
	throttled bool
}

func runRace(l load, millicores int64, phase time.Duration, smallest float64, control controller) *race {
	r := &race{history: history.New(history.DefaultBytes), limit: millicores}
	r.container = l.start(phase, racer, stall.SinkFunc(func(id stall.ID, event stall.Event) {
		r.history.Emit(id, event)
		r.whole.Emit(id, event)
	}))
	setLimit(r.container, millicores)
	for elapsed := time.Second; elapsed <= l.length; elapsed += time.Second {
		used, throttled := r.whole.Charged, r.whole.ThrottledPeriods
		r.container.Run(time.Second)
		r.seconds = append(r.seconds, second{r.whole.Charged - used, r.whole.ThrottledPeriods > throttled})
		if float64(r.limit)*bisection < smallest {
			r.enough = elapsed
		}
		if wanted := control(r); wanted != r.limit {
			r.limit, r.resizes = wanted, r.resizes+1
			setLimit(r.container, wanted)
		}
	}
	return r
}

// standings holds a figure of each race.
type standings struct {
	met, times, stalls, resizes, ratios []float64
}

func (s *standings) add(r *race, l load, phase time.Duration, smallest float64) {
	met, took := 0.0, math.Inf(1)
	if simulatedRatio(l, r.limit, phase) <= advice.DefaultBudget {
		met, took = 1, r.enough.Seconds()
	}
	s.met, s.times, s.stalls = append(s.met, met), append(s.times, took), append(s.stalls, r.whole.CPUStall().Seconds())
	s.resizes, s.ratios = append(s.resizes, float64(r.resizes)), append(s.ratios, float64(r.limit)/smallest)
}

// runRaces gives each controller the same loads. Each run has other arrivals, and another phase.
func runRaces(runs int, seed uint64, log []time.Duration) {
	const ms = time.Millisecond
	controllers := []struct {
		name string
		make func() (controller, func())
	}{{"predict", actuator(resize.Predict)}, {"step", actuator(resize.Step)}, {"x1.2 each second", multiplier}, {"VPA", autoscaler}}
	fmt.Printf("\n%d simulated runs of %v for each row: median (worst). A final limit meets the budget if the whole load would under it.\n", runs, raceLength)
	fmt.Printf("%-9s %-17s %7s %16s %16s %10s %s\n", "load", "controller", "met", "s to budget", "s of stall", "resizes", "final limit/smallest")
	random := rand.New(rand.NewPCG(seed, 1))
	for _, family := range []struct {
		workload
		millicores int64
	}{
		{workload{name: "periodic", arrivals: periodic(time.Second), cost: 30 * ms, threads: 1}, 130},
		{workload{name: "poisson", arrivals: poisson(12), cost: 10 * ms, threads: 1}, 200},
		{workload{name: "recorded", cost: 8 * ms, threads: 1}, 300},
	} {
		results := make([]standings, len(controllers))
		for range runs {
			w, phase := family.workload, scale(sim.Period, random.Float64())
			if w.seed = random.Uint64(); w.arrivals == nil {
				w.arrivals = recorded(log, random.IntN(1000))
			}
			l := w.load(0, raceLength)
			smallest := trueSmallest(l, advice.DefaultBudget, phase)
			for i, c := range controllers {
				control, stop := c.make()
				results[i].add(runRace(l, family.millicores, phase, smallest, control), l, phase, smallest)
				stop()
			}
		}
		for i, s := range results {
			figure := func(format string, values []float64) string {
				return fmt.Sprintf(format+" ("+format+")", stats.Quantile(values, 0.5), stats.Quantile(values, 0.999))
			}
			fmt.Printf("%-9s %-17s %6.0f%% %16s %16s %10s %s\n", family.name, controllers[i].name, 100*stats.Mean(s.met),
				figure("%.0f", s.times), figure("%.1f", s.stalls), figure("%.0f", s.resizes), figure("%.2f", s.ratios))
		}
	}
}
