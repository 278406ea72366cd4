package main

import (
	"strings"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/cog/variants"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/table"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
	"github.com/grafana/grafana-foundation-sdk/go/units"
)

const (
	tag     = "throttle-trace"
	share   = units.PercentUnit
	cores   = "suffix: cores"
	harmful = `verdict!~"healthy|too-little-data"`
	byName  = "namespace, pod, container, cgroup"
	// A series has either the first three or the last.
	fullName = "{{namespace}} {{pod}} {{container}}{{cgroup}}"
)

// board is of the classic schema. The SDK prefers the next, which older Grafanas cannot load.
type board = dashboard.DashboardBuilder //nolint:staticcheck // see above

func source() common.DataSourceRef {
	return common.DataSourceRef{Type: new("prometheus"), Uid: new("${datasource}")}
}

func newBoard(name, description string) *board {
	b := dashboard.NewDashboardBuilder("throttle-trace / " + name) //nolint:staticcheck // see board
	return b.Uid(tag+"-"+strings.ToLower(name)).Description(description).
		Tags([]string{tag}).Time("now-3h", "now").Refresh("1m").Tooltip(dashboard.DashboardCursorSyncCrosshair).
		Link(dashboard.NewDashboardLinkBuilder(tag).Type(dashboard.DashboardLinkTypeDashboards).Tags([]string{tag}).KeepTime(true)).
		WithVariable(dashboard.NewDatasourceVariableBuilder("datasource").Label("Data source").Type("prometheus"))
}

// variable offers the values that a label has among some containers.
func variable(label, among string) *dashboard.QueryVariableBuilder {
	return dashboard.NewQueryVariableBuilder(label).Datasource(source()).Refresh(dashboard.VariableRefreshOnTimeRangeChanged).
		Sort(dashboard.VariableSortAlphabeticalAsc).
		Query(dashboard.StringOrMap{String: new("label_values(" + metric("cpu_periods_total", among) + ", " + label + ")")})
}

func anyOf(v *dashboard.QueryVariableBuilder) *dashboard.QueryVariableBuilder {
	return v.Multi(true).IncludeAll(true).AllValue(".*").
		Current(dashboard.VariableOption{Text: dashboard.StringOrArrayOfString{String: new("All")}, Value: dashboard.StringOrArrayOfString{String: new("$__all")}})
}

func metric(name string, matchers ...string) string {
	return "throttle_trace_" + name + "{" + strings.Join(matchers, ",") + "}"
}

func rate(series string) string { return "rate(" + series + "[$__rate_interval])" }

func sumBy(labels, expression string) string { return "sum by (" + labels + ") (" + expression + ")" }

func query(expression, legend string) *prometheus.DataqueryBuilder {
	return prometheus.NewDataqueryBuilder().Expr(expression).LegendFormat(legend).Range()
}

func targets(queries []*prometheus.DataqueryBuilder) (all []cog.Builder[variants.Dataquery]) {
	for i, q := range queries {
		all = append(all, q.RefId(string(rune('A'+i))))
	}
	return all
}

func graph(title, description, unit string, queries ...*prometheus.DataqueryBuilder) *timeseries.PanelBuilder {
	return timeseries.NewPanelBuilder().Title(title).Description(description).Datasource(source()).Unit(unit).Min(0).Span(12).Height(8).
		FillOpacity(10).ShowPoints(common.VisibilityModeNever).Targets(targets(queries)).
		Legend(common.NewVizLegendOptionsBuilder().ShowLegend(true).DisplayMode(common.LegendDisplayModeList).Placement(common.LegendPlacementBottom)).
		Tooltip(common.NewVizTooltipOptionsBuilder().Mode(common.TooltipDisplayModeMulti).Sort(common.SortOrderDescending))
}

func figure(title, description, expression string) *stat.PanelBuilder {
	return stat.NewPanelBuilder().Title(title).Description(description).Datasource(source()).Unit(units.Short).Decimals(0).Span(6).Height(4).
		ColorMode(common.BigValueColorModeNone).ReduceOptions(common.NewReduceDataOptionsBuilder().Calcs([]string{"lastNotNull"})).
		WithTarget(query(expression, "").RefId("A").Instant())
}

// list has a row for each series, largest first, which links to its workload.
func list(title, description, unit, expression string) *table.PanelBuilder {
	const toWorkload = "/d/" + tag + "-workload?${__url_time_range}&var-datasource=${datasource}&var-namespace=${__data.fields.namespace}&var-pod=${__data.fields.pod}"
	return table.NewPanelBuilder().Title(title).Description(description).Datasource(source()).Unit(unit).Span(12).Height(10).
		WithTarget(query(expression, "").RefId("A").Instant().Format(prometheus.PromQueryFormatTable)).
		OverrideByName("Time", []dashboard.DynamicConfigValue{{Id: "custom.hidden", Value: true}}).
		SortBy([]cog.Builder[common.TableSortByFieldState]{common.NewTableSortByFieldStateBuilder().DisplayName("Value").Desc(true)}).
		DataLinks([]cog.Builder[dashboard.DashboardLink]{dashboard.NewDashboardLinkBuilder("Open the workload").Type(dashboard.DashboardLinkTypeLink).Url(toWorkload)})
}

// worst picks its series once for the whole range, so that the graph has no holes.
func worst(counter string) string {
	return sumBy(byName, rate(counter)) + " and topk(10, " + sumBy(byName, "increase("+counter+"[$__range] @ end())") + " > 0)"
}
