package main

import (
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/heatmap"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/units"
)

func workload() *board {
	const (
		namespace = `namespace="$namespace"`
		pods      = namespace + `,pod=~"$pod"`
		in        = pods + `,container=~"$container"`
		each      = "{{pod}} {{container}}"
		example   = `histogram_quantile(0.99, sum by (le) (rate(http_request_duration_seconds_bucket[5m])))`
	)
	of := func(name string, more ...string) string { return metric(name, append([]string{in}, more...)...) }
	byCause := func(name string) *prometheus.DataqueryBuilder {
		return query(sumBy("pod, container, cause", rate(of(name)))+" > 0", each+" {{cause}}")
	}
	// Prometheus keeps the native histogram or the classic buckets, by its settings, so one of the two has data.
	const lengths = "cpu_stall_length_seconds"
	stallLengths := query("sum("+rate(of(lengths))+") or "+sumBy("le", rate(of(lengths+"_bucket"))), "{{le}}").RefId("A").Format(prometheus.PromQueryFormatHeatmap)

	return newBoard("Workload", "Why a workload stands still, and what limit would do.").
		WithVariable(variable("namespace", "")).WithVariable(anyOf(variable("pod", namespace))).WithVariable(anyOf(variable("container", pods))).
		WithVariable(dashboard.NewTextBoxVariableBuilder("latency").Label("Your latency query").DefaultValue(dashboard.StringOrMap{String: new(example)})).
		Annotation(dashboard.NewAnnotationQueryBuilder().Name("Resizes").Datasource(source()).Enable(true).IconColor("blue").
			Expr(of("resize_last_timestamp_seconds") + " * 1000").UseValueForTime(true).TitleFormat("{{resource}} limit raised").TextFormat(each)).
		Annotation(dashboard.NewAnnotationQueryBuilder().Name("OOM kills").Datasource(source()).Enable(true).IconColor("red").
			Expr("increase(" + of("oom_kills_total") + "[2m]) > 0").TitleFormat("OOM kill").TextFormat(each)).
		WithPanel(graph("CPU stall by cause", "Share of wall time in which a limit held at least one thread.", share, byCause("cpu_stall_seconds_total"))).
		WithPanel(graph("Use of the CPU limit", "The mean is what the usual graph shows. A peak of 100% is a period that ran out of quota.", share,
			query(rate(of("cpu_usage_seconds_total"))+" / "+of("cpu_limit_cores"), each+" mean"),
			query(of("cpu_quota_peak_ratio"), each+" busiest period"))).
		WithPanel(heatmap.NewPanelBuilder().Title("Length of CPU stalls").Description("Stalls a second, by how long each lasted.").
			Datasource(source()).Span(12).Height(8).Calculate(false).WithTarget(stallLengths).
			Color(heatmap.NewHeatmapColorOptionsBuilder().Mode(heatmap.HeatmapColorModeScheme).Scheme("Oranges").Steps(64)).
			YAxis(heatmap.NewYAxisConfigBuilder().Unit(units.Seconds).AxisPlacement(common.AxisPlacementLeft))).
		WithPanel(graph("Your latency", "Put a query in seconds into the box at the top, to see it beside the stalls.", units.Seconds, query("${latency:raw}", "__auto"))).
		WithPanel(graph("CPU limit against suggestion", "There is a suggestion while the container is throttled.", cores,
			query(of("cpu_limit_cores"), each+" limit"), query(of("suggested_cpu_limit_cores"), each+" suggested"),
			query(rate(of("cpu_usage_seconds_total")), each+" used"))).
		WithPanel(graph("Verdict", "Containers with each verdict on their last minute.", units.Short, query("count by (verdict) ("+of("verdict")+")", "{{verdict}}"))).
		WithPanel(graph("Memory stall by cause", "Share of wall time. It overlaps CPU stall.", share, byCause("memory_stall_seconds_total")).Span(8)).
		WithPanel(graph("Refaults", "Pages read back soon after their eviction. Many mean thrash.", units.CountsPerSecond, query(rate(of("refaults_total")), each)).Span(8)).
		WithPanel(graph("Pressure (PSI)", "CPU pressure counts throttling too; contention is what is left without it.", share,
			query(rate(of("pressure_seconds_total", `kind="some"`)), each+" {{resource}}"),
			query(rate(of("cpu_contention_seconds_total"))+" / ("+rate(of("cpu_unthrottled_seconds_total"))+" > 0)", each+" contention")).Span(8))
}
