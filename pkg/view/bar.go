package view

import (
	"math"
	"slices"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

const (
	barCells  = 20
	runCell   = '█'
	stallCell = '░'
	idleCell  = '·'
)

// bar draws a period from left to right. Stalls are where they were. We know how much the
// container ran and not when, so that goes just before the first stall, which it caused.
func bar(period *stall.Period, spans []stall.Span) string {
	cells := slices.Repeat([]rune{idleCell}, barCells)
	cellsOf := func(d time.Duration) float64 { return float64(d) / float64(period.Length()) * barCells }
	for _, span := range spans {
		to := min(barCells, max(1, int(math.Round(cellsOf(span.End.Sub(period.Start))))))
		from := max(0, to-max(1, int(math.Round(cellsOf(span.Held)))))
		for i := from; i < to; i++ {
			cells[i] = stallCell
		}
	}
	run := int(math.Ceil(cellsOf(period.Used)))
	first := max(0, slices.Index(cells, stallCell))
	fill := func(i int) {
		if run > 0 && cells[i] == idleCell {
			cells[i] = runCell
			run--
		}
	}
	for i := first - 1; i >= 0; i-- {
		fill(i)
	}
	for i := first; i < barCells; i++ {
		fill(i)
	}
	return string(cells)
}
