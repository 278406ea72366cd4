package report

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"math"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
	"github.com/throttle-trace/throttle-trace/pkg/view"
)

const (
	// tick is the unit of a track.
	tick      = 10 * time.Microsecond
	heatParts = 96
)

// track is a flat list of intervals. Each is its distance from the end of the last, its
// length, and a fixed number of values.
type track struct {
	Numbers []int64 `json:"numbers"`
	end     int64
}

type mark struct {
	At   float64 `json:"at"`
	Kind string  `json:"kind"`
	Text string  `json:"text"`
}

// series collects what is drawn of a container. It is a stall.Sink.
type series struct {
	// Periods has CPU used and quota. CPU and Memory have the time held, and the cause.
	Periods track `json:"periods"`
	CPU     track `json:"cpu"`
	Memory  track `json:"memory"`
	// Pressure has CPU, memory and I/O.
	Pressure track  `json:"pressure"`
	Marks    []mark `json:"marks"`

	whole  stall.Interval
	inPod  bool
	limits stall.Limit
	heat   [2][heatParts]time.Duration
}

func (s *series) add(to *track, i stall.Interval, values ...int64) {
	start, end := int64(i.Start.Sub(s.whole.Start)/tick), int64(i.End.Sub(s.whole.Start)/tick)
	to.Numbers, to.end = append(append(to.Numbers, start-to.end, end-start), values...), end
}

func (s *series) mark(at stall.Time, kind, text string) {
	s.Marks = append(s.Marks, mark{view.Milliseconds(at.Sub(s.whole.Start)), kind, text})
}

func (s *series) Emit(_ stall.ID, event stall.Event) {
	switch e := event.(type) {
	case *stall.Period:
		if e.Quota > 0 {
			s.add(&s.Periods, e.Interval, int64(e.Used/tick), int64(e.Quota/tick))
		}
	case *stall.Span, *stall.CoarseSpan:
		s.addSpan(stall.SpanOf(e))
	case *stall.Sample:
		if _, known := e.Get(stall.CPUSome); known && e.Length() > 0 {
			ticks := func(m stall.Measure) int64 { return e.Values[m] / tick.Microseconds() }
			s.add(&s.Pressure, e.Interval, ticks(stall.CPUSome), ticks(stall.MemorySome), ticks(stall.IOSome))
		}
	case *stall.Limits:
		if before, now := s.limits.CPU, e.Binding().CPU; before.Limited() && now != before && e.Time > s.whole.Start {
			s.mark(e.Time, "limit", "CPU limit "+view.CPULimit(before)+" -> "+view.CPULimit(now))
		}
		s.limits = e.Binding()
	case *stall.OOM:
		s.mark(e.Time, "oom", "OOM kill: "+view.DescribeKill(e, s.inPod))
	case *stall.Resize:
		s.mark(e.Time, "resize", "resize: "+view.DescribeResize(e))
	case *stall.Gap:
		s.mark(e.End, "gap", "data missed ("+e.Loss.String()+")")
	}
}

func (s *series) addSpan(span *stall.Span) {
	to, heat := &s.CPU, &s.heat[0]
	if span.Cause == stall.Reclaim {
		return
	} else if span.Cause.IsMemory() {
		to, heat = &s.Memory, &s.heat[1]
	}
	s.add(to, span.Interval, int64(span.Held/tick), int64(span.Cause))
	heat[max(0, min(span.End.Sub(s.whole.Start)/s.heatPart(), heatParts-1))] += span.Held
}

func (s *series) heatPart() time.Duration { return max(1, s.whole.Length()/heatParts) }

func (s *series) heatPercentages() []int {
	percentages := make([]int, heatParts)
	for i := range percentages {
		percentages[i] = int(math.Ceil(100 * min(1, float64(max(s.heat[0][i], s.heat[1][i]))/float64(s.heatPart()))))
	}
	return percentages
}

// pack borrows a writer, since one takes a megabyte.
func (s *series) pack(packers chan *gzip.Writer) ([]byte, error) {
	var packed bytes.Buffer
	w := <-packers
	defer func() { packers <- w }()
	w.Reset(&packed)
	err := errors.Join(json.NewEncoder(w).Encode(s), w.Close())
	return packed.Bytes(), err
}
