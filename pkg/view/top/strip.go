package top

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
	"github.com/throttle-trace/throttle-trace/pkg/view"
)

// strip draws a container's last periods, a second to a line, with the newest at the bottom.
func strip(r *row, seconds, width int) []string {
	const margins = len(" 15:04:05  ") + len("  1000 ms")
	var (
		perSecond = max(1, (width-margins)/10) * 10
		clock     = r.of.Now
		start     = clock.MonoTime(clock.Wall.Truncate(time.Second)).Add(-time.Duration(seconds) * time.Second)
		cells     = slices.Repeat([]rune{view.IdleCell}, seconds*perSecond)
		spans     []stall.Span
		held      stall.Set
	)
	cellAt := func(t stall.Time) int { return int(math.Round(t.Sub(start).Seconds() * float64(perSecond))) }
	r.of.Events(start, stall.SinkFunc(func(_ stall.ID, event stall.Event) {
		switch e := event.(type) {
		case *stall.Span:
			if e.Cause != stall.Reclaim && e.Held >= time.Millisecond {
				spans = append(spans, *e)
				held.Add(stall.Interval{Start: e.End.Add(-e.Held), End: e.End})
			}
		case *stall.Period:
			// Every period runs a little, if only to keep its timer going.
			if from, to := cellAt(e.Start), cellAt(e.End); to > from && to-from <= len(cells) && (len(spans) > 0 || e.Used >= time.Millisecond) {
				for i, cell := range view.Bar(e, spans, to-from) {
					if from+i >= 0 && from+i < len(cells) {
						cells[from+i] = cell
					}
				}
			}
			spans = spans[:0]
		}
	}))
	lines := make([]string, seconds)
	for i := range lines {
		at := start.Add(time.Duration(i) * time.Second)
		lines[i] = " " + faint(clock.WallTime(at).Round(time.Second).Format(time.TimeOnly)) + "  " + paint(cells[i*perSecond:(i+1)*perSecond])
		if lost := held.Overlap(stall.Interval{Start: at, End: at.Add(time.Second)}); lost > 0 {
			lines[i] += fmt.Sprintf("  %4d ms", lost.Milliseconds())
		}
	}
	return lines
}

func paint(cells []rune) string {
	var text strings.Builder
	for len(cells) > 0 {
		run := slices.IndexFunc(cells, func(cell rune) bool { return cell != cells[0] })
		if run < 0 {
			run = len(cells)
		}
		switch same := string(cells[:run]); cells[0] {
		case view.RunCell:
			text.WriteString(coloured(ansi.Green, same))
		case view.StallCell:
			text.WriteString(coloured(ansi.Red, same))
		default:
			text.WriteString(faint(same))
		}
		cells = cells[run:]
	}
	return text.String()
}
