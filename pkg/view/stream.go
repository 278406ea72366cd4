package view

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"slices"
	"time"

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
	// Sorted holds all lines back until Flush, and then writes them in time order, under their dates.
	Sorted bool
}

// Stream writes a line for each stalled period, and for each other event that is
// worth a look. It is a stall.Sink.
type Stream struct {
	options    StreamOptions
	out        *bufio.Writer
	printer    printer
	anchor     stall.Anchor
	containers map[stall.ID]*streamed

	// printed has what the printer made of the events in held, or of the last one.
	printed     bytes.Buffer
	held        []heldLines
	heading     []byte
	seen, lines int
}

// heldLines are those of one event.
type heldLines struct {
	at       time.Time
	from, to int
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

// printer writes one format.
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
		s.printer = jsonPrinter{json.NewEncoder(&s.printed)}
	} else {
		text := &textPrinter{out: &s.printed, options: options}
		text.heading()
		s.printer, s.heading = text, bytes.Clone(s.printed.Bytes())
		s.printed.Reset()
	}
	return s
}

// Emit shows an event, if it is worth a line.
func (s *Stream) Emit(id stall.ID, event stall.Event) {
	before := s.printed.Len()
	if s.print(id, event); s.printed.Len() == before {
		return
	}
	if s.lines++; s.lines == 1 {
		_, _ = s.out.Write(s.heading) // Flush has any error
	}
	if s.options.Sorted {
		s.held = append(s.held, heldLines{s.anchor.WallTime(event.At()), before, s.printed.Len()})
	} else {
		_, _ = s.printed.WriteTo(s.out)
		s.printed.Reset()
	}
}

// Seen counts the containers so far, and the events that were worth a line.
func (s *Stream) Seen() (containers, lines int) { return s.seen, s.lines }

func (s *Stream) print(id stall.ID, event stall.Event) {
	if start, ok := event.(*stall.Start); ok && start.Kind != stall.Pod {
		if s.containers[id] = (&streamed{Identity: start.Identity, memoryTraced: start.MemoryTraced}); start.Kind == stall.Container {
			s.seen++
		}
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
func (s *Stream) Flush() error {
	slices.SortStableFunc(s.held, func(a, b heldLines) int { return a.at.Compare(b.at) })
	var day int
	for _, lines := range s.held {
		if lines.at.YearDay() != day && s.options.Format != JSON {
			day = lines.at.YearDay()
			_, _ = s.out.WriteString(lines.at.Format(time.DateOnly + " MST\n"))
		}
		_, _ = s.out.Write(s.printed.Bytes()[lines.from:lines.to])
	}
	s.held = nil
	s.printed.Reset()
	return s.out.Flush()
}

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
