package view

import (
	"bufio"
	"fmt"
	"strings"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// The name comes last, so that lines align however long it is.
const (
	periodColumns = "%-20s  %8s  %16s  %-14s"
	detailWidth   = 20 + 2 + 8 + 2 + 16 + 2 + 14
)

type textPrinter struct {
	out     *bufio.Writer
	unnamed bool
	headed  bool
}

func (p *textPrinter) row(when, detail, name string) {
	if p.unnamed {
		name = ""
	}
	_, _ = fmt.Fprintln(p.out, strings.TrimRight(fmt.Sprintf("%-12s  %-*s  %s", when, detailWidth, detail, name), " "))
}

func (p *textPrinter) print(l line, at stall.Time, detail string) {
	if !p.headed {
		p.headed = true
		legend := fmt.Sprintf("%c ran  %c stalled", runCell, stallCell)
		p.row("TIME", fmt.Sprintf(periodColumns, legend, "STALL", "CPU USED / QUOTA", "CAUSE"), "CONTAINER")
	}
	name := l.Name.String()
	if l.Kind == stall.Node {
		name = "(any)"
	}
	p.row(l.anchor.WallTime(at).Format("15:04:05.000"), detail, name)
}

func (p *textPrinter) period(l line, period *stall.Period) {
	held, cpuStall := l.held()
	use := "no limit"
	if period.Quota > 0 {
		use = fmt.Sprintf("%.1f / %.1f ms", milliseconds(period.Used), milliseconds(period.Quota))
	}
	lost, cause := cpuStall, ""
	if cpuStall > 0 {
		worst := stall.OwnLimit
		for other := range stall.CPUCauses {
			if held[other] > held[worst] {
				worst = other
			}
		}
		cause = causeName(worst, l.Pod != "")
	}
	// Reclaim burns quota, so it overlaps CPU stall and is not added to it.
	if reclaim := held[stall.Reclaim]; reclaim > 0 && cpuStall > 0 {
		cause += fmt.Sprintf(", reclaim %.1f ms", milliseconds(reclaim))
	} else if reclaim > 0 {
		lost, cause = reclaim, "reclaim"
	}
	p.print(l, period.End, fmt.Sprintf(periodColumns, bar(period, l.spans), fmt.Sprintf("%.1f ms", milliseconds(lost)), use, cause))
}

func causeName(cause stall.Cause, inPod bool) string {
	if cause == stall.AncestorLimit && inPod {
		return "pod limit"
	}
	return strings.ReplaceAll(cause.String(), "-", " ")
}

func (p *textPrinter) memoryStall(l line, within stall.Interval, lost time.Duration) {
	p.print(l, within.End, fmt.Sprintf(periodColumns,
		"in the last "+span(within.Length()), fmt.Sprintf("%.1f ms", milliseconds(lost)), "", "memory (PSI)"))
}

func (p *textPrinter) limits(l line, now *stall.Limits) {
	var changes []string
	describe := func(whose string, from, to stall.Limit) {
		note := func(what, from, to string) {
			if from != to {
				changes = append(changes, fmt.Sprintf("%s%s %s -> %s", whose, what, from, to))
			}
		}
		note("CPU limit", cpuLimit(from.CPU), cpuLimit(to.CPU))
		if from.CPU.Limited() && to.CPU.Limited() {
			note("CPU period", span(from.CPU.Period), span(to.CPU.Period))
		}
		note("memory limit", memoryLimit(from.MemoryMax), memoryLimit(to.MemoryMax))
		note("memory.high", memoryLimit(from.MemoryHigh), memoryLimit(to.MemoryHigh))
	}
	describe("", l.limits.Own, now.Own)
	if l.Pod != "" {
		describe("pod ", l.limits.Ancestors, now.Ancestors)
	} else {
		describe("ancestor ", l.limits.Ancestors, now.Ancestors)
	}
	if len(changes) > 0 {
		p.print(l, now.Time, strings.Join(changes, ", "))
	}
}

func (p *textPrinter) resize(l line, resize *stall.Resize) {
	p.print(l, resize.Time, fmt.Sprintf("resize requested: CPU limit %s -> %s", cpuQuantity(resize.FromMillicores), cpuQuantity(resize.ToMillicores)))
}

func (p *textPrinter) gap(l line, gap *stall.Gap) {
	what := "data"
	if gap.Unseen > 0 {
		what = span(gap.Unseen) + " of stall"
	}
	p.print(l, gap.End, fmt.Sprintf("%s missed in the last %s (%s)", what, span(gap.Length()), gap.Loss))
}
