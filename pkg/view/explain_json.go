package view

import (
	"encoding/json"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/advice"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// Report is an explanation in JSON.
type Report struct {
	// Event is "summary" where the report ends a stream of lines.
	Event string `json:"event,omitempty"`
	stall.Name
	Verdict advice.Verdict `json:"verdict"`
	Start   time.Time      `json:"start"`
	End     time.Time      `json:"end"`
	LimitFields

	WallSeconds         float64       `json:"wall_seconds"`
	LeftOut             advice.Stage  `json:"left_out,omitempty"`
	InStartUp           bool          `json:"in_start_up,omitempty"`
	CPUStallSeconds     float64       `json:"cpu_stall_seconds"`
	StallRatio          float64       `json:"stall_ratio"`
	Budget              float64       `json:"stall_budget"`
	LongestStallSeconds float64       `json:"longest_stall_seconds"`
	Stalls              int           `json:"stall_count"`
	Periods             int           `json:"periods"`
	StalledPeriods      int           `json:"stalled_periods"`
	CPUUsedSeconds      *float64      `json:"cpu_used_seconds,omitempty"`
	CPUThrottledSeconds *float64      `json:"cpu_throttled_seconds,omitempty"`
	ContentionRatio     *float64      `json:"contention_ratio,omitempty"`
	Spenders            []LineSpender `json:"spenders,omitempty"`

	MemoryStallSeconds *float64           `json:"memory_stall_seconds,omitempty"`
	MemorySource       string             `json:"source,omitempty"`
	ReclaimSeconds     float64            `json:"reclaim_seconds"`
	Thrashing          bool               `json:"thrashing,omitempty"`
	Pressure           map[string]float64 `json:"pressure_seconds,omitempty"`
	OOMKills           int                `json:"oom_kills"`
	Gaps               int                `json:"gaps"`

	Suggested    int64          `json:"suggested_cpu_limit_millicores,omitempty"`
	Smallest     int64          `json:"smallest_cpu_limit_millicores,omitempty"`
	WhatIfOfPod  bool           `json:"what_if_of_pod,omitempty"`
	WhatIf       []ReportWhatIf `json:"what_if"`
	NoPrediction string         `json:"no_prediction,omitempty"`
	Remedy       ReportRemedy   `json:"remedy"`
	Notes        []string       `json:"notes,omitempty"`
	Requests     *ReportLatency `json:"requests,omitempty"`
}

// ReportWhatIf is a row of the what-if table.
type ReportWhatIf struct {
	Millicores int64   `json:"cpu_limit_millicores"`
	StallRatio float64 `json:"stall_ratio"`
	Low        float64 `json:"stall_ratio_low"`
	High       float64 `json:"stall_ratio_high"`
}

// ReportRemedy is the one change to make.
type ReportRemedy struct {
	Action     advice.Action   `json:"action"`
	Text       string          `json:"text"`
	Millicores int64           `json:"millicores,omitempty"`
	Bytes      int64           `json:"bytes,omitempty"`
	Threads    int             `json:"threads,omitempty"`
	Percent    int64           `json:"hpa_target_percent,omitempty"`
	Workload   string          `json:"workload,omitempty"`
	Patch      json.RawMessage `json:"patch,omitempty"`
}

// ReportLatency is how much of the requests' latency fell in stalls.
type ReportLatency struct {
	Count       int                `json:"count"`
	Outside     int                `json:"outside"`
	Stamp       advice.Stamp       `json:"stamp"`
	Percentiles []ReportPercentile `json:"percentiles"`
}

// ReportPercentile describes the requests at one percentile.
type ReportPercentile struct {
	Percentile     int     `json:"percentile"`
	LatencySeconds float64 `json:"latency_seconds"`
	StallSeconds   float64 `json:"stall_seconds"`
}

// NewReport returns an explanation as JSON has it.
func NewReport(e *advice.Explanation) Report {
	r := Report{
		Name: e.Name, Verdict: e.Verdict, Start: e.Anchor.WallTime(e.Range.Start).UTC(), End: e.Anchor.WallTime(e.Range.End).UTC(),
		LimitFields: limitFields(e.Limits.Own), WallSeconds: e.Wall().Seconds(), LeftOut: e.LeftOut, InStartUp: e.InStartUp,
		CPUStallSeconds: e.CPUStall().Seconds(), StallRatio: e.StallRatio(), Budget: e.Budget, LongestStallSeconds: e.Longest.Seconds(),
		Stalls: e.Stalls, Periods: e.Periods, StalledPeriods: e.StalledPeriods, CPUUsedSeconds: seconds(e.CPUUsed()),
		CPUThrottledSeconds: seconds(e.Throttled, e.Limits.Binding().CPU.Limited()), Spenders: lineSpenders(e.Spenders()),
		MemoryStallSeconds: seconds(e.MemoryStall()), ReclaimSeconds: e.Held[stall.Reclaim].Seconds(), Thrashing: e.Thrashing(),
		Pressure: pressureFields(&e.Readings, stall.Container), OOMKills: e.Whole.OOMKills, Gaps: e.Gaps,
		Suggested: e.Suggested(), Smallest: e.Smallest, WhatIfOfPod: e.OfPod, WhatIf: []ReportWhatIf{}, NoPrediction: e.Refusal, Notes: e.Notes,
		Remedy: ReportRemedy{e.Remedy.Action, remedyText(e), e.Remedy.Millicores, e.Remedy.Bytes, e.Remedy.Threads, e.Remedy.Percent, "", nil},
	}
	if patch := e.Remedy.Patch; patch != nil {
		if r.Remedy.Patch = patch.JSON(); patch.Owner.Name != "" {
			r.Remedy.Workload = target(patch)
		}
	}
	if r.MemoryStallSeconds != nil {
		r.MemorySource = stall.MemorySource(e.MemoryTraced)
	}
	if e.Unthrottled > 0 {
		r.ContentionRatio = new(e.Contention())
	}
	for _, row := range e.WhatIf {
		r.WhatIf = append(r.WhatIf, ReportWhatIf{row.Millicores, row.Likely, row.Low, row.High})
	}
	if impact := e.Requests; impact != nil {
		r.Requests = &ReportLatency{Count: impact.Count, Outside: impact.Outside, Stamp: impact.Stamp}
		for _, at := range impact.Percentiles {
			r.Requests.Percentiles = append(r.Requests.Percentiles, ReportPercentile{at.Percent, at.Latency.Seconds(), at.Stalled.Seconds()})
		}
	}
	return r
}
