package view

import (
	"bufio"
	"encoding/json"
	"io"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// StreamOptions say what a Stream shows.
type StreamOptions struct {
	Format Format
	// All shows periods with no stall too.
	All bool
	// Unnamed leaves names out of text, for a stream of one container.
	Unnamed bool
}

// Stream writes a line for each stalled period, memory stall, change of limits, resize and
// loss. It is a stall.Sink.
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
	limits *stall.Limits
	// spans belong to the period to come.
	spans []stall.Span
}

// line is an event with all that is needed to show it.
type line struct {
	*streamed
	anchor stall.Anchor
}

// printer writes one format. Errors stay in the buffered writer until Flush.
type printer interface {
	period(line, *stall.Period)
	memoryStall(l line, within stall.Interval, lost time.Duration)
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
		s.printer = &textPrinter{out: s.out, unnamed: options.Unnamed}
	}
	return s
}

// Emit shows an event, if it is worth a line.
func (s *Stream) Emit(id stall.ID, event stall.Event) {
	if start, ok := event.(*stall.Start); ok && start.Kind != stall.Pod {
		s.containers[id] = &streamed{Identity: start.Identity}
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
		c.spans = c.spans[:0]
	case *stall.Sample:
		if lost, _ := e.Duration(stall.MemorySome); lost > 0 && c.Kind == stall.Container {
			s.printer.memoryStall(l, e.Interval, lost)
		}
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

// held returns the time lost to each cause in the period to come, and to all CPU limits.
func (c *streamed) held() (byCause [stall.Causes]time.Duration, cpu time.Duration) {
	for _, span := range c.spans {
		byCause[span.Cause] += span.Held
		if span.Cause.IsCPU() {
			cpu += span.Held
		}
	}
	return byCause, cpu
}
