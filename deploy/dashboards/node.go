package main

import (
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/units"
)

func node() *board {
	const on = `instance="$instance"`
	// Other jobs may have the same instance.
	own := func(expression string) string {
		return expression + " and on (job, instance) " + metric("build_info", on)
	}
	return newBoard("Node", "One node's stalls, and the health of its daemon.").
		WithVariable(variable("instance", "").Label("Node")).
		WithRow(dashboard.NewRowBuilder("Node")).
		WithPanel(graph("CPU stall, the ten worst", "Share of wall time.", share, query(worst(metric("cpu_stall_seconds_total", on)), fullName)).Span(8)).
		WithPanel(graph("Memory stall, the ten worst", "Share of wall time.", share, query(worst(metric("memory_stall_seconds_total", on)), fullName)).Span(8)).
		WithPanel(graph("Pressure (PSI)", "Full means that all work waited. CPU is left out: one throttled pod turns it red.", share,
			query(rate(metric("node_pressure_seconds_total", on)), "{{resource}} {{kind}}")).Span(8)).
		WithRow(dashboard.NewRowBuilder("Daemon")).
		WithPanel(graph("CPU", "The process's, without the BPF programs.", cores, query(own(rate("process_cpu_seconds_total{"+on+"}")), "used")).Span(8)).
		WithPanel(graph("Memory and disk", "", units.BytesIEC,
			query(own("process_resident_memory_bytes{"+on+"}"), "resident"), query(metric("history_bytes", on), "of that, history"),
			query(metric("bpf_map_bytes", on), "BPF maps"), query(metric("incident_bytes", on), "incidents on disk")).Span(8)).
		WithPanel(graph("Tracer lag", "Under a second is normal.", units.Seconds, query(metric("tracer_lag_seconds", on), "lag")).Span(8)).
		WithPanel(graph("Losses", "Times that data was lost.", units.CountsPerSecond,
			query(rate(metric("losses_total", on)), "{{reason}}"), query(rate(metric("incident_write_failures_total", on)), "incident not saved")).Span(8)).
		WithPanel(graph("Resizes", "By outcome, in each 10 minutes.", units.Short, query("increase("+metric("resizes_total", on)+"[10m])", "{{outcome}}")).Span(8)).
		WithPanel(graph("Names from containerd", "At 0, new containers go by their cgroup paths.", units.Short, query(metric("runtime_connected", on), "connected")).Span(8))
}
