package view

import (
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

const ms = stall.Time(time.Millisecond)

func between(from, to stall.Time) stall.Interval {
	return stall.Interval{Start: from * ms, End: to * ms}
}

func render(t *testing.T, options StreamOptions) string {
	var out strings.Builder
	s := NewStream(&out, options)
	s.Emit(1, &stall.Start{Identity: stall.Identity{Kind: stall.Node}})
	s.Emit(1, &stall.Anchor{Wall: time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)})
	limit := func(quota time.Duration) stall.Limit {
		return stall.Limit{CPU: stall.Bandwidth{Quota: quota * time.Millisecond, Period: 100 * time.Millisecond}}
	}
	sample := &stall.Sample{Interval: between(0, 2000)}
	sample.Set(stall.MemorySome, 250_000)
	sample.Set(stall.IOSome, 500_000)
	sample.Set(stall.Refaults, 9000)
	for _, event := range []stall.Event{
		&stall.Start{Identity: stall.Identity{Name: stall.Name{Namespace: "shop", Pod: "api", Container: "app"}}},
		&stall.Limits{Own: limit(13)},
		&stall.Period{Interval: between(0, 100), Quota: 13 * time.Millisecond, Used: time.Millisecond},
		&stall.Span{Interval: between(160, 200), Cause: stall.AncestorLimit, Held: 40 * time.Millisecond},
		&stall.Spenders{Threads: []stall.Spender{{Process: "java", Thread: "GC", PID: 7, TID: 8, Count: 2, Used: 12 * time.Millisecond}}},
		&stall.Period{Interval: between(100, 200), Quota: 13 * time.Millisecond, Used: 13 * time.Millisecond},
		sample,
		&stall.CoarseSpan{Span: stall.Span{Interval: sample.Interval, Cause: stall.MemoryMax, Held: 250 * time.Millisecond}},
		&stall.Contention{Interval: sample.Interval, Waited: time.Second, Weight: 6, ParentWeight: 2, Neighbours: []stall.Neighbour{{Name: "/batch", Used: 3 * time.Second}}},
		&stall.OOM{Instant: stall.Instant{Time: 2500 * ms}, Cause: stall.AncestorMemoryMax, PID: 7, Process: "java", Usage: 64 << 20, Limit: 64 << 20},
		&stall.Resize{Instant: stall.Instant{Time: 3000 * ms}, FromMillicores: 130, ToMillicores: 170},
		&stall.Limits{Instant: stall.Instant{Time: 4000 * ms}, Own: limit(17)},
		&stall.Gap{Interval: between(4000, 4100), Loss: stall.UnseenStall, Unseen: 30 * time.Millisecond},
	} {
		s.Emit(2, event)
	}
	if err := s.Flush(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestText(t *testing.T) {
	const want = `TIME          █ ran  ░ stalled         STALL  CPU USED / QUOTA  CAUSE             CONTAINER
12:00:00.200  ·········███░░░░░░░░   40.0 ms    13.0 / 13.0 ms  pod limit         shop/api/app
                spent by java/GC x2 12 ms
12:00:02.000  thrashing: memory 12%, I/O 25%, 4500 refaults/s                     shop/api/app
12:00:02.000  in the last 2.00 s    250.0 ms    by PSI, coarse  memory limit      shop/api/app
12:00:02.000  in the last 2.00 s     1000 ms        quota left  contention        shop/api/app
                weight 6, pod weight 2, /batch used 1500m
12:00:02.500  OOM kill: java (pid 7) at 64Mi of pod limit 64Mi                    shop/api/app
12:00:03.000  resize requested: CPU limit 130m -> 170m                            shop/api/app
12:00:04.000  CPU limit 130m -> 170m                                              shop/api/app
12:00:04.100  30 ms of stall missed in the last 100 ms (unseen-stall)             shop/api/app
`
	if got := render(t, StreamOptions{Format: Text, Threads: true}); got != want {
		t.Errorf("got\n%s", got)
	}
	if got := render(t, StreamOptions{Format: Text, Threads: true, All: true}); strings.Count(got, "\n") != strings.Count(want, "\n")+1 {
		t.Errorf("with all periods:\n%s", got)
	}
}

func TestJSON(t *testing.T) {
	const want = `{"event":"period","time":"2030-01-01T12:00:00.2Z","start":"2030-01-01T12:00:00.1Z",NAME,"cpu_stall_seconds":0.04,"cpu_used_seconds":0.013,"cpu_quota_seconds":0.013,"cpu_throttled_seconds":0,"reclaim_seconds":0,"stalls":[{"start":"2030-01-01T12:00:00.16Z","end":"2030-01-01T12:00:00.2Z","seconds":0.04,"cause":"ancestor-limit"}],"spenders":[{"process":"java","thread":"GC","pid":7,"tid":8,"threads":2,"cpu_seconds":0.012}]}
{"event":"pressure","time":"2030-01-01T12:00:02Z","start":"2030-01-01T12:00:00Z",NAME,"pressure_seconds":{"io_some":0.5,"memory_some":0.25},"refaults":9000,"thrashing":true}
{"event":"memory-stall","time":"2030-01-01T12:00:02Z","start":"2030-01-01T12:00:00Z",NAME,"memory_stall_seconds":0.25,"source":"psi","cause":"memory-max"}
{"event":"contention","time":"2030-01-01T12:00:02Z","start":"2030-01-01T12:00:00Z",NAME,"contention_seconds":1,"cpu_weight":6,"parent_cpu_weight":2,"neighbours":[{"name":"/batch","cpu_seconds":3}]}
{"event":"oom-kill","time":"2030-01-01T12:00:02.5Z",NAME,"cause":"ancestor-memory-max","process":"java","pid":7,"memory_usage_bytes":67108864,"memory_limit_bytes":67108864}
{"event":"resize","time":"2030-01-01T12:00:03Z",NAME,"cpu_limit_millicores":170,"from_cpu_limit_millicores":130}
{"event":"limits","time":"2030-01-01T12:00:04Z",NAME,"cpu_limit_millicores":170}
{"event":"gap","time":"2030-01-01T12:00:04.1Z","start":"2030-01-01T12:00:04Z",NAME,"reason":"unseen-stall","unseen_seconds":0.03}
`
	if got := render(t, StreamOptions{Format: JSON}); got != strings.ReplaceAll(want, "NAME", `"namespace":"shop","pod":"api","container":"app"`) {
		t.Errorf("got\n%s", got)
	}
}

func TestBarIsInProportion(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		from := stall.Time(rapid.IntRange(0, 99).Draw(t, "from"))
		held := between(from, stall.Time(rapid.IntRange(int(from)+1, 100).Draw(t, "to")))
		period := stall.Period{Interval: between(0, 100), Used: time.Duration(rapid.IntRange(0, 800).Draw(t, "used")) * time.Millisecond}
		drawn := string(Bar(&period, []stall.Span{{Interval: held, Held: held.Length()}}, barCells))
		stalled := time.Duration(strings.Count(drawn, string(StallCell))) * 5 * time.Millisecond
		if len([]rune(drawn)) != barCells || stalled == 0 || (stalled-held.Length()).Abs() > 5*time.Millisecond {
			t.Fatal(drawn)
		}
	})
}
