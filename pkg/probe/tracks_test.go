package probe

import (
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

type periodsByCgroup struct {
	Handler
	all map[uint64][]Period
}

func (p periodsByCgroup) Period(period Period) {
	p.all[period.Cgroup] = append(p.all[period.Cgroup], period)
}

// The writer here does as bpf/tracks.c, with ids used again and a clock that wraps in the word.
func TestTracksAndRecordsGiveEveryPeriodInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			reader     = tracks{shared: make([]bpfTrack, 3), byCgroup: map[uint64]uint64{}}
			fired, got = periodsByCgroup{all: map[uint64][]Period{}}, periodsByCgroup{all: map[uint64][]Period{}}
			now        = stall.Time((1<<40 - 500) * time.Microsecond)
			last       [4]Period // one more than has a track
			ring       []func()
		)
		fire := func(t *rapid.T, unlike bool) {
			index := rapid.Uint64Range(0, uint64(len(last)-1)).Draw(t, "group")
			now = now.Add(time.Duration(rapid.IntRange(1, 100).Draw(t, "wait")) * time.Microsecond)
			p := &last[index]
			if p.Cgroup == 0 || (unlike && rapid.Bool().Draw(t, "new")) {
				*p, unlike = Period{Cgroup: uint64(now), Count: rapid.Uint32().Draw(t, "count")}, true
			}
			p.Time, p.Count, p.Overrun = now, p.Count+p.Overrun, 1
			if p.Drawn = time.Duration(rapid.IntRange(-1e6, 1e7).Draw(t, "drawn")) * time.Microsecond; unlike {
				p.Overrun, p.Limit.Quota = rapid.Uint32Range(1, 20).Draw(t, "overrun"), rapid.SampledFrom([]time.Duration{1, 2}).Draw(t, "quota")
			}
			period := *p
			if fired.Period(period); !unlike && index < uint64(len(reader.shared)) {
				if place := &reader.shared[index].Words[p.Count%uint32(bpfTrackLayoutTRACK_LENGTH)]; *place == 0 {
					*place = uint64(time.Duration(now).Microseconds())<<bpfTrackLayoutTRACK_DRAWN_BITS | uint64(p.Drawn.Microseconds()+int64(bpfTrackLayoutTRACK_DRAWN_BIAS))
					return
				}
			}
			ring = append(ring, func() {
				reader.restart(index, period, got)
				got.Period(period)
			})
		}
		drain := func(meanwhile func()) {
			began, records := now+stall.Time(time.Microsecond), ring
			now, ring = began, nil
			meanwhile()
			for _, record := range records {
				record()
			}
			reader.catchUpAll(began, got)
		}
		t.Repeat(map[string]func(*rapid.T){
			"like": func(t *rapid.T) {
				for range rapid.IntRange(1, 40).Draw(t, "periods") {
					fire(t, false)
				}
			},
			"unlike": func(t *rapid.T) { fire(t, true) },
			"drain":  func(t *rapid.T) { drain(func() { fire(t, true); fire(t, false) }) },
		})
		if drain(func() {}); !maps.EqualFunc(fired.all, got.all, slices.Equal) {
			t.Fatalf("fired %v\ngot %v", fired.all, got.all)
		}
	})
}
