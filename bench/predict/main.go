// Command predict measures how well explain predicts, on real runs and on a simulated corpus, and
// how well the actuator resizes beside other rules.
package main

import (
	"flag"
	"fmt"
	"log"
	"math"
	"time"

	"github.com/throttle-trace/throttle-trace/bench/stats"
	"github.com/throttle-trace/throttle-trace/pkg/advice"
	"github.com/throttle-trace/throttle-trace/pkg/whatif"
)

// factors are the multiples of the recorded limit at which predictions are checked.
var factors = []float64{1.25, 1.5, 2, 3}

func main() {
	var r realRuns
	flag.StringVar(&r.dir, "runs", "", "a folder for the recordings of real runs; those that it has are not made again")
	flag.StringVar(&r.programs, "programs", "bin", "the folder with throttle-trace and serve")
	flag.DurationVar(&r.length, "length", time.Minute, "length of a real run")
	flag.StringVar(&r.only, "only", "", "a pattern for the real workloads")
	flag.BoolVar(&r.verify, "verify", true, "also run each real workload at its suggested limit")
	arrivals := flag.String("arrivals", "", "a CSV file with real arrival times in its first column (default: seeded clumps)")
	cases := flag.Int("cases", 100, "simulated cases")
	seed := flag.Uint64("seed", 2, "seed of the simulated cases; the model was fitted on others")
	races := flag.Int("races", 10, "simulated runs of each controller on each load")
	flag.Parse()
	log := readLog(*arrivals)
	if r.dir != "" {
		r.run(log)
	}
	if *cases > 0 {
		runCorpus(*cases, *seed, log)
	}
	if *races > 0 {
		runRaces(*races, *seed, log)
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// accuracy is how predictions compare with the truth, in points of wall time, where that is 1% or more.
type accuracy struct {
	errors, inRange, widths []float64
}

func (a *accuracy) add(p whatif.Prediction, truth float64) {
	if truth < advice.DefaultBudget {
		return
	}
	inRange := 0.0
	if p.Low <= truth && truth <= p.High {
		inRange = 1
	}
	a.errors, a.inRange = append(a.errors, 100*math.Abs(p.Likely-truth)), append(a.inRange, inRange)
	a.widths = append(a.widths, (p.High-p.Low)/max(0.02, truth))
}

func (a *accuracy) String() string {
	return fmt.Sprintf("%d predictions with a true stall of 1%% or more: error in points, median %.2f, p90 %.2f; in range %.0f%%; median width over the larger of 2 points and the stall %.2f",
		len(a.errors), stats.Quantile(a.errors, 0.5), stats.Quantile(a.errors, 0.9), 100*stats.Mean(a.inRange), stats.Quantile(a.widths, 0.5))
}
