package metrics

import (
	"maps"
	"slices"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/pkg/incident"
	"github.com/throttle-trace/throttle-trace/pkg/monitor"
	"github.com/throttle-trace/throttle-trace/pkg/resize"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// State is how the daemon itself is doing, and what it has found.
type State struct {
	Version string
	Now     stall.Time
	// Drained is when the tracer last read the kernel's records.
	Drained          stall.Time
	Losses           stall.LossCounts
	RuntimeConnected bool
	HookTime         time.Duration
	MapBytes         uint64
	History          history.Stats
	Incidents        incident.Stats
	Findings         monitor.Findings
	// Resizes is empty while resizing is off.
	Resizes resize.Status
}

type standing = resize.Standing

func oneIf(holds bool) float64 {
	if holds {
		return 1
	}
	return 0
}

func daemonMetrics() []metric[*State] {
	return []metric[*State]{
		{definition{"losses_total", counter, []string{"reason"}, "Times that data was lost."},
			func(f *family, s *State) {
				losses := s.Losses
				losses[stall.SlowReader] = s.History.SlowReaders
				for loss, count := range losses {
					f.add(float64(count), stall.Loss(loss).String())
				}
			}},
		{definition{"resizes_total", counter, []string{"outcome"}, "Raises by what came of them. One that works counts as accepted, then applied, then helped."},
			func(f *family, s *State) {
				for _, outcome := range slices.Sorted(maps.Keys(s.Resizes.Outcomes)) {
					f.add(float64(s.Resizes.Outcomes[outcome]), outcome)
				}
			}},
		{definition{"tracer_lag_seconds", gauge, nil, "Time since the tracer last read the kernel's records."},
			func(f *family, s *State) { f.add(s.Now.Sub(s.Drained).Seconds()) }},
		{definition{"runtime_connected", gauge, nil, "1 while names come from containerd."},
			func(f *family, s *State) { f.add(oneIf(s.RuntimeConnected)) }},
		{definition{"bpf_run_seconds_total", counter, nil, "Time in the BPF programs. The kernel counts it only while kernel.bpf_stats_enabled is set, which the daemon never does."},
			func(f *family, s *State) { f.addIf(s.HookTime > 0, s.HookTime.Seconds()) }},
		{definition{"bpf_map_bytes", gauge, nil, "Kernel memory that the BPF maps took when they were made."},
			func(f *family, s *State) { f.add(float64(s.MapBytes)) }},
		{definition{"history_bytes", gauge, nil, "Memory that the history takes."},
			func(f *family, s *State) { f.add(float64(s.History.Bytes)) }},
		{definition{"incident_bytes", gauge, nil, "Disk that the saved incidents take."},
			func(f *family, s *State) { f.add(float64(s.Incidents.Bytes)) }},
		{definition{"incident_write_failures_total", counter, nil, "Times that incidents could not be saved, as on a full disk."},
			func(f *family, s *State) { f.add(float64(s.Incidents.Failures)) }},
		{definition{"build_info", gauge, []string{"version"}, "1 for the daemon's version."},
			func(f *family, s *State) { f.add(1, s.Version) }},
	}
}

func resizeMetrics() []metric[*standing] {
	addTime := func(f *family, s *standing, at time.Time) {
		f.addIf(!at.IsZero(), float64(at.Unix()), string(s.Resource))
	}
	return []metric[*standing]{
		{definition{"resize_last_timestamp_seconds", gauge, []string{"resource"}, "When a limit was last raised."},
			func(f *family, s *standing) { addTime(f, s, s.LastRaise) }},
		{definition{"resize_pending_timestamp_seconds", gauge, []string{"resource"}, "When a raise was sent that the cgroups do not show yet."},
			func(f *family, s *standing) { addTime(f, s, s.PendingSince) }},
		{definition{"resize_blocked", gauge, []string{"resource", "reason"}, "1 while it needs a raise and gets none."},
			func(f *family, s *standing) { f.addIf(s.Obstacle != "", 1, string(s.Resource), s.Obstacle) }},
	}
}
