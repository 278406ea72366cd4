package view

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/throttle-trace/throttle-trace/pkg/advice"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// Report is the summary of a run in JSON.
type Report struct {
	Event string `json:"event"`
	stall.Name
	LimitFields
	WallSeconds         float64  `json:"wall_seconds"`
	CPUStallSeconds     float64  `json:"cpu_stall_seconds"`
	StallRatio          float64  `json:"stall_ratio"`
	LongestStallSeconds float64  `json:"longest_stall_seconds"`
	Stalls              int      `json:"stall_count"`
	Periods             int      `json:"periods"`
	StalledPeriods      int      `json:"stalled_periods"`
	CPUUsedSeconds      *float64 `json:"cpu_used_seconds,omitempty"`
	CPUThrottledSeconds *float64 `json:"cpu_throttled_seconds,omitempty"`
	MemoryStallSeconds  *float64 `json:"memory_stall_seconds,omitempty"`
	ReclaimSeconds      float64  `json:"reclaim_seconds"`
	MemorySource        string   `json:"source,omitempty"`
	// ContentionRatio is the share of the unthrottled samples spent waiting for a CPU.
	ContentionRatio *float64      `json:"contention_ratio,omitempty"`
	Thrashing       bool          `json:"thrashing,omitempty"`
	OOMKills        int           `json:"oom_kills"`
	Spenders        []LineSpender `json:"spenders,omitempty"`
	Gaps            int           `json:"gaps"`
}

// WriteSummary reports on a command that has run.
func WriteSummary(w io.Writer, format Format, s *advice.Summary) error {
	if format == JSON {
		report := Report{
			Event: "summary", Name: s.Name, LimitFields: limitFields(s.Limits.Own),
			WallSeconds: s.Wall().Seconds(), CPUStallSeconds: s.CPUStall().Seconds(), StallRatio: s.StallRatio(),
			LongestStallSeconds: s.Longest.Seconds(), Stalls: s.Stalls, Periods: s.Periods, StalledPeriods: s.StalledPeriods,
			CPUUsedSeconds: seconds(s.CPUUsed()), CPUThrottledSeconds: seconds(s.Throttled, s.Limits.Binding().CPU.Limited()),
			MemoryStallSeconds: seconds(s.MemoryStall()), ReclaimSeconds: s.Held[stall.Reclaim].Seconds(), Gaps: s.Gaps,
			Thrashing: advice.Thrashing(&s.Readings, s.Wall(), advice.DefaultBudget), OOMKills: s.OOMKills, Spenders: lineSpenders(s.Spenders()),
		}
		if report.MemoryStallSeconds != nil {
			report.MemorySource = stall.MemorySource(s.MemoryTraced)
		}
		if s.Unthrottled > 0 {
			report.ContentionRatio = new(float64(s.Contended) / float64(s.Unthrottled))
		}
		return json.NewEncoder(w).Encode(report)
	}
	var text strings.Builder
	fmt.Fprintf(&text, "\n%s\n\n", headline(s))
	for _, row := range evidence(s) {
		fmt.Fprintf(&text, "  %-13s %s\n", row[0], row[1])
	}
	if why := reason(s); why != "" {
		fmt.Fprintf(&text, "\n%s\n", why)
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func headline(s *advice.Summary) string {
	limit := s.Limits.Binding().CPU
	switch {
	case s.CPUStall() > 0:
		whose := "its CPU limit of " + cpuLimit(limit)
		if s.Held[stall.NestedLimit] > s.CPUStall()/2 {
			whose = "CPU limits of its own making"
		}
		return fmt.Sprintf("The command stood still for %s of %s (%s), held by %s.", span(s.CPUStall()), span(s.Wall()), percent(s.OfWall(s.CPUStall())), whose)
	case limit.Limited():
		return fmt.Sprintf("The command ran for %s, and its CPU limit of %s never held it.", span(s.Wall()), cpuLimit(limit))
	}
	return fmt.Sprintf("The command ran for %s with no CPU limit.", span(s.Wall()))
}

func evidence(s *advice.Summary) (rows [][2]string) {
	add := func(name, value string) { rows = append(rows, [2]string{name, value}) }
	limits := s.Limits.Binding()
	if used, known := s.CPUUsed(); known {
		cores := s.OfWall(used)
		value := fmt.Sprintf("%s, or %s on average", span(used), cpuQuantity(millicores(cores)))
		if limits.CPU.Limited() {
			value += fmt.Sprintf(": %s of the limit", percent(cores/limits.CPU.Cores()))
		}
		add("CPU used", value)
	}
	if s.Stalls > 0 {
		add("CPU stalls", fmt.Sprintf("%d, the longest %s", s.Stalls, span(s.Longest)))
	}
	if s.Spent > 0 {
		add("Spent by", spenderList(s.Spenders(), s.Spent))
	}
	if share := float64(s.Contended) / float64(s.Unthrottled); share > advice.DefaultBudget {
		add("Contention", fmt.Sprintf("waited for a CPU for %s of the %s that no limit held it", percent(share), span(s.Unthrottled)))
	}
	if lost, known := s.MemoryStall(); lost > 0 {
		_, cause := s.Held.Memory()
		value := fmt.Sprintf("%s (%s), mostly %s", span(lost), percent(s.OfWall(lost)), causeName(cause, false))
		if !s.MemoryTraced {
			value += " (by PSI, coarse)"
		}
		add("Memory stall", value)
	} else if known && limits.MemoryMax > 0 {
		add("Memory stall", "none under "+memoryLimit(limits.MemoryMax))
	}
	if reclaim := s.Held[stall.Reclaim]; reclaim > 0 {
		add("Reclaim time", fmt.Sprintf("%s (%s) spent freeing memory", span(reclaim), percent(s.OfWall(reclaim))))
	}
	if advice.Thrashing(&s.Readings, s.Wall(), advice.DefaultBudget) {
		add("Thrashing", fmt.Sprintf("read back %d pages soon after they were evicted", s.Values[stall.Refaults]))
	}
	if s.LastOOM != nil {
		add("OOM kills", fmt.Sprintf("%d; the last: %s", s.OOMKills, describeKill(s.LastOOM, false)))
	}
	if s.Gaps > 0 {
		add("Missed", fmt.Sprintf("%s of stall or more; gaps in the data: %d", span(s.Unseen), s.Gaps))
	}
	return rows
}

func reason(s *advice.Summary) string {
	limit := s.Limits.Binding().CPU
	if s.CPUStall() == 0 || !limit.Limited() {
		return ""
	}
	rule := fmt.Sprintf("A limit of %s allows %s of CPU in each period of %s. Once that is spent,\nthe kernel stops the command until the next period.",
		cpuLimit(limit), span(limit.Quota), span(limit.Period))
	switch s.Throttling(advice.DefaultBudget) {
	case advice.Saturated:
		return rule + " It used all that it was\nallowed, so it wants more CPU than the limit gives."
	case advice.Harmful:
		return rule + " Unused time is not saved up,\nso work that comes in bursts is delayed even though its average use is low."
	default:
		return fmt.Sprintf("Stalls of %s or more took under %s of the time, which is usually harmless.", span(advice.LongStall), percent(advice.DefaultBudget))
	}
}
