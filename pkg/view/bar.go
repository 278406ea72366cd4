package view

import (
	"math"
	"slices"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

const (
	barCells = 20

	// The cells of a bar.
	RunCell   = '█'
	StallCell = '░'
	IdleCell  = '·'
)

// Bar draws a period from left to right. Stalls are where they were. We know how much the
// container ran and not when, so that goes just before the first stall, which it caused.
func Bar(period *stall.Period, spans []stall.Span, width int) []rune {
	cells := slices.Repeat([]rune{IdleCell}, width)
	cellsOf := func(d time.Duration) float64 { return float64(d) / float64(period.Length()) * float64(width) }
	for _, span := range spans {
		to := min(width, max(1, int(math.Round(cellsOf(span.End.Sub(period.Start))))))
		from := max(0, to-max(1, int(math.Round(cellsOf(span.Held)))))
		for i := from; i < to; i++ {
			cells[i] = StallCell
		}
	}
	run := int(math.Ceil(cellsOf(period.Used)))
	first := max(0, slices.Index(cells, StallCell))
	fill := func(i int) {
		if run > 0 && cells[i] == IdleCell {
			cells[i] = RunCell
			run--
		}
	}
	for i := first - 1; i >= 0; i-- {
		fill(i)
	}
	for i := first; i < width; i++ {
		fill(i)
	}
	return cells
}
