package metrics

import (
	"io"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

const (
	// A tracer that has not read the kernel's records for this long is stuck.
	stuckAfter    = 30 * time.Second
	maxScrapes    = 8
	scrapeTimeout = 30 * time.Second
)

// State is how the daemon itself is doing.
type State struct {
	// SinceDrain is the time since the tracer last read the kernel's records.
	SinceDrain       time.Duration
	Losses           stall.LossCounts
	RuntimeConnected bool
	// Resizes counts by outcome. It is empty while resizing is off.
	Resizes map[string]uint64
}

// Handler serves /metrics, /healthz and /readyz, and nothing else.
func Handler(h *history.History, version string, state func() State) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(newWorkloads(h), newDaemon(h, version, state), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	health := func(w http.ResponseWriter, _ *http.Request) {
		if since := state().SinceDrain; since > stuckAfter {
			http.Error(w, "the tracer has been stuck for "+since.Round(time.Second).String(), http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", http.TimeoutHandler(promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes}), scrapeTimeout, ""))
	mux.HandleFunc("GET /healthz", health)
	mux.HandleFunc("GET /readyz", health)
	return mux
}

// daemon collects the metrics of the daemon itself.
type daemon struct {
	history *history.History
	state   func() State

	build, lost, connected, historyBytes, resizes *prometheus.Desc
}

func newDaemon(h *history.History, version string, state func() State) *daemon {
	describe := func(name, help string, labels ...string) *prometheus.Desc {
		return prometheus.NewDesc(prefix+name, help, labels, nil)
	}
	return &daemon{
		history: h, state: state,
		build:        prometheus.NewDesc(prefix+"build_info", "The daemon's version.", nil, prometheus.Labels{"version": version}),
		lost:         describe("losses_total", "Times that data was lost.", "reason"),
		connected:    describe("runtime_connected", "Whether the daemon is getting names from containerd."),
		historyBytes: describe("history_bytes", "Memory that the history takes."),
		resizes:      describe("resizes_total", "Raises of a CPU limit that the daemon decided on.", "outcome"),
	}
}

func (d *daemon) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{d.build, d.lost, d.connected, d.historyBytes, d.resizes} {
		out <- desc
	}
}

func (d *daemon) Collect(out chan<- prometheus.Metric) {
	state, stats := d.state(), d.history.Stats()
	state.Losses[stall.SlowReader] = stats.SlowReaders
	for loss, count := range state.Losses {
		out <- prometheus.MustNewConstMetric(d.lost, prometheus.CounterValue, float64(count), stall.Loss(loss).String())
	}
	for outcome, count := range state.Resizes {
		out <- prometheus.MustNewConstMetric(d.resizes, prometheus.CounterValue, float64(count), outcome)
	}
	connected := 0.0
	if state.RuntimeConnected {
		connected = 1
	}
	out <- prometheus.MustNewConstMetric(d.connected, prometheus.GaugeValue, connected)
	out <- prometheus.MustNewConstMetric(d.historyBytes, prometheus.GaugeValue, float64(stats.Bytes))
	out <- prometheus.MustNewConstMetric(d.build, prometheus.GaugeValue, 1)
}
