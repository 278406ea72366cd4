package top

import (
	"encoding/json"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/throttle-trace/throttle-trace/pkg/advice"
	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
	"github.com/throttle-trace/throttle-trace/pkg/view"
)

// The terminal's own colours suit its background, light or dark.
func faint(text string) string   { return ansi.Style{}.Faint().Styled(text) }
func bold(text string) string    { return ansi.Style{}.Bold().Styled(text) }
func inverse(text string) string { return ansi.Style{}.Reverse(true).Styled(text) }

func coloured(colour ansi.BasicColor, text string) string {
	return ansi.Style{}.ForegroundColor(colour).Styled(text)
}

func (r *row) tinted(text string) string {
	switch verdict := r.Verdict; {
	case !verdict.Troubled():
		return faint(text)
	case verdict.Throttling():
		return coloured(ansi.Red, text)
	case verdict == advice.Contended || verdict == advice.IOBound:
		return coloured(ansi.Yellow, text)
	default:
		return coloured(ansi.Magenta, text)
	}
}

type column struct {
	title string
	// width is negative for text that is set to the left.
	width int
	cell  func(*row) string
}

func pad(text string, width int) string {
	if width < 0 {
		return text + strings.Repeat(" ", max(0, -width-ansi.StringWidth(text)))
	}
	return strings.Repeat(" ", max(0, width-ansi.StringWidth(text))) + text
}

// shortened drops the middle of a name: its start tells the workload, and its end the replica and container.
func shortened(name stall.Name, width int) string {
	text := name.String()
	if ansi.StringWidth(text) > width && name.Pod != "" {
		text = name.Pod + "/" + name.Container
	}
	if over := ansi.StringWidth(text) - width; over > 0 {
		head := width / 2
		return ansi.Truncate(ansi.Truncate(text, head, "")+ansi.TruncateLeft(text, head+over+1, "…"), width, "")
	}
	return text
}

func dashFor(known bool, text string) string {
	if !known {
		return faint("-")
	}
	return text
}

// columns shows more on a wider screen.
func columns(width int, rows []*row, window time.Duration) []column {
	const gap, wide = 2, 130
	share := func(s float64) string { return dashFor(s >= 0.0005, view.Percent(s)) }
	all := []column{{"CONTAINER", 0, nil}, {"LOST", 4, func(r *row) string { return share(r.lost()) }}}
	if width >= wide {
		all = append(all, column{"CPU", 4, func(r *row) string { return share(r.OfWall(r.CPUStall())) }}, column{"MEM", 4, func(r *row) string { return share(r.memoryShare()) }})
	}
	spark, verdict := 10, len(advice.PodThrottled)
	for _, cells := range []int{20, 30, 60} {
		if width >= 80+cells*3/2 {
			spark, verdict = cells, len(advice.TooLittleData)
		}
	}
	all = append(all,
		column{"LAST " + strings.ToUpper(strings.Replace(view.Duration(window.Round(time.Second)), ".0 ", " ", 1)), -spark, func(r *row) string { return r.tinted(r.sparkline(spark)) }},
		column{"LONGEST", 7, func(r *row) string { return dashFor(r.Stalls > 0, view.Duration(r.Longest)) }},
		column{"USE/LIMIT", 10, func(r *row) string {
			limit := r.Limits.Binding().CPU
			return dashFor(limit.Limited(), fmt.Sprintf("%.0f%% %s", 100*r.Utilisation(), faint(pad(view.CPULimit(limit), 5))))
		}},
		column{"PSI", 7, func(r *row) string {
			resource, share := r.pressure()
			return dashFor(share >= 0.005, fmt.Sprintf("%s %2.0f%%", faint(resource[:min(3, len(resource))]), min(99, 100*share)))
		}},
		column{"VERDICT", -verdict, func(r *row) string { return r.tinted(ansi.Truncate(string(r.Verdict), verdict, "…")) }},
	)
	room, longest := width-1, len(all[0].title)+1
	for _, c := range all[1:] {
		room -= max(c.width, -c.width) + gap - 1 + min(1, width/100)
	}
	for _, r := range rows {
		longest = max(longest, ansi.StringWidth(r.String()))
	}
	room = max(min(room, longest+gap), len(all[0].title))
	all[0].width, all[0].cell = -room, func(r *row) string {
		if r.ended {
			return faint(shortened(r.Name, room))
		}
		return shortened(r.Name, room)
	}
	return all
}

func join(all []column, width int, cell func(column) string) string {
	cells := make([]string, len(all))
	for i, c := range all {
		cells[i] = pad(cell(c), c.width)
	}
	return strings.Join(cells, strings.Repeat(" ", 1+min(1, width/100)))
}

// sparkline has one scale for all rows. It is that of square roots, so that 1% shows and 100% fits.
func (r *row) sparkline(cells int) string {
	levels, each := []rune("·▁▂▃▄▅▆▇█"), len(r.seconds[0])/cells
	line := make([]rune, cells)
	for i := range line {
		var cpu, memory time.Duration
		for j := i * each; j < (i+1)*each; j++ {
			cpu, memory = cpu+r.seconds[0][j], memory+r.seconds[1][j]
		}
		share := float64(max(cpu, memory)) * float64(cells) / float64(max(1, r.window.Length()))
		line[i] = levels[min(len(levels)-1, int(math.Ceil(math.Sqrt(share)*8-0.1)))]
	}
	return string(line)
}

// Print writes the ranking once: of the last minute, or of the whole of a history.
func Print(w io.Writer, format view.Format, h *history.History, whole bool) error {
	const width = 160
	window := extent(h)
	if !whole {
		window.Start = max(window.Start, window.End.Add(-advice.Window))
	}
	rows := arrange(rank(h, window), orders()[0], "")
	if format == view.JSON {
		reports := []view.Report{}
		for _, r := range rows {
			r.of.NoTable, r.of.Brief = true, true
			reports = append(reports, view.NewReport(advice.Explain(r.of)))
		}
		return json.NewEncoder(w).Encode(reports)
	}
	all := columns(width, rows, window.Length())
	for _, r := range rows {
		all[0].width = min(all[0].width, -ansi.StringWidth(r.String()))
	}
	all[0].cell = func(r *row) string { return r.String() }
	all[len(all)-1].cell = func(r *row) string { return string(r.Verdict) }
	lines := []string{join(all, width, func(c column) string { return c.title })}
	for _, r := range rows {
		lines = append(lines, join(all, width, func(c column) string { return c.cell(r) }))
	}
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(strings.TrimRight(ansi.Strip(line), " ") + "\n")
	}
	_, err := io.WriteString(w, text.String())
	return err
}
