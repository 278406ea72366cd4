package main

import (
	"github.com/grafana/grafana-foundation-sdk/go/units"
)

func cluster() *board {
	const in = `namespace=~"$namespace"`
	cpu, memory := metric("cpu_stall_seconds_total", in), metric("memory_stall_seconds_total", in)
	harmed := metric("verdict", in, harmful) + " unless ignoring (verdict) " + metric("ignored")
	lost := func(counter string) string {
		return "topk(20, " + sumBy(byName, "increase("+counter+"[$__range])") + " > 0)"
	}
	return newBoard("Cluster", "Who loses most time to CPU limits and memory.").
		WithVariable(anyOf(variable("namespace", ""))).
		WithPanel(figure("Containers", "Those that have a verdict now.", "count("+metric("verdict", in)+")")).
		WithPanel(figure("Harmed now", "Over their budget in the last minute, and not labelled to be ignored.", "count("+harmed+") or vector(0)")).
		WithPanel(figure("OOM kills", "In this time range.", "sum(increase("+metric("oom_kills_total", in)+"[$__range]))")).
		WithPanel(figure("Raises applied", "In this time range, in all namespaces.", "sum(increase("+metric("resizes_total", `outcome="applied"`)+"[$__range]))").NoValue("off")).
		WithPanel(list("Time lost to CPU limits", "Wall time in this range in which a limit held the container.", units.Seconds, lost(cpu))).
		WithPanel(list("Time lost to memory", "It overlaps CPU stall, so never add the two.", units.Seconds, lost(memory))).
		WithPanel(graph("CPU stall, the ten worst", "Share of wall time.", share, query(worst(cpu), fullName))).
		WithPanel(graph("Memory stall, the ten worst", "Share of wall time.", share, query(worst(memory), fullName))).
		WithPanel(graph("Harmed containers by verdict", "", units.Short, query("count by (verdict) ("+harmed+")", "{{verdict}}")).Height(10)).
		WithPanel(list("Suggested CPU limits", "For containers that are throttled now.", cores, "max by ("+byName+") ("+metric("suggested_cpu_limit_cores", in)+")"))
}
