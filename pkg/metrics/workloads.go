package metrics

import (
	dto "github.com/prometheus/client_model/go"

	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/pkg/monitor"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// workload is a container, a pod or the node.
type workload struct {
	*history.Totals
	monitor.Finding
	labels []*dto.LabelPair
	now    stall.Time
}

func containerMetrics() []metric[*workload] {
	return []metric[*workload]{
		{definition{"cpu_stall_seconds_total", counter, []string{"cause"}, "Wall time in which a CPU limit held at least one thread. The causes add up."},
			func(f *family, w *workload) {
				for cause := range stall.CPUCauses {
					// Few workloads set limits of their own, so the others are spared that series.
					f.addIf(cause != stall.NestedLimit || w.Held[cause] > 0, w.Held[cause].Seconds(), cause.String())
				}
			}},
		{definition{"cpu_stall_length_seconds", histogram, nil, "Length of CPU stalls. It is native, and has classic buckets too once the container has stalled."},
			func(f *family, w *workload) { f.addLengths(w.Lengths) }},
		{definition{"cpu_stall_unseen_seconds_total", counter, nil, "Throttled time that the kernel counted and the tracer could not place, summed over CPUs."},
			func(f *family, w *workload) { f.add(w.Unseen.Seconds()) }},
		{definition{"cpu_periods_total", counter, nil, "CFS periods of its limit, or of the nearest limit above it."},
			func(f *family, w *workload) { f.add(float64(w.Periods)) }},
		{definition{"cpu_stalled_periods_total", counter, nil, "CFS periods in which any CPU limit held it."},
			func(f *family, w *workload) { f.add(float64(w.StalledPeriods)) }},
		{definition{"cpu_quota_peak_ratio", gauge, nil, "The largest share of the quota that was used in one period of the last minute. Debt and burst take it over 1."},
			func(f *family, w *workload) {
				f.addIf(w.Running > 0 && w.Limits.Binding().CPU.Limited(), w.Peak.At(w.now))
			}},
		{definition{"cpu_usage_seconds_total", counter, nil, "CPU time used."},
			func(f *family, w *workload) {
				used, known := w.Duration(stall.CPUUsage)
				f.addIf(known, used.Seconds())
			}},
		{definition{"cpu_contention_seconds_total", counter, nil, "CPU pressure in the samples in which no limit held it."},
			func(f *family, w *workload) { f.addIf(w.Unthrottled > 0, w.Contended.Seconds()) }},
		{definition{"cpu_unthrottled_seconds_total", counter, nil, "Length of the samples in which no limit held it: what contention is a share of."},
			func(f *family, w *workload) { f.addIf(w.Unthrottled > 0, w.Unthrottled.Seconds()) }},
		{definition{"memory_stall_seconds_total", counter, []string{"cause", "source"}, "Time in which at least one thread waited for memory. The causes add up. It overlaps CPU stall. The source is bpf, or the coarser psi."},
			func(f *family, w *workload) {
				_, known := w.MemoryStall()
				for cause := stall.CPUCauses; known && cause.IsMemory(); cause++ {
					f.add(w.Held[cause].Seconds(), cause.String(), stall.MemorySource(w.MemoryTraced))
				}
			}},
		{definition{"reclaim_seconds_total", counter, nil, "Wall time in which at least one thread was reclaiming memory: a part of memory stall."},
			func(f *family, w *workload) { f.add(w.Held[stall.Reclaim].Seconds()) }},
		{definition{"refaults_total", counter, nil, "Pages read back soon after they were evicted."},
			func(f *family, w *workload) {
				refaults, known := w.Get(stall.Refaults)
				f.addIf(known, float64(refaults))
			}},
		{definition{"oom_kills_total", counter, nil, "Processes that the kernel killed for want of memory."},
			func(f *family, w *workload) { f.add(float64(w.OOMKills)) }},
		{definition{"pressure_seconds_total", counter, []string{"resource", "kind"}, "Pressure stall time (PSI) for cpu, memory and io, of the kinds some and full."}, addPressures},
		{definition{"cpu_limit_cores", gauge, nil, "The lowest CPU limit on it or above it."},
			func(f *family, w *workload) {
				limit := w.Limits.Binding().CPU
				f.addIf(w.Running > 0 && limit.Limited(), limit.Cores())
			}},
		{definition{"memory_limit_bytes", gauge, nil, "The lowest memory limit on it or above it."},
			func(f *family, w *workload) {
				limit := w.Limits.Binding().MemoryMax
				f.addIf(w.Running > 0 && limit > 0, float64(limit))
			}},
		{definition{"verdict", gauge, []string{"verdict"}, "1 for the verdict on the last minute."},
			func(f *family, w *workload) { f.addIf(w.Verdict != "", 1, string(w.Verdict)) }},
		{definition{"suggested_cpu_limit_cores", gauge, nil, "The CPU limit that should meet the budget, while it is throttled and past start-up."},
			func(f *family, w *workload) { f.addIf(w.Suggested > 0, float64(w.Suggested)/1000) }},
		{definition{"ignored", gauge, nil, "1 if its pod was created with the label throttle-trace/ignore=true."},
			func(f *family, w *workload) { f.addIf(w.Ignored, 1) }},
	}
}

func podMetrics() []metric[*workload] {
	return []metric[*workload]{{definition{"pod_pressure_seconds_total", counter, []string{"resource", "kind"}, "Pressure stall time of the pod's cgroup."}, addPressures}}
}

func nodeMetrics() []metric[*workload] {
	return []metric[*workload]{{definition{"node_pressure_seconds_total", counter, []string{"resource", "kind"}, "Pressure stall time of the node, for memory and io."}, addPressures}}
}

func addPressures(f *family, w *workload) {
	for _, pressure := range w.Pressures(w.Kind) {
		f.add(pressure.Lost.Seconds(), pressure.Resource, pressure.Kind)
	}
}
