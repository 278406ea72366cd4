package view

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// The name comes last, so that lines align however long it is.
const (
	periodColumns = "%-20s  %8s  %16s  %-16s"
	detailWidth   = 20 + 2 + 8 + 2 + 16 + 2 + 16
)

type textPrinter struct {
	out     *bytes.Buffer
	options StreamOptions
}

func (p *textPrinter) row(when, detail, name string) {
	if p.options.Unnamed {
		name = ""
	}
	_, _ = fmt.Fprintln(p.out, strings.TrimRight(fmt.Sprintf("%-12s  %-*s  %s", when, detailWidth, detail, name), " "))
}

func (p *textPrinter) heading() {
	legend := fmt.Sprintf("%c ran  %c stalled", RunCell, StallCell)
	p.row("TIME", fmt.Sprintf(periodColumns, legend, "STALL", "CPU USED / QUOTA", "CAUSE"), "CONTAINER")
}

func (p *textPrinter) print(l line, at stall.Time, detail string) {
	name := l.String()
	if l.Kind == stall.Node {
		name = "(node)"
	}
	p.row(l.anchor.WallTime(at).Format("15:04:05.000"), detail, name)
}

func (p *textPrinter) stallLine(l line, at stall.Time, picture string, lost time.Duration, use, cause string) {
	decimals := 1
	if lost >= time.Second {
		decimals = 0
	}
	p.print(l, at, fmt.Sprintf(periodColumns, picture, fmt.Sprintf("%.*f ms", decimals, Milliseconds(lost)), use, cause))
}

// period gives CPU and memory stall a line each: they overlap, and must not be added.
func (p *textPrinter) period(l line, period *stall.Period) {
	use := "no limit"
	if period.Quota > 0 {
		use = fmt.Sprintf("%.1f / %.1f ms", Milliseconds(period.Used), Milliseconds(period.Quota))
	}
	show := func(lost time.Duration, cause string, counts func(stall.Cause) bool) {
		spans := slices.DeleteFunc(slices.Clone(l.spans), func(span stall.Span) bool { return !counts(span.Cause) })
		p.stallLine(l, period.End, string(Bar(period, spans, barCells)), lost, use, cause)
	}
	held := l.held()
	if lost, cause := held.CPU(); lost > 0 {
		show(lost, CauseName(cause, l.Pod != ""), stall.Cause.IsCPU)
	} else if p.options.All {
		show(0, "", stall.Cause.IsCPU)
	}
	if p.options.Threads && len(l.spenders) > 0 {
		p.row("", "  spent by "+spenderList(l.spenders, 0), "")
	}
	if lost, cause := held.Memory(); p.worthALine(lost) {
		show(lost, CauseName(cause, l.Pod != ""), stall.Cause.IsMemory)
	} else if !l.memoryTraced && p.worthALine(held[stall.Reclaim]) {
		show(held[stall.Reclaim], "reclaim", func(cause stall.Cause) bool { return cause == stall.Reclaim })
	}
}

// worthALine leaves out the moments of reclaim that any full page cache costs.
func (p *textPrinter) worthALine(memoryStall time.Duration) bool {
	return memoryStall >= time.Millisecond || (memoryStall > 0 && p.options.All)
}

func (p *textPrinter) coarseSpan(l line, coarse *stall.CoarseSpan) {
	if p.worthALine(coarse.Held) {
		p.stallLine(l, coarse.End, "in the last "+Duration(coarse.Length()), coarse.Held, "by PSI, coarse", CauseName(coarse.Cause, l.Pod != ""))
	}
}

func (p *textPrinter) pressure(l line, sample *stall.Sample) {
	var parts []string
	title, memory, disk := "pressure", stall.MemorySome, stall.IOSome
	if l.Kind == stall.Node {
		title, memory, disk = "full pressure", stall.MemoryFull, stall.IOFull
	} else if thrashing(sample) {
		title = "thrashing"
	}
	if _, known := sample.Get(memory); known {
		parts = append(parts, "memory "+Percent(shareOf(sample, memory)), "I/O "+Percent(shareOf(sample, disk)))
	}
	if refaults, known := sample.Get(stall.Refaults); known {
		parts = append(parts, fmt.Sprintf("%.0f refaults/s", float64(refaults)/sample.Length().Seconds()))
	}
	if len(parts) > 0 {
		p.print(l, sample.End, title+": "+strings.Join(parts, ", "))
	}
}

func (p *textPrinter) contention(l line, c *stall.Contention) {
	p.stallLine(l, c.End, "in the last "+Duration(c.Length()), c.Waited, "quota left", "contention")
	if facts := contentionFacts(c, l.Pod != ""); facts != "" {
		p.row("", "  "+facts, "")
	}
}

func (p *textPrinter) oom(l line, kill *stall.OOM) {
	p.print(l, kill.Time, "OOM kill: "+DescribeKill(kill, l.Pod != ""))
}

func (p *textPrinter) limits(l line, now *stall.Limits) {
	var changes []string
	describe := func(whose string, from, to stall.Limit) {
		note := func(what, from, to string) {
			if from != to {
				changes = append(changes, fmt.Sprintf("%s%s %s -> %s", whose, what, from, to))
			}
		}
		note("CPU limit", CPULimit(from.CPU), CPULimit(to.CPU))
		if from.CPU.Limited() && to.CPU.Limited() {
			note("CPU period", Duration(from.CPU.Period), Duration(to.CPU.Period))
		}
		note("memory limit", memoryLimit(from.MemoryMax), memoryLimit(to.MemoryMax))
		note("memory.high", memoryLimit(from.MemoryHigh), memoryLimit(to.MemoryHigh))
	}
	describe("", l.limits.Own, now.Own)
	if l.limits.Burst != now.Burst {
		changes = append(changes, fmt.Sprintf("burst %s -> %s", Duration(l.limits.Burst), Duration(now.Burst)))
	}
	describe(ancestorName(l.Pod != "")+" ", l.limits.Ancestors, now.Ancestors)
	if len(changes) > 0 {
		p.print(l, now.Time, strings.Join(changes, ", "))
	}
}

func (p *textPrinter) resize(l line, resize *stall.Resize) {
	p.print(l, resize.Time, "resize requested: "+DescribeResize(resize))
}

func (p *textPrinter) gap(l line, gap *stall.Gap) {
	what := "data"
	if gap.Unseen > 0 {
		what = Duration(gap.Unseen) + " of stall"
	}
	p.print(l, gap.End, fmt.Sprintf("%s missed in the last %s (%s)", what, Duration(gap.Length()), gap.Loss))
}
