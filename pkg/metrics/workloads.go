// Package metrics exports the history's totals, and the daemon's own state, to Prometheus.
package metrics

import (
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

const prefix = "throttle_trace_"

// family is a metric of containers, which have either Kubernetes names or a path.
type family struct {
	byName, byPath *prometheus.Desc
	kind           prometheus.ValueType
}

func newFamily(kind prometheus.ValueType, name, help string, labels ...string) family {
	return family{
		prometheus.NewDesc(prefix+name, help, slices.Concat([]string{"namespace", "pod", "container"}, labels), nil),
		prometheus.NewDesc(prefix+name, help, slices.Concat([]string{"cgroup"}, labels), nil),
		kind,
	}
}

func (f family) metric(name stall.Name, value float64, labels ...string) prometheus.Metric {
	if name.Pod == "" {
		return prometheus.MustNewConstMetric(f.byPath, f.kind, value, append([]string{name.Cgroup}, labels...)...)
	}
	return prometheus.MustNewConstMetric(f.byName, f.kind, value, append([]string{name.Namespace, name.Pod, name.Container}, labels...)...)
}

// workloads collects the metrics of containers, pods and the node.
type workloads struct {
	history *history.History

	cpuStall, memoryStall, reclaim, unseen      family
	periods, stalledPeriods, cpuUsage, pressure family
	contention, unthrottled, refaults, oomKills family
	cpuLimit, memoryLimit                       family
	podPressure, nodePressure                   *prometheus.Desc
}

func newWorkloads(h *history.History) *workloads {
	const counter, gauge = prometheus.CounterValue, prometheus.GaugeValue
	return &workloads{
		history: h,
		cpuStall: newFamily(counter, "cpu_stall_seconds_total",
			"Wall time in which a CPU limit held at least one thread of the container.", "cause"),
		memoryStall: newFamily(counter, "memory_stall_seconds_total",
			"Time in which at least one thread of the container waited for memory. It overlaps CPU stall.", "cause", "source"),
		reclaim: newFamily(counter, "reclaim_seconds_total",
			"Wall time in which at least one thread of the container was reclaiming memory: a part of memory stall."),
		unseen: newFamily(counter, "cpu_stall_unseen_seconds_total",
			"Throttled time that the kernel counted and the tracer could not place, summed over CPUs."),
		periods:        newFamily(counter, "cpu_periods_total", "CFS periods of the container's limit, or of the nearest limit above it."),
		stalledPeriods: newFamily(counter, "cpu_stalled_periods_total", "CFS periods in which any CPU limit held the container."),
		cpuUsage:       newFamily(counter, "cpu_usage_seconds_total", "CPU time that the container used."),
		pressure:       newFamily(counter, "pressure_seconds_total", "Pressure stall time of the container.", "resource", "kind"),
		contention:     newFamily(counter, "cpu_contention_seconds_total", "CPU pressure of the container in the samples in which no limit held it."),
		unthrottled:    newFamily(counter, "cpu_unthrottled_seconds_total", "Length of those samples: what contention is a share of."),
		refaults:       newFamily(counter, "refaults_total", "Pages that the container read back soon after they were evicted."),
		oomKills:       newFamily(counter, "oom_kills_total", "Processes of the container that the kernel killed for want of memory."),
		cpuLimit:       newFamily(gauge, "cpu_limit_cores", "The lowest CPU limit on the container or above it."),
		memoryLimit:    newFamily(gauge, "memory_limit_bytes", "The lowest memory limit on the container or above it."),
		podPressure: prometheus.NewDesc(prefix+"pod_pressure_seconds_total", "Pressure stall time of the pod.",
			[]string{"namespace", "pod", "resource", "kind"}, nil),
		nodePressure: prometheus.NewDesc(prefix+"node_pressure_seconds_total",
			"Pressure stall time of the node, for memory and I/O.", []string{"resource", "kind"}, nil),
	}
}

// Describe sends nothing: the registry would refuse one name with two sets of labels.
func (*workloads) Describe(chan<- *prometheus.Desc) {}

func (w *workloads) Collect(out chan<- prometheus.Metric) {
	all := w.history.Totals()
	for i := range all {
		t := &all[i]
		if t.Kind == stall.Container {
			w.collectContainer(out, t)
		}
		for _, pressure := range t.Pressures(t.Kind) {
			out <- w.pressureMetric(t, pressure.Lost, pressure.Resource, pressure.Kind)
		}
	}
}

func (w *workloads) pressureMetric(t *history.Totals, lost time.Duration, resource, kind string) prometheus.Metric {
	switch t.Kind {
	case stall.Node:
		return prometheus.MustNewConstMetric(w.nodePressure, prometheus.CounterValue, lost.Seconds(), resource, kind)
	case stall.Pod:
		return prometheus.MustNewConstMetric(w.podPressure, prometheus.CounterValue, lost.Seconds(), t.Namespace, t.Pod, resource, kind)
	default:
		return w.pressure.metric(t.Name, lost.Seconds(), resource, kind)
	}
}

func (w *workloads) collectContainer(out chan<- prometheus.Metric, t *history.Totals) {
	for cause := range stall.CPUCauses {
		// Few workloads set limits of their own, so the others are spared that series.
		if cause != stall.NestedLimit || t.Held[cause] > 0 {
			out <- w.cpuStall.metric(t.Name, t.Held[cause].Seconds(), cause.String())
		}
	}
	out <- w.reclaim.metric(t.Name, t.Held[stall.Reclaim].Seconds())
	out <- w.unseen.metric(t.Name, t.Unseen.Seconds())
	out <- w.periods.metric(t.Name, float64(t.Periods))
	out <- w.stalledPeriods.metric(t.Name, float64(t.StalledPeriods))
	out <- w.oomKills.metric(t.Name, float64(t.OOMKills))
	if _, known := t.MemoryStall(); known {
		for cause := stall.CPUCauses; cause.IsMemory(); cause++ {
			out <- w.memoryStall.metric(t.Name, t.Held[cause].Seconds(), cause.String(), stall.MemorySource(t.MemoryTraced))
		}
	}
	if t.Unthrottled > 0 {
		out <- w.contention.metric(t.Name, t.Contended.Seconds())
		out <- w.unthrottled.metric(t.Name, t.Unthrottled.Seconds())
	}
	if refaults, known := t.Get(stall.Refaults); known {
		out <- w.refaults.metric(t.Name, float64(refaults))
	}
	if used, known := t.Duration(stall.CPUUsage); known {
		out <- w.cpuUsage.metric(t.Name, used.Seconds())
	}
	limit := t.Limits.Binding()
	if t.Running > 0 && limit.CPU.Limited() {
		out <- w.cpuLimit.metric(t.Name, limit.CPU.Cores())
	}
	if t.Running > 0 && limit.MemoryMax > 0 {
		out <- w.memoryLimit.metric(t.Name, float64(limit.MemoryMax))
	}
}
