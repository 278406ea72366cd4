package stall

import (
	"math"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestEachStallIsCountedOnceHoweverPeriodsCutIt(t *testing.T) {
	const period = 100 * time.Millisecond
	rapid.Check(t, func(t *rapid.T) {
		var (
			stalls  Set
			at      = Time(time.Hour)
			lengths Lengths
			want    Lengths
		)
		for _, micros := range rapid.SliceOfN(rapid.IntRange(100, 400_000), 1, 20).Draw(t, "lengths") {
			length := time.Duration(micros) * time.Microsecond
			at = at.Add(time.Duration(rapid.IntRange(1, 200_000).Draw(t, "pause")) * time.Microsecond)
			stalls.Add(Interval{at, at.Add(length)})
			at, want.Sum = at.Add(length), want.Sum+length
			bucket := 0
			for math.Exp2(float64(bucket+FirstFine)/4) < length.Seconds() {
				bucket++
			}
			if want.Fine[bucket]++; length <= 10*time.Millisecond {
				want.Coarse[2]++
			}
		}
		for within := (Interval{Time(time.Hour), Time(time.Hour + period)}); within.Start <= at; within = (Interval{within.End, within.End.Add(period)}) {
			for _, held := range stalls.Within(within) {
				lengths.Add(&Span{Interval: held.Clip(within)})
				lengths.Add(&Span{Interval: within, Cause: MemoryMax})
			}
			lengths.Add(&Period{Interval: within})
		}
		if lengths.Count != uint64(len(stalls)) || lengths.Sum != want.Sum || lengths.Fine != want.Fine || lengths.Coarse[2] != want.Coarse[2] {
			t.Fatalf("%v gave %+v", stalls, lengths)
		}
	})
}

func TestPeakIsForgottenAfterAMinute(t *testing.T) {
	var peak Peak
	at := Time(time.Hour)
	peak.Add(&Period{Interval: Interval{End: at}, Quota: 100, Used: 90})
	peak.Add(&Period{Interval: Interval{End: at.Add(30 * time.Second)}, Quota: 100, Used: 20})
	for after, want := range map[time.Duration]float64{time.Minute: 0.9, 75 * time.Second: 0.2, 2 * time.Minute: 0} {
		if got := peak.At(at.Add(after)); got != want {
			t.Errorf("after %v: %v", after, got)
		}
	}
}
