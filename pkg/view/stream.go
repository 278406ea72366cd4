package view

import (
	"bufio"
	"encoding/json"
	"io"
	"slices"

	"github.com/throttle-trace/throttle-trace/pkg/advice"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// StreamOptions say what a Stream shows.
type StreamOptions struct {
	Format Format
	// All shows every period and sample, with or without a stall.
	All bool
	// Threads shows in text who spent the quota. JSON has it whenever it is known.
	Threads bool
	// Unnamed leaves names out of text, for a stream of one container.
	Unnamed bool
}

// Stream writes a line for each stalled period, and for each other event that is
// worth a look. It is a stall.Sink.
type Stream struct {
	options    StreamOptions
	out        *bufio.Writer
	printer    printer
	anchor     stall.Anchor
	containers map[stall.ID]*streamed
}

// streamed is a container, or the node.
type streamed struct {
	stall.Identity
	memoryTraced bool
	limits       *stall.Limits
	// spans and spenders belong to the period to come.
	spans    []stall.Span
	spenders []stall.Spender
}

// line is an event with all that is needed to show it.
type line struct {
	*streamed
	anchor stall.Anchor
}

// printer writes one format. Errors stay in the buffered writer until Flush.
type printer interface {
	period(line, *stall.Period)
	coarseSpan(line, *stall.CoarseSpan)
	pressure(line, *stall.Sample)
	contention(line, *stall.Contention)
	oom(line, *stall.OOM)
	limits(line, *stall.Limits)
	resize(line, *stall.Resize)
	gap(line, *stall.Gap)
}

// NewStream returns a stream that writes to w at each Flush.
func NewStream(w io.Writer, options StreamOptions) *Stream {
	s := &Stream{options: options, out: bufio.NewWriterSize(w, 64<<10), containers: map[stall.ID]*streamed{}}
	if options.Format == JSON {
		s.printer = jsonPrinter{json.NewEncoder(s.out)}
	} else {
		s.printer = &textPrinter{out: s.out, options: options}
	}
	return s
}

// Emit shows an event, if it is worth a line.
func (s *Stream) Emit(id stall.ID, event stall.Event) {
	if start, ok := event.(*stall.Start); ok && start.Kind != stall.Pod {
		s.containers[id] = &streamed{Identity: start.Identity, memoryTraced: start.MemoryTraced}
	}
	c := s.containers[id]
	if c == nil {
		return
	}
	l := line{c, s.anchor}
	switch e := event.(type) {
	case *stall.End:
		delete(s.containers, id)
	case *stall.Anchor:
		s.anchor = *e
	case *stall.Span:
		c.spans = append(c.spans, *e)
	case *stall.Period:
		if len(c.spans) > 0 || s.options.All {
			s.printer.period(l, e)
		}
		c.spans, c.spenders = c.spans[:0], nil
	case *stall.Spenders:
		c.spenders = slices.Clone(e.Threads)
	case *stall.CoarseSpan:
		s.printer.coarseSpan(l, e)
	case *stall.Sample:
		if e.Length() > 0 && e.Known != 0 && (s.options.All || underPressure(c.Kind, e)) {
			s.printer.pressure(l, e)
		}
	case *stall.Contention:
		s.printer.contention(l, e)
	case *stall.OOM:
		s.printer.oom(l, e)
	case *stall.Limits:
		if c.limits != nil {
			s.printer.limits(l, e)
		}
		c.limits = new(*e)
	case *stall.Resize:
		s.printer.resize(l, e)
	case *stall.Gap:
		s.printer.gap(l, e)
	}
}

// Flush writes the lines so far, and returns the first error in writing.
func (s *Stream) Flush() error { return s.out.Flush() }

// held returns the time lost in the period to come.
func (c *streamed) held() (held stall.ByCause) {
	for _, span := range c.spans {
		held[span.Cause] += span.Held
	}
	return held
}

// underPressure says whether a sample is worth a line. For the node that takes `full`,
// since some task or other is always waiting.
func underPressure(kind stall.Kind, sample *stall.Sample) bool {
	const notable = 0.1
	if kind == stall.Node {
		return max(shareOf(sample, stall.MemoryFull), shareOf(sample, stall.IOFull)) >= notable
	}
	return thrashing(sample) || shareOf(sample, stall.MemorySome) > advice.DefaultBudget || shareOf(sample, stall.IOSome) >= notable
}

func thrashing(sample *stall.Sample) bool {
	return advice.Thrashing(&sample.Readings, sample.Length(), advice.DefaultBudget)
}

func shareOf(sample *stall.Sample, measure stall.Measure) float64 {
	lost, _ := sample.Duration(measure)
	return min(1, float64(lost)/float64(sample.Length()))
}
