package tracer

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/throttle-trace/throttle-trace/pkg/probe"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

var limit200m = stall.Bandwidth{Quota: 20 * time.Millisecond, Period: 100 * time.Millisecond}

// A model kernel throttles at random, and some firings go unrecorded.
func TestLedgerAccountsForAllThatTheKernelCounted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			book                   = ledger{known: true, count: 1<<32 - 5} // about to wrap
			kernel                 = probe.Period{Limit: limit200m, Overrun: 1, Time: 1000 * ms, Count: book.count}
			traced, unseen         time.Duration
			dropped, countedAsLost uint32
		)
		const firings = 30
		for n := range firings {
			kernel.Time += 100 * ms
			var held time.Duration
			if n < firings-1 && rapid.Bool().Draw(t, "throttled") {
				held = time.Duration(rapid.IntRange(5, 90).Draw(t, "held")) * time.Millisecond
			}
			if n < firings-1 && rapid.IntRange(0, 4).Draw(t, "dropped") == 0 {
				dropped++
			} else {
				if held > 0 {
					book.addThrottle(probe.Throttle{Time: kernel.Time, CPUs: 1, Open: held, Fresh: held})
				}
				period, missing := book.closePeriod(kernel)
				traced, unseen, countedAsLost = traced+period.Throttled, unseen+missing.stall, countedAsLost+missing.periods
			}
			kernel.Count++
			kernel.Closed += held
		}
		if traced+unseen != kernel.Closed || countedAsLost != dropped {
			t.Fatalf("traced %v and lost %v of %v; %d of %d dropped periods counted", traced, unseen, kernel.Closed, countedAsLost, dropped)
		}
	})
}

func TestLedgerCountsTheLagThatIsMuchOfAPeriod(t *testing.T) {
	const lag = 200 * time.Microsecond
	for period, want := range map[time.Duration]time.Duration{time.Millisecond: lag, 100 * time.Millisecond: 0} {
		var book ledger
		firing := probe.Period{Time: 1000 * ms, Limit: stall.Bandwidth{Quota: period, Period: period}, Overrun: 1}
		book.closePeriod(firing)
		firing.Time, firing.Count, firing.Closed = firing.Time.Add(period), 1, lag
		if _, missing := book.closePeriod(firing); missing.stall != want {
			t.Errorf("in a period of %v, %v was counted as lost", period, missing.stall)
		}
	}
}

func TestLedgerChargesDebtToThePeriodThatRanItUp(t *testing.T) {
	var book ledger
	for n, step := range []struct{ drawn, debt, want time.Duration }{{20, 3, 23}, {20, 0, 17}, {-2, 0, 0}, {5, 0, 3}} {
		firing := probe.Period{Time: stall.Time(n+1) * 100 * ms, Limit: limit200m, Overrun: 1, Drawn: step.drawn * time.Millisecond}
		if step.debt > 0 {
			book.addThrottle(probe.Throttle{Time: firing.Time, CPUs: 1, Debt: step.debt * time.Millisecond})
		}
		if period, _ := book.closePeriod(firing); period.Used != step.want*time.Millisecond {
			t.Errorf("period %d used %v", n, period.Used)
		}
	}
}
