package view

import (
	"encoding/json"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// Line is a line of the JSON stream. Which fields it has depends on Event.
type Line struct {
	// Event is period, memory-stall, pressure, contention, oom-kill, limits, resize or gap.
	Event string    `json:"event"`
	Time  time.Time `json:"time"`
	Start time.Time `json:"start,omitzero"`
	stall.Name

	CPUStallSeconds     *float64      `json:"cpu_stall_seconds,omitempty"`
	CPUUsedSeconds      *float64      `json:"cpu_used_seconds,omitempty"`
	CPUQuotaSeconds     *float64      `json:"cpu_quota_seconds,omitempty"`
	CPUThrottledSeconds *float64      `json:"cpu_throttled_seconds,omitempty"`
	SharedQuota         bool          `json:"shared_quota,omitempty"`
	Inferred            bool          `json:"inferred,omitempty"`
	ReclaimSeconds      *float64      `json:"reclaim_seconds,omitempty"`
	Stalls              []LineSpan    `json:"stalls,omitempty"`
	Spenders            []LineSpender `json:"spenders,omitempty"`

	MemoryStallSeconds *float64 `json:"memory_stall_seconds,omitempty"`
	Source             string   `json:"source,omitempty"`
	Cause              string   `json:"cause,omitempty"`

	// Pressure has seconds by resource and kind, such as io_some.
	Pressure  map[string]float64 `json:"pressure_seconds,omitempty"`
	Refaults  *int64             `json:"refaults,omitempty"`
	Thrashing bool               `json:"thrashing,omitempty"`

	ContentionSeconds *float64        `json:"contention_seconds,omitempty"`
	Weight            int64           `json:"cpu_weight,omitempty"`
	ParentWeight      int64           `json:"parent_cpu_weight,omitempty"`
	Neighbours        []LineNeighbour `json:"neighbours,omitempty"`

	Process          string `json:"process,omitempty"`
	PID              int64  `json:"pid,omitempty"`
	MemoryUsageBytes int64  `json:"memory_usage_bytes,omitempty"`

	LimitFields
	CPUBurstSeconds float64     `json:"cpu_burst_seconds,omitempty"`
	Ancestors       LimitFields `json:"ancestors,omitzero"`

	FromCPULimitMillicores int64 `json:"from_cpu_limit_millicores,omitempty"`
	FromMemoryLimitBytes   int64 `json:"from_memory_limit_bytes,omitempty"`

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

// LineSpender is the threads of one name.
type LineSpender struct {
	Process    string  `json:"process"`
	Thread     string  `json:"thread"`
	PID        int64   `json:"pid,omitempty"`
	TID        int64   `json:"tid,omitempty"`
	Threads    int64   `json:"threads"`
	CPUSeconds float64 `json:"cpu_seconds"`
}

func lineSpenders(spenders []stall.Spender) (all []LineSpender) {
	for _, s := range spenders {
		all = append(all, LineSpender{s.Process, s.Thread, s.PID, s.TID, s.Count, s.Used.Seconds()})
	}
	return all
}

// LineNeighbour is another user of the CPUs.
type LineNeighbour struct {
	Name       string  `json:"name"`
	CPUSeconds float64 `json:"cpu_seconds"`
}

// LimitFields are limits in JSON. One that is not set is absent.
type LimitFields struct {
	CPULimitMillicores int64 `json:"cpu_limit_millicores,omitempty"`
	MemoryLimitBytes   int64 `json:"memory_limit_bytes,omitempty"`
	MemoryHighBytes    int64 `json:"memory_high_bytes,omitempty"`
}

func limitFields(limit stall.Limit) LimitFields {
	return LimitFields{limit.CPU.Millicores(), limit.MemoryMax, limit.MemoryHigh}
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
	held := l.held()
	cpuStall, _ := held.CPU()
	limited := period.Quota > 0
	fields := Line{
		Event: "period", Start: l.utc(period.Start), SharedQuota: period.Shared, Inferred: period.Inferred,
		CPUStallSeconds: seconds(cpuStall, true), ReclaimSeconds: seconds(held[stall.Reclaim], true),
		CPUUsedSeconds: seconds(period.Used, limited), CPUQuotaSeconds: seconds(period.Quota, limited),
		CPUThrottledSeconds: seconds(period.Throttled, limited), Spenders: lineSpenders(l.spenders),
	}
	if memoryStall, _ := held.Memory(); l.memoryTraced {
		fields.MemoryStallSeconds, fields.Source = seconds(memoryStall, true), stall.MemorySource(true)
	}
	for _, span := range l.spans {
		fields.Stalls = append(fields.Stalls, LineSpan{l.utc(span.Start), l.utc(span.End), span.Held.Seconds(), span.Cause.String()})
	}
	p.print(l, period.End, &fields)
}

func (p jsonPrinter) coarseSpan(l line, coarse *stall.CoarseSpan) {
	p.print(l, coarse.End, &Line{
		Event: "memory-stall", Start: l.utc(coarse.Start), MemoryStallSeconds: seconds(coarse.Held, true),
		Source: stall.MemorySource(false), Cause: coarse.Cause.String(),
	})
}

func pressureFields(readings *stall.Readings, of stall.Kind) map[string]float64 {
	fields := map[string]float64{}
	for _, pressure := range readings.Pressures(of) {
		fields[pressure.Resource+"_"+pressure.Kind] = pressure.Lost.Seconds()
	}
	return fields
}

func (p jsonPrinter) pressure(l line, sample *stall.Sample) {
	fields := Line{Event: "pressure", Start: l.utc(sample.Start), Thrashing: thrashing(sample), Pressure: pressureFields(&sample.Readings, l.Kind)}
	if refaults, known := sample.Get(stall.Refaults); known {
		fields.Refaults = &refaults
	}
	p.print(l, sample.End, &fields)
}

func (p jsonPrinter) contention(l line, c *stall.Contention) {
	fields := Line{Event: "contention", Start: l.utc(c.Start), ContentionSeconds: seconds(c.Waited, true), Weight: c.Weight, ParentWeight: c.ParentWeight}
	for _, other := range c.Neighbours {
		fields.Neighbours = append(fields.Neighbours, LineNeighbour{other.Name, other.Used.Seconds()})
	}
	p.print(l, c.End, &fields)
}

func (p jsonPrinter) oom(l line, kill *stall.OOM) {
	p.print(l, kill.Time, &Line{
		Event: "oom-kill", Cause: kill.Cause.String(), Process: kill.Process, PID: kill.PID,
		MemoryUsageBytes: kill.Usage, LimitFields: LimitFields{MemoryLimitBytes: kill.Limit},
	})
}

func (p jsonPrinter) limits(l line, limits *stall.Limits) {
	p.print(l, limits.Time, &Line{Event: "limits", LimitFields: limitFields(limits.Own), CPUBurstSeconds: limits.Burst.Seconds(), Ancestors: limitFields(limits.Ancestors)})
}

func (p jsonPrinter) resize(l line, resize *stall.Resize) {
	p.print(l, resize.Time, &Line{
		Event: "resize", FromCPULimitMillicores: resize.FromMillicores, FromMemoryLimitBytes: resize.FromBytes,
		LimitFields: LimitFields{CPULimitMillicores: resize.ToMillicores, MemoryLimitBytes: resize.ToBytes},
	})
}

func (p jsonPrinter) gap(l line, gap *stall.Gap) {
	p.print(l, gap.End, &Line{Event: "gap", Start: l.utc(gap.Start), Reason: gap.Loss.String(), UnseenSeconds: seconds(gap.Unseen, gap.Unseen > 0)})
}
