package history

import (
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// everyKind is what testdata/version1.trace holds. That file is never written again.
func everyKind() (all []stall.Event) {
	at, within := stall.Instant{Time: dawn.Add(period)}, stall.Interval{Start: dawn, End: dawn.Add(period)}
	limit := stall.Limit{CPU: stall.Bandwidth{Quota: period / 4, Period: period}, MemoryMax: 2, MemoryHigh: 1}
	all = []stall.Event{
		&stall.Start{Instant: stall.Instant{Time: dawn}, Created: dawn - microsecond, MemoryTraced: true, Identity: stall.Identity{
			Name: stall.Name{Namespace: "n", Pod: "p", Container: "c", Cgroup: "g"}, Path: "/", PodUID: "u", ContainerID: "i",
		}},
		&stall.Anchor{Mono: dawn, Wall: time.UnixMicro(1e15)},
		&stall.Limits{Instant: at, Own: limit, Ancestors: stall.Limit{MemoryMax: 3}, Burst: time.Millisecond},
		&stall.CoarseSpan{Span: stall.Span{Interval: within, Cause: stall.MemoryHigh, Held: period / 2, Throttled: period / 4}},
		&stall.Spenders{Interval: within, Threads: []stall.Spender{{Process: "p", Thread: "t", PID: 1, TID: 2, Count: 3, Used: period}}},
		&stall.Contention{Interval: within, Waited: period, Weight: 1, ParentWeight: 2, Neighbours: []stall.Neighbour{{Name: "n", Used: period}}},
		&stall.OOM{Instant: at, Cause: stall.NodeMemory, PID: 1, Process: "p", Usage: 2, Limit: 3},
		&stall.Resize{Instant: at, FromMillicores: 1, ToMillicores: 2},
		&stall.Period{Interval: within, Quota: period / 4, Used: period / 5, Throttled: period / 2, Shared: true},
		&stall.Period{Interval: stall.Interval{Start: within.End, End: within.End.Add(period)}, Quota: period / 4, Inferred: true},
	}
	// By name, so that a change in their numbers shows.
	for _, cause := range []stall.Cause{
		stall.OwnLimit, stall.AncestorLimit, stall.NestedLimit, stall.MemoryMax, stall.AncestorMemoryMax, stall.MemoryHigh,
		stall.NodeMemory, stall.Compaction, stall.Refault, stall.Reclaim,
	} {
		all = append(all, &stall.Span{Interval: within, Cause: cause, Held: period})
	}
	for _, loss := range []stall.Loss{
		stall.RingFull, stall.MapFull, stall.WalkCut, stall.MissedHook, stall.MissedPeriod, stall.UnseenStall, stall.LateRecord, stall.SlowReader,
	} {
		all = append(all, &stall.Gap{Interval: within, Loss: loss, Unseen: period})
	}
	sample := &stall.Sample{Interval: within, Throttled: true}
	for value, measure := range []stall.Measure{
		stall.CPUSome, stall.CPUFull, stall.MemorySome, stall.MemoryFull, stall.IOSome, stall.IOFull, stall.CPUUsage, stall.Refaults,
		stall.MaxEvents, stall.HighEvents, stall.CPUSomeAvg60, stall.MemoryUsage, stall.InactiveFile,
	} {
		sample.Set(measure, int64(value))
	}
	return append(all, sample, &stall.End{Instant: at})
}

func write(t rapid.TB, all []stall.Event) (file []byte, events transcript) {
	var buffer bytes.Buffer
	w := NewWriter(&buffer)
	for _, event := range all {
		w.Emit(1, event)
		events.Emit(1, event)
	}
	if err := w.Flush(); err != nil {
		t.Fatal(err)
	}
	return buffer.Bytes(), events
}

func TestVersion1Opens(t *testing.T) {
	_, want := write(t, everyKind())
	var got transcript
	file, err := os.ReadFile("testdata/version1.trace")
	if err = errors.Join(err, Read(bytes.NewReader(file), &got, nil)); err != nil || !slices.Equal(got, want) {
		t.Errorf("%v\n%v", err, got)
	}
}

func TestVersion2Opens(t *testing.T) {
	all := everyKind()
	_, want := write(t, slices.Insert(all, len(all)-1, stall.Event(&stall.Resize{Instant: stall.Instant{Time: dawn.Add(period)}, FromBytes: 1, ToBytes: 2})))
	var got transcript
	file, err := os.ReadFile("testdata/version2.trace")
	if err = errors.Join(err, Read(bytes.NewReader(file), &got, nil)); err != nil || !slices.Equal(got, want) {
		t.Errorf("%v\n%v", err, got)
	}
}

func TestCutRecordingGivesAllItsWholeRecords(t *testing.T) {
	all := everyKind()
	file, want := write(t, all)
	whole := 0
	for size := len(streamHeader); size <= len(file); size++ {
		if next, _ := write(t, all[:min(whole+1, len(all))]); len(next) == size {
			whole++
		}
		var got transcript
		upToHere, _ := write(t, all[:whole])
		err := Read(bytes.NewReader(file[:size]), &got, nil)
		if !slices.Equal(got, want[:whole]) || errors.Is(err, io.ErrUnexpectedEOF) != (size > len(upToHere)) {
			t.Fatalf("%d bytes gave %d of %d events, and %v", size, len(got), whole, err)
		}
	}
}

func TestForeignAndNewerFilesAreRefused(t *testing.T) {
	for text, want := range map[string]error{
		"": ErrForeign, "time,duration\n" + strings.Repeat("1,2\n", 9): ErrForeign, "throttle-trace events 3\n": ErrNewer, "throttle-trace events 10\n": ErrNewer,
	} {
		if err := Read(strings.NewReader(text), &transcript{}, nil); !errors.Is(err, want) {
			t.Errorf("%q: %v", text, err)
		}
	}
}
