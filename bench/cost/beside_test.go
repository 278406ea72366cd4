//go:build e2e

package cost

import (
	"cmp"
	"path"
	"strings"
	"testing"
	"time"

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
		b.Run(c.name, func(b *testing.B) { compare(b, newNode(b, c.count, c.few, c.others), cmp.Or(*length, c.length)) })
	}
}

// reading is what an agent cost.
type reading struct {
	*agent
	before  spent
	scrapes []time.Duration
	// These are in millicores and MiB.
	cpu, hooks, memory float64
}

func compare(b *testing.B, n *node, length time.Duration) {
	timeHooks(b)
	counted := n.periods(b)
	daemon, socket := n.startDaemon(b)
	ours := &reading{agent: daemon}
	lean := &reading{agent: n.startCadvisor(b, "lean", "-housekeeping_interval=10s", "-enable_metrics=cpu,memory,pressure,oom_event")}
	full := &reading{agent: n.startCadvisor(b, "default")}
	all := []*reading{ours, lean, full}
	n.begin(b)
	began := time.Now()
	measure(b, all, scrapeInterval) // for all to get going
	measure(b, all, length)
	for _, r := range all {
		b.ReportMetric(r.cpu, r.name+"-millicores")
		b.ReportMetric(r.memory, r.name+"-MiB")
		b.ReportMetric(milliseconds(quantile(r.scrapes, 0.5)), r.name+"-scrape-ms")
	}
	for _, peer := range all[1:] {
		text, _ := peer.scrape(b)
		if seen := strings.Count(text, "\ncontainer_cpu_cfs_periods_total{"); seen < 2*len(n.containers) {
			b.Errorf("%s cAdvisor has the periods of only %d cgroups", peer.name, seen)
		}
		b.ReportMetric(ours.cpu/peer.cpu, "cpu/"+peer.name)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ours.hooks, "ours-hook-millicores")
	b.ReportMetric(milliseconds(ours.ready), "ours-ready-ms")
	b.ReportMetric(ours.memory/full.memory, "memory/default")
	b.ReportMetric(float64(quantile(ours.scrapes, 0.5))/float64(quantile(lean.scrapes, 0.5)), "scrape/lean")

	ran := time.Since(began)
	n.halt(b)
	counted = n.periods(b) - counted
	text, _ := ours.scrape(b)
	scrape := lab.ParseScrape(b, text)
	ourOwn := path.Base(string(n.top))
	if n.runtime != nil {
		ourOwn = `container="app"`
	}
	seen, _ := scrape.Sum("cpu_periods_total", ourOwn)
	b.ReportMetric(float64(counted)/ran.Seconds(), "periods/s")
	b.ReportMetric(float64(counted)-seen, "periods-unseen")
	for series, count := range scrape {
		if reason, isLoss := strings.CutPrefix(series, `losses_total{reason="`); isLoss && count > 0 {
			b.ReportMetric(count, strings.TrimSuffix(reason, `"}`))
		}
	}
	if n.runtime == nil {
		lean.stop(b)
		full.stop(b)
		timeCommands(b, socket, n.containers[0])
	}
}

// measure scrapes the agents in turn, each once in scrapeInterval.
func measure(b *testing.B, all []*reading, length time.Duration) {
	for _, r := range all {
		r.before, r.scrapes = r.spent(b), nil
	}
	began, turns := time.Now(), time.NewTicker(scrapeInterval/time.Duration(len(all)))
	defer turns.Stop()
	for range length / scrapeInterval {
		for _, r := range all {
			_, took := r.scrape(b)
			r.scrapes = append(r.scrapes, took)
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
