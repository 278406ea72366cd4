package view

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/advice"
	"github.com/throttle-trace/throttle-trace/pkg/kube"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

const pageWidth = 96

// page is the text of one explanation.
type page struct {
	strings.Builder
	*advice.Explanation
	// subject is what to call the container.
	subject string
	width   int
	// rows are those of the evidence so far.
	rows [][2]string
}

// ExplainText writes a verdict, its evidence, the what-if table and the remedy. subject is
// what to call the container, or "" for its name.
func ExplainText(w io.Writer, e *advice.Explanation, subject string) error {
	p := &page{Explanation: e, subject: cmp.Or(subject, e.String()), width: pageWidth}
	p.paragraph("", p.verdict())
	p.WriteString("\n")
	p.evidence()
	p.requests()
	p.whatIf()
	p.remedy()
	if len(p.Notes) > 0 {
		p.WriteString("\n")
	}
	for _, note := range p.Notes {
		p.paragraph("- ", note)
	}
	_, err := io.WriteString(w, p.String())
	return err
}

// clock gives the date too, unless it is today.
func clock(e *advice.Explanation, t stall.Time) string {
	at := e.Anchor.WallTime(t)
	if at.Format(time.DateOnly) == time.Now().Format(time.DateOnly) {
		return at.Format(time.TimeOnly)
	}
	return at.Format(time.DateTime)
}

// VerdictText writes the first sentence alone.
func VerdictText(w io.Writer, e *advice.Explanation, subject string) error {
	p := &page{Explanation: e, subject: subject, width: pageWidth}
	p.paragraph("", p.verdict())
	_, err := io.WriteString(w, p.String())
	return err
}

// paragraph wraps text, and indents it under its lead.
func (p *page) paragraph(lead, text string) {
	line, empty := lead, true
	for word := range strings.FieldsSeq(text) {
		if !empty && len(line)+1+len(word) > p.width {
			p.WriteString(line + "\n")
			line = strings.Repeat(" ", len(lead))
		} else if !empty {
			line += " "
		}
		line, empty = line+word, false
	}
	p.WriteString(line + "\n")
}

func (p *page) inPod() bool { return p.Pod != "" }

func (p *page) share(d time.Duration) string { return Percent(p.OfWall(d)) }

func (p *page) verdict() string {
	limits := p.Limits.Binding()
	memory, _ := p.MemoryStall()
	disk, _ := p.Duration(stall.IOSome)
	stood := fmt.Sprintf("stood still for %s of the time", p.share(p.CPUStall()))
	var sentence string
	switch p.Verdict {
	case advice.Throttled:
		sentence = fmt.Sprintf("is throttled: it %s, held by its CPU limit of %s, although it used only %s of it", stood, CPULimit(limits.CPU), Percent(p.Utilisation()))
		if p.HeldFromInside() {
			sentence = fmt.Sprintf("is throttled: it %s, held by CPU limits of its own making", stood)
		}
	case advice.PodThrottled:
		sentence = fmt.Sprintf("is throttled from above: it %s, held by its %s's CPU limit of %s", stood, ancestorName(p.inPod()), CPULimit(p.Limits.Ancestors.CPU))
	case advice.SaturatedCPU:
		sentence = fmt.Sprintf("is saturated: it %s, held by its CPU limit of %s, and used all of it", stood, CPULimit(limits.CPU))
	case advice.Contended:
		sentence = fmt.Sprintf("is contended: it waited for a CPU for %s of the time that no limit held it", Percent(p.Contention()))
	case advice.MemoryLimit:
		sentence = fmt.Sprintf("is at its memory limit of %s: it waited for memory for %s of the time", memoryLimit(limits.MemoryMax), p.share(memory))
	case advice.MemoryHigh:
		sentence = fmt.Sprintf("is over its memory.high of %s: the kernel slowed it for %s of the time", memoryLimit(limits.MemoryHigh), p.share(memory))
	case advice.NodeMemory:
		sentence = fmt.Sprintf("is on a node that is short of memory: it waited for memory for %s of the time", p.share(memory))
	case advice.IOBound:
		sentence = fmt.Sprintf("is I/O-bound: it waited for the disk for %s of the time", p.share(disk))
	case advice.OOMKilled:
		sentence = "was OOM-killed: " + DescribeKill(p.Whole.LastOOM, p.inPod())
	case advice.TooLittleData:
		sentence = fmt.Sprintf("was seen for only %s, too little for a verdict, and %s", Duration(p.Wall()), stood)
	case advice.Healthy:
		if sentence = "is healthy: no limit held it"; p.CPUStall() > 0 {
			sentence = fmt.Sprintf("is healthy: it is throttled, but stalls of %s or more took %s of the time, within the budget of %s",
				Duration(advice.LongStall), Percent(p.StallRatio()), Percent(p.Budget))
		}
	}
	return p.subject + " " + sentence + "."
}

