//go:build e2e

package cost

import (
	"cmp"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/throttle-trace/throttle-trace/bench/stats"
	"github.com/throttle-trace/throttle-trace/pkg/view"
	"github.com/throttle-trace/throttle-trace/test/lab"
)

const scrapeInterval = 15 * time.Second

// BenchmarkBeside runs the daemon and both cAdvisors at once, on the same cgroups.
func BenchmarkBeside(b *testing.B) {
	for _, c := range []struct {
		name       string
		count, few int
		others     habit
		length     time.Duration
	}{
		{"25-throttled", 25, 25, idle, time.Minute},
		{"250-active", 250, 25, active, 10 * time.Minute},
		{"250-idle", 250, 0, idle, time.Minute},
		{"2500-waking", 2500, 25, waking, time.Minute},
	} {
		b.Run(c.name, func(b *testing.B) {
			compare(b, newNode(b, c.count, c.few, c.others), cmp.Or(*length, c.length), "lean", "default")
		})
	}
}

// reading is what an agent cost.
type reading struct {
	*agent
	before  spent
	scrapes []time.Duration
	// text is that of the last scrape.
	text string
	// These are in millicores and MiB.
	cpu, hooks, memory float64
}

// peers has the flags of each cAdvisor.
var peers = map[string][]string{"lean": {"-housekeeping_interval=10s", "-enable_metrics=cpu,memory,pressure,oom_event"}, "default": nil}

// compare runs one daemon beside cAdvisors.
func compare(b *testing.B, n *node, length time.Duration, names ...string) {
	timeHooks(b)
	counted := n.periods(b)
	daemon, socket := n.startDaemon(b)
	all := []*reading{{agent: daemon}}
	for _, name := range names {
		all = append(all, &reading{agent: n.startCadvisor(b, name, peers[name]...)})
	}
	n.begin(b)
	began := time.Now()
	measure(b, all, scrapeInterval) // for all to get going
	measure(b, all, length)
	for _, peer := range all[1:] {
		if peer.stop(b); strings.Count(peer.text, "\ncontainer_cpu_cfs_periods_total{") < 2*len(n.containers) {
			b.Errorf("%s cAdvisor lacks the periods of some cgroups", peer.name)
		}
	}
	report(b, all)
	ran := time.Since(began)
	n.halt(b)
	counted = n.periods(b) - counted
	b.ReportMetric(float64(counted)/ran.Seconds(), "periods/s")
	reportLosses(b, n, daemon, counted)
	if n.runtime == nil {
		timeCommands(b, socket, n.containers[0])
	}
}

// report takes the daemon first.
func report(b *testing.B, all []*reading) {
	ours := all[0]
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(view.Milliseconds(ours.ready), "ready-ms")
	b.ReportMetric(ours.hooks, "hook-millicores")
	for _, r := range all {
		b.ReportMetric(r.cpu, r.name+"-millicores")
		b.ReportMetric(r.memory, r.name+"-MiB")
		b.ReportMetric(view.Milliseconds(stats.Quantile(r.scrapes, 0.5)), r.name+"-scrape-ms")
		if r != ours {
			b.ReportMetric(ours.cpu/r.cpu, "cpu/"+r.name)
		}
	}
}

func reportLosses(b *testing.B, n *node, daemon *agent, periods int64) {
	text, _ := daemon.scrape(b)
	scrape, ourOwn := lab.ParseScrape(b, text), path.Base(string(n.top))
	if n.runtime != nil {
		ourOwn = `container="app"`
	}
	seen, _ := scrape.Sum("cpu_periods_total", ourOwn)
	b.ReportMetric(float64(periods), "periods")
	b.ReportMetric(float64(periods)-seen, "periods-unseen")
	for series, count := range scrape {
		if reason, isLoss := strings.CutPrefix(series, `losses_total{reason="`); isLoss && count > 0 {
			b.ReportMetric(count, strings.TrimSuffix(reason, `"}`))
		}
	}
}

// measure scrapes the agents in turn, each once in scrapeInterval.
func measure(b *testing.B, all []*reading, length time.Duration) {
	for _, r := range all {
		r.before, r.scrapes = r.spent(b), nil
	}
	began, turns := time.Now(), time.NewTicker(scrapeInterval/time.Duration(len(all)))
	defer turns.Stop()
	for time.Since(began) < length-scrapeInterval/2 { // scrapes can take longer than their turns
		for _, r := range all {
			text, took := r.scrape(b)
			r.text, r.scrapes = text, append(r.scrapes, took)
			<-turns.C
		}
	}
	wall := time.Since(began)
	for _, r := range all {
		after := r.spent(b)
		r.hooks = 1000 * float64(after.hooks-r.before.hooks) / float64(wall)
		r.cpu, r.memory = r.hooks+1000*float64(after.process-r.before.process)/float64(wall), r.mebibytes(b)
	}
}
