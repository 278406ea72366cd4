package view

import (
	"encoding/json"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// Line is a line of the JSON stream. Which fields it has depends on Event.
type Line struct {
	// Event is period, memory-stall, limits, resize or gap.
	Event string    `json:"event"`
	Time  time.Time `json:"time"`
	Start time.Time `json:"start,omitzero"`
	stall.Name

	CPUStallSeconds     *float64   `json:"cpu_stall_seconds,omitempty"`
	CPUUsedSeconds      *float64   `json:"cpu_used_seconds,omitempty"`
	CPUQuotaSeconds     *float64   `json:"cpu_quota_seconds,omitempty"`
	CPUThrottledSeconds *float64   `json:"cpu_throttled_seconds,omitempty"`
	SharedQuota         bool       `json:"shared_quota,omitempty"`
	Inferred            bool       `json:"inferred,omitempty"`
	ReclaimSeconds      *float64   `json:"reclaim_seconds,omitempty"`
	Stalls              []LineSpan `json:"stalls,omitempty"`

	MemoryStallSeconds *float64 `json:"memory_stall_seconds,omitempty"`
	Source             string   `json:"source,omitempty"`

	LimitFields
	Ancestors LimitFields `json:"ancestors,omitzero"`

	FromCPULimitMillicores int64 `json:"from_cpu_limit_millicores,omitempty"`

	Reason        string   `json:"reason,omitempty"`
	UnseenSeconds *float64 `json:"unseen_seconds,omitempty"`
}

// LineSpan is a stall within a period.
type LineSpan struct {
	Start   time.Time `json:"start"`
	End     time.Time `json:"end"`
	Seconds float64   `json:"seconds"`
	Cause   string    `json:"cause"`
}

// LimitFields are limits in JSON. One that is not set is absent.
type LimitFields struct {
	CPULimitMillicores int64 `json:"cpu_limit_millicores,omitempty"`
	MemoryLimitBytes   int64 `json:"memory_limit_bytes,omitempty"`
	MemoryHighBytes    int64 `json:"memory_high_bytes,omitempty"`
}

func limitFields(limit stall.Limit) LimitFields {
	return LimitFields{millicores(limit.CPU.Cores()), limit.MemoryMax, limit.MemoryHigh}
}

type jsonPrinter struct {
	encoder *json.Encoder
}

func (l line) utc(t stall.Time) time.Time { return l.anchor.WallTime(t).UTC() }

func (p jsonPrinter) print(l line, at stall.Time, fields *Line) {
	fields.Time, fields.Name = l.utc(at), l.Name
	_ = p.encoder.Encode(fields)
}

func (p jsonPrinter) period(l line, period *stall.Period) {
	held, cpuStall := l.held()
	limited := period.Quota > 0
	fields := Line{
		Event: "period", Start: l.utc(period.Start), SharedQuota: period.Shared, Inferred: period.Inferred,
		CPUStallSeconds: seconds(cpuStall, true), ReclaimSeconds: seconds(held[stall.Reclaim], true),
		CPUUsedSeconds: seconds(period.Used, limited), CPUQuotaSeconds: seconds(period.Quota, limited),
		CPUThrottledSeconds: seconds(period.Throttled, limited),
	}
	for _, span := range l.spans {
		fields.Stalls = append(fields.Stalls, LineSpan{l.utc(span.Start), l.utc(span.End), span.Held.Seconds(), span.Cause.String()})
	}
	p.print(l, period.End, &fields)
}

func (p jsonPrinter) memoryStall(l line, within stall.Interval, lost time.Duration) {
	p.print(l, within.End, &Line{Event: "memory-stall", Start: l.utc(within.Start), MemoryStallSeconds: seconds(lost, true), Source: "psi"})
}

func (p jsonPrinter) limits(l line, limits *stall.Limits) {
	p.print(l, limits.Time, &Line{Event: "limits", LimitFields: limitFields(limits.Own), Ancestors: limitFields(limits.Ancestors)})
}

func (p jsonPrinter) resize(l line, resize *stall.Resize) {
	p.print(l, resize.Time, &Line{
		Event: "resize", FromCPULimitMillicores: resize.FromMillicores, LimitFields: LimitFields{CPULimitMillicores: resize.ToMillicores},
	})
}

func (p jsonPrinter) gap(l line, gap *stall.Gap) {
	p.print(l, gap.End, &Line{Event: "gap", Start: l.utc(gap.Start), Reason: gap.Loss.String(), UnseenSeconds: seconds(gap.Unseen, gap.Unseen > 0)})
}