func (p *page) row(name, text string) {
	p.rows = append(p.rows, [2]string{name, text})
	p.paragraph(fmt.Sprintf("  %-16s", name), text)
}

func (p *page) evidence() {
	p.row("Observed", fmt.Sprintf("%s, from %s to %s", Duration(p.Wall()), clock(p.Explanation, p.Range.Start), p.Anchor.WallTime(p.Range.End).Format(time.TimeOnly)))
	if p.LeftOut != "" {
		p.row("Left out", fmt.Sprintf("%s of %s, with %s of CPU stall", Duration(p.Whole.Wall()-p.Wall()), p.LeftOut, Duration(p.Whole.CPUStall()-p.CPUStall())))
	} else if p.InStartUp {
		p.row("Start-up", "all of this is start-up, which lasts until it is Ready and a minute old")
	}
	p.cpuEvidence()
	p.memoryEvidence()
	var pressures []string
	for _, pressure := range p.Pressures(stall.Container) {
		if pressure.Kind == "some" {
			pressures = append(pressures, pressure.Resource+" "+p.share(pressure.Lost))
		}
	}
	if len(pressures) > 0 {
		p.row("Pressure (PSI)", strings.Join(pressures, ", "))
	}
	if p.Gaps > 0 {
		p.row("Missed", fmt.Sprintf("%s of stall or more; gaps in the data: %d", Duration(p.Unseen), p.Gaps))
	}
}

func (p *page) cpuEvidence() {
	if p.Stalls > 0 {
		p.row("CPU stall", fmt.Sprintf("%s (%s) in %d stalls, the longest %s", Duration(p.CPUStall()), p.share(p.CPUStall()), p.Stalls, Duration(p.Longest)))
	}
	if used, known := p.CPUUsed(); known {
		text := kube.CPU.Format(millicores(p.OfWall(used))) + " on average"
		if limit := p.Limits.Binding().CPU; limit.Limited() {
			text += fmt.Sprintf(", under a limit of %s: %s of CPU in each %s", CPULimit(limit), Duration(limit.Quota), Duration(limit.Period))
		}
		p.row("CPU used", text)
	}
	if p.Spent > 0 {
		p.row("Spent by", spenderList(p.Spenders(), p.Spent))
	}
	if p.Contention() > advice.DefaultBudget {
		text := fmt.Sprintf("%s of the %s in which no limit held it", Percent(p.Contention()), Duration(p.Unthrottled))
		if p.LastContention != nil {
			text += "; " + contentionFacts(p.LastContention, p.inPod())
		}
		p.row("Contention", text)
	}
	if p.Stalls > 0 && p.Periods > 0 {
		p.row("Usual counters", fmt.Sprintf("would say %s of the limit used, and %s of its busy periods throttled",
			Percent(p.Utilisation()), Percent(float64(p.ThrottledPeriods)/float64(p.Periods))))
	}
}

func (p *page) memoryEvidence() {
	if lost, _ := p.MemoryStall(); lost > 0 {
		_, cause := p.Held.Memory()
		text := fmt.Sprintf("%s (%s), mostly %s", Duration(lost), p.share(lost), CauseName(cause, p.inPod()))
		if !p.MemoryTraced {
			text += " (by PSI, coarse)"
		}
		p.row("Memory stall", text)
	} else if reclaim := p.Held[stall.Reclaim]; reclaim > 0 {
		p.row("Reclaim time", fmt.Sprintf("%s (%s) spent freeing memory", Duration(reclaim), p.share(reclaim)))
	}
	// After a kill, the last sample is of what was left.
	if used, known := p.WorkingSet(); known && p.Limits.Binding().MemoryMax > 0 && p.Verdict != advice.OOMKilled {
		p.row("Working set", mebibytes(used)+" under a limit of "+memoryLimit(p.Limits.Binding().MemoryMax))
	}
	if p.Thrashing() {
		p.row("Thrashing", fmt.Sprintf("read back %d pages soon after they were evicted", p.Values[stall.Refaults]))
	}
	if p.Whole.OOMKills > 1 {
		p.row("OOM kills", fmt.Sprint(p.Whole.OOMKills))
	}
}

func (p *page) requests() {
	impact := p.Requests
	if impact == nil {
		return
	}
	text := fmt.Sprintf("%d requests fell in this time, and %d outside it.", impact.Count, impact.Outside)
	if impact.Guessed {
		text += fmt.Sprintf(" The log's times were taken as their %ss, which fits the stalls best (see --stamp).", impact.Stamp)
	}
	p.WriteString("\n")
	p.paragraph("", text)
	for _, at := range impact.Percentiles {
		p.row(fmt.Sprint("p", at.Percent), fmt.Sprintf("took %s, of which %s (%s) in stalls", Duration(at.Latency), Duration(at.Stalled), Percent(float64(at.Stalled)/float64(max(1, at.Latency)))))
	}
}
