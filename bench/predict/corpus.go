package main

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"github.com/throttle-trace/throttle-trace/bench/stats"
	"github.com/throttle-trace/throttle-trace/pkg/advice"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
	"github.com/throttle-trace/throttle-trace/pkg/whatif"
	"github.com/throttle-trace/throttle-trace/test/sim"
)

const (
	corpusLength = 2 * time.Minute
	// bisection is the factor within which the smallest limit is found.
	bisection = 1.01
)

func corpusWorkload(n int, log []time.Duration, random *rand.Rand) workload {
	between := func(low, high float64) float64 { return low * math.Pow(high/low, random.Float64()) }
	ms := func(low, high float64) time.Duration { return scale(time.Millisecond, between(low, high)) }
	w := workload{threads: 1 + random.IntN(2)*random.IntN(4), seed: random.Uint64()}
	switch n % 5 {
	case 0:
		w.name, w.arrivals, w.cost, w.threads = "periodic", periodic(ms(500, 3000).Round(250*time.Millisecond)), ms(20, 120), 1
	case 1:
		w.name, w.arrivals, w.cost = "poisson", poisson(between(8, 60)), ms(4, 15)
	case 2:
		w.name, w.arrivals, w.cost = "recorded", recorded(log, random.IntN(1000)), ms(4, 12)
	case 3:
		w.name, w.arrivals, w.cost, w.tail = "heavy-tailed", poisson(between(5, 30)), ms(3, 8), 1
	default:
		w.name, w.arrivals, w.cost = "clumps", clumps(between(0.3, 2), 12, ms(20, 400)), ms(4, 12)
	}
	return w
}

func (l load) start(phase time.Duration, identity stall.Identity, sink stall.Sink) *sim.Container {
	c := &sim.Container{ID: 1, Sink: sink, Threads: l.threads, Phase: phase, Jobs: l.jobs}
	c.Start(identity)
	return c
}

func setLimit(c *sim.Container, millicores int64) {
	c.SetLimits(stall.Limit{CPU: sim.Bandwidth(millicores)}, stall.Limit{})
}

func simulate(l load, millicores int64, phase time.Duration, sink stall.Sink) {
	c := l.start(phase, stall.Identity{}, sink)
	setLimit(c, millicores)
	c.Run(l.length)
	c.End()
}

func simulatedStall(l load, millicores int64, phase time.Duration) (*advice.Summary, *whatif.Model) {
	var (
		summary advice.Summary
		trace   whatif.Trace
	)
	simulate(l, millicores, phase, stall.SinkFunc(func(id stall.ID, event stall.Event) {
		summary.Emit(id, event)
		trace.Emit(id, event)
	}))
	return &summary, whatif.New(&trace, nil, advice.LongStall)
}

func simulatedRatio(l load, millicores int64, phase time.Duration) float64 {
	var summary advice.Summary
	simulate(l, millicores, phase, &summary)
	return summary.StallRatio()
}

// trueSmallest is the lowest limit at which the load stalls for no more than ratio.
func trueSmallest(l load, ratio float64, phase time.Duration) float64 {
	low, high := 10.0, 1100*float64(l.threads)
	for high > low*bisection {
		if middle := math.Sqrt(low * high); simulatedRatio(l, int64(middle), phase) <= ratio {
			high = middle
		} else {
			low = middle
		}
	}
	return high
}

// score is how a way of choosing a limit fares.
type score struct {
	met, ratios []float64
}

func (s *score) add(l load, millicores int64, phase time.Duration, smallest float64) {
	met := 0.0
	if simulatedRatio(l, millicores, phase) <= advice.DefaultBudget {
		met = 1
	}
	s.met, s.ratios = append(s.met, met), append(s.ratios, float64(millicores)/smallest)
}

// runCorpus records each case under a limit that stalls it for 3% to 20% of the time. Every
// later run has another phase, as a new pod would.
func runCorpus(cases int, seed uint64, log []time.Duration) {
	random := rand.New(rand.NewPCG(seed, 0))
	phase := func() time.Duration { return scale(sim.Period, random.Float64()) }
	advisers := []string{"first recording", "second recording", "VPA"}
	scores, predictions, refused := map[string]*[2]score{}, accuracy{}, 0
	for n := 0; n < cases; {
		w := corpusWorkload(n, log, random)
		l, recorded := w.load(0, corpusLength), phase()
		millicores := whatif.RoundUp(int64(trueSmallest(l, 0.03+0.17*random.Float64(), recorded)))
		summary, model := simulatedStall(l, millicores, recorded)
		if backlogs, _ := model.Backlogs(); summary.Throttling(advice.DefaultBudget) != advice.Harmful || backlogs < advice.MinBacklogs || l.meanMillicores() < 10 {
			refused++
			continue
		}
		n++
		for _, factor := range factors {
			raised := int64(float64(millicores) * factor)
			predictions.add(model.Predict(whatif.Change{Millicores: raised}), simulatedRatio(l, raised, phase()))
		}
		first, _ := model.Smallest(false, advice.DefaultBudget)
		_, again := simulatedStall(l, first, phase())
		second, _ := again.Smallest(false, advice.DefaultBudget)
		for draw := range 2 {
			replayed, at := w.load(draw, corpusLength), phase()
			smallest := trueSmallest(replayed, advice.DefaultBudget, at)
			for i, limit := range []int64{first, second, vpaLimit(l)} {
				for _, name := range []string{advisers[i], advisers[i] + w.name} {
					if scores[name] == nil {
						scores[name] = &[2]score{}
					}
					scores[name][draw].add(replayed, limit, at, smallest)
				}
			}
		}
	}
	fmt.Printf("%d simulated cases of %v (%d more were saturated, harmless or too thin to advise on)\n%s\n\n", cases, corpusLength, refused, &predictions)
	fmt.Printf("%-32s %s\n", "limit from", "same arrivals: budget met, median and p90 of limit/smallest | fresh arrivals")
	for _, adviser := range advisers {
		for _, family := range []string{"", "periodic", "poisson", "recorded", "heavy-tailed", "clumps"} {
			fmt.Printf("%-18s %-13s", adviser, family)
			for _, s := range scores[adviser+family] {
				fmt.Printf(" %4.0f%% %5.2f %5.2f |", 100*stats.Mean(s.met), stats.Quantile(s.ratios, 0.5), stats.Quantile(s.ratios, 0.9))
			}
			fmt.Println()
		}
	}
}
