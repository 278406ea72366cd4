package doctor

import (
	"errors"

	"github.com/throttle-trace/throttle-trace/pkg/cgroup"
	"github.com/throttle-trace/throttle-trace/pkg/probe"
)

func hooks(mount *cgroup.Mount, subject Subject) []Finding {
	const periods = "hook: CPU periods"
	if subject.Missing == nil {
		kernel, err := probe.Open(probe.Options{Hierarchy: mount.Hierarchy, PSI: mount.PSI(), NoFentry: subject.NoFentry})
		if err != nil {
			return []Finding{required(periods, "", err)}
		}
		defer func() { _ = kernel.Close() }()
		_ = kernel.Inspect(map[uint64]uint64{0: 1}) // attaches that hook, for no cgroup; Missing has the outcome
		subject.Missing = kernel.Missing
	}
	findings := []Finding{required(periods, "the bandwidth timers", nil)}

	const fentry = "use a kernel with fentry (CONFIG_DYNAMIC_FTRACE_WITH_DIRECT_CALLS; on arm64, Linux 6.4 or later) and CONFIG_PSI"
	memoryStall := "memory stall; reclaim time remains"
	if mount.V2() && mount.PSI() {
		memoryStall = "exact times and causes of memory stall; totals come from PSI"
	}
	for _, hook := range []struct {
		feature probe.Feature
		Finding
	}{
		{probe.MemoryStalls, Finding{"hook: memory stalls", OK, "fentry", memoryStall, fentry}},
		{probe.Reclaim, Finding{"hook: reclaim", OK, "tracepoints", "reclaim time", "use a kernel built with CONFIG_MEMCG"}},
		{probe.Compaction, Finding{"hook: compaction", OK, "tracepoints", "compaction as a cause", "use a kernel built with CONFIG_COMPACTION"}},
		{probe.OOMKills, Finding{"hook: OOM kills", OK, "tracepoints", "OOM kills", "use a kernel built with CONFIG_MEMCG"}},
		{probe.OOMLimits, Finding{"hook: OOM limits", OK, "fentry", "certainty of whose limit a kill was for; it is worked out from usage", fentry}},
		{probe.Spenders, Finding{"hook: threads", OK, "tracepoint", "who spent the quota", "use a kernel with the sched_stat_runtime tracepoint"}},
	} {
		finding := hook.Finding
		switch missing := subject.Missing(hook.feature); {
		case missing == nil:
			finding.Lost, finding.Remedy = "", ""
		case errors.Is(missing, probe.ErrFentryOff):
			finding.Status, finding.Found, finding.Remedy = Limited, missing.Error(), "leave out --no-fentry"
		default:
			finding.Status, finding.Found = Limited, "the kernel refuses "+finding.Found+": "+innermost(missing).Error()
		}
		findings = append(findings, finding)
	}
	return findings
}

// innermost drops the loader's account of how it got there.
func innermost(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}
