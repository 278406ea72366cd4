package main

import (
	"bufio"
	_ "embed"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/throttle-trace/throttle-trace/bench/stats"
	"github.com/throttle-trace/throttle-trace/pkg/advice"
	"github.com/throttle-trace/throttle-trace/pkg/view"
	"github.com/throttle-trace/throttle-trace/pkg/whatif"
	"github.com/throttle-trace/throttle-trace/test/sim"
)

//go:embed server.js
var nodeServer string

type realRuns struct {
	dir, programs, only string
	length              time.Duration
	verify              bool
}

// server is a workload with a program to do it. That prints its address, or "stdin" to be
// sent a line for each job, and ends with its input.
type server struct {
	workload
	millicores int64
	command    []string
}

func (r realRuns) servers(log []time.Duration) []server {
	const ms = time.Millisecond
	spin := []string{r.programs + "/serve"}
	return []server{
		// At exactly 1 s a run keeps one phase against the periods, which chance picks. This goes through them all.
		{workload{"periodic", periodic(1013 * ms), 30 * ms, 0, 1, 11}, 130, spin},
		{workload{"poisson", poisson(12), 10 * ms, 0, 1, 12}, 200, spin},
		{workload{"recorded", recorded(log, 5), 8 * ms, 0, 1, 13}, 300, spin},
		{workload{"go-http", clumps(2, 6, 50*ms), 0, 0, 0, 14}, 240, append(spin, "http")},
		{workload{"node-http", clumps(4, 3, 50*ms), 0, 0, 0, 15}, 200, []string{"node", "-e", nodeServer}},
		{workload{"pipelines", clumps(2, 3, 100*ms), 0, 0, 0, 16}, 240,
			[]string{"sh", "-c", "echo stdin; while read -r job; do seq 100000 | gzip -1 | cksum >/dev/null; done"}},
		{workload{"perl", clumps(1.5, 5, 200*ms), 0, 0, 0, 17}, 200,
			[]string{"perl", "-e", `$| = 1; print "stdin\n"; while (<STDIN>) { my %seen; $seen{$_ % 5000} .= "x" for 1 .. 150000 }`}},
		// The model was fixed before this one was first looked at.
		{workload{"sort", clumps(1.2, 6, 300*ms), 0, 0, 0, 18}, 220,
			[]string{"sh", "-c", "echo stdin; while read -r job; do seq 40000 | sort -rn | tail -1 >/dev/null; done"}},
	}
}

// measure returns what explain says of a run, which it makes unless it has the recording.
func (r realRuns) measure(s server, draw int, millicores int64) view.Report {
	recording := fmt.Sprintf("%s/%s-%d-%dm.trace", r.dir, s.name, draw, millicores)
	if _, err := os.Stat(recording); err != nil {
		r.record(s, s.load(draw, r.length), millicores, recording)
	}
	text, err := exec.Command(r.programs+"/throttle-trace", "explain", "-o=json", "--from="+recording).Output()
	check(err)
	var reports []view.Report
	check(json.Unmarshal(text, &reports))
	return reports[0]
}

func (r realRuns) record(s server, l load, millicores int64, recording string) {
	run := exec.Command(r.programs+"/throttle-trace", append([]string{"run", fmt.Sprintf("--cpu-limit=%dm", millicores), "--record=" + recording, "--"}, s.command...)...)
	in, err := run.StdinPipe()
	check(err)
	out, err := run.StdoutPipe()
	check(err)
	check(run.Start())
	address, err := bufio.NewReader(out).ReadString('\n')
	check(err)
	var answers sync.WaitGroup
	start := time.Now()
	for _, j := range l.jobs {
		if time.Sleep(time.Until(start.Add(j.At))); address == "stdin\n" {
			_, err := fmt.Fprintln(in, int64(j.Cost))
			check(err)
			continue
		}
		answers.Go(func() {
			response, err := http.Get("http://" + strings.TrimSpace(address))
			check(err)
			_, _ = io.Copy(io.Discard, response.Body)
			check(response.Body.Close())
		})
	}
	answers.Wait()
	time.Sleep(time.Until(start.Add(l.length)))
	check(in.Close())
	check(run.Wait())
}

// realResult is all that was measured of one server.
type realResult struct {
	text               strings.Builder
	predicted          []whatif.Prediction
	truths, simulation []float64
}

func (r realRuns) examine(s server) (result *realResult) {
	result = &realResult{}
	first := r.measure(s, 0, s.millicores)
	fmt.Fprintf(&result.text, "%-10s %4dm %4.1f%% %-9s", s.name, s.millicores, 100*first.StallRatio, first.Verdict)
	for _, factor := range factors {
		raised := int64(float64(s.millicores) * factor)
		truth := r.measure(s, 0, raised).StallRatio
		for _, row := range first.WhatIf {
			if row.Millicores == raised {
				result.predicted, result.truths = append(result.predicted, whatif.Prediction{Low: row.Low, Likely: row.StallRatio, High: row.High}), append(result.truths, truth)
				fmt.Fprintf(&result.text, " | %4.1f (%4.1f-%4.1f) %4.1f", 100*row.StallRatio, 100*row.Low, 100*row.High, 100*truth)
			}
		}
		if s.cost > 0 && truth >= advice.DefaultBudget {
			var simulated []float64
			for phase := time.Duration(0); phase < sim.Period; phase += sim.Period / 10 {
				simulated = append(simulated, simulatedRatio(s.load(0, r.length), raised, phase))
			}
			result.simulation = append(result.simulation, 100*max(stats.Mean(simulated)-truth, truth-stats.Mean(simulated)))
		}
	}
	if first.Suggested > 0 && r.verify {
		fmt.Fprintf(&result.text, " | at %dm %.1f, fresh %.1f", first.Suggested,
			100*r.measure(s, 0, first.Suggested).StallRatio, 100*r.measure(s, 1, first.Suggested).StallRatio)
	}
	return result
}

func (r realRuns) run(log []time.Duration) {
	check(os.MkdirAll(r.dir, 0o755))
	fmt.Printf("Real runs of %v. Stall in %% at %v times the limit: predicted (range) and measured; then at the suggested limit.\n", r.length, factors)
	var (
		predictions accuracy
		simulation  []float64
	)
	for _, s := range r.servers(log) {
		if !regexp.MustCompile(r.only).MatchString(s.name) {
			continue
		}
		result := r.examine(s)
		fmt.Println(result.text.String())
		for i, p := range result.predicted {
			predictions.add(p, result.truths[i])
		}
		simulation = append(simulation, result.simulation...)
	}
	fmt.Printf("%s\nThe simulator against %d of these runs: error in points, median %.2f, worst %.2f\n\n",
		&predictions, len(simulation), stats.Quantile(simulation, 0.5), stats.Quantile(simulation, 0.999))
}
