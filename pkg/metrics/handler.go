package metrics

import (
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	dto "github.com/prometheus/client_model/go"

	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// A tracer that has not read the kernel's records for this long is stuck.
const stuckAfter = 30 * time.Second

// Handler serves /metrics, /healthz and /readyz, and nothing else.
func Handler(h *history.History, state func() State) http.Handler {
	process := prometheus.NewRegistry()
	process.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	gather := func(put func(*dto.MetricFamily)) error {
		now := state() // first, since it brings the history up to date
		ofProcess, err := process.Gather()
		for _, whole := range ofProcess {
			put(whole)
		}
		gatherAll(put, h.Totals(), &now)
		return err
	}
	health := func(w http.ResponseWriter, _ *http.Request) {
		if s := state(); s.Now.Sub(s.Drained) > stuckAfter {
			http.Error(w, "the tracer has been stuck for "+s.Now.Sub(s.Drained).Round(time.Second).String(), http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	}
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", &exposition{gather: gather})
	mux.HandleFunc("GET /healthz", health)
	mux.HandleFunc("GET /readyz", health)
	return mux
}

func gatherAll(put func(*dto.MetricFamily), totals []history.Totals, state *State) {
	byKind := map[stall.Kind][]*workload{}
	for i := range totals {
		t := &totals[i]
		byKind[t.Kind] = append(byKind[t.Kind], &workload{t, state.Findings[t.Name], labelsOf(t.Name), state.Now})
	}
	for _, workloads := range byKind {
		slices.SortFunc(workloads, func(a, b *workload) int { return a.Compare(b.Name) })
	}
	var standings []*standing
	for i := range state.Resizes.Standings {
		standings = append(standings, &state.Resizes.Standings[i])
	}
	labels := func(w *workload) []*dto.LabelPair { return w.labels }
	f := &family{pairs: map[[2]string]*dto.LabelPair{}}
	collect(f, put, containerMetrics(), byKind[stall.Container], labels)
	collect(f, put, resizeMetrics(), standings, func(s *standing) []*dto.LabelPair { return labelsOf(s.Name) })
	collect(f, put, podMetrics(), byKind[stall.Pod], labels)
	collect(f, put, nodeMetrics(), byKind[stall.Node], labels)
	collect(f, put, daemonMetrics(), []*State{state}, func(*State) []*dto.LabelPair { return nil })
}
