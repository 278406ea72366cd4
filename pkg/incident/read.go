package incident

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// Range is a stretch of wall-clock time. A zero end is open.
type Range struct {
	Since, Until time.Time
}

// On returns the range on a monotonic clock.
func (r Range) On(clock stall.Anchor) stall.Interval {
	// Times a century apart overflow a duration, and are as good as open.
	const far = 100 * 365 * 24 * time.Hour
	within := stall.From(0)
	if !r.Since.IsZero() {
		within.Start = clock.Mono.Add(max(-far, min(far, r.Since.Sub(clock.Wall))).Truncate(time.Microsecond))
	}
	if !r.Until.IsZero() {
		within.End = clock.Mono.Add(max(-far, min(far, r.Until.Sub(clock.Wall))).Truncate(time.Microsecond))
	}
	return within
}

// Past is all that a node remembers.
type Past struct {
	StateDir string
	// Memory is the daemon's history, or nil if none runs. Its events reach to Final.
	Memory *history.History
	Final  stall.Time
}

// Read emits what there is of a range, on the clock of a stall.Merger. With an error, which
// names the files that could not be read in full, it has still emitted all the rest.
func (p Past) Read(sink stall.Sink, filter stall.Filter, r Range) error {
	files, err := list(p.StateDir)
	disk := &cutter{sink: sink, cuts: map[stall.Name]stall.Time{}, open: map[stall.ID]*openPiece{}}
	merger := stall.NewMerger(disk)
	clock, onDisk := stall.Anchor{}, r
	if p.Memory != nil {
		// What was saved before the clock was set back may lie in the future.
		if clock = p.Memory.Latest(); r.Until.IsZero() || r.Until.After(clock.Wall) {
			onDisk.Until = clock.Wall
		}
		for _, e := range p.Memory.Entities(stall.Filter{}) {
			disk.cuts[e.Name] = cmp.Or(disk.cuts[e.Name], stall.UnixTime(clock.WallTime(e.Since)))
		}
	}
	for _, f := range files {
		// A file's time may be a little behind its last event, and its events may be older than its name.
		if f.modified.Add(time.Minute).Before(r.Since) || (!onDisk.Until.IsZero() && f.begun.Add(-history.Retention).After(onDisk.Until)) {
			continue
		}
		saved := history.NewArchive()
		err = errors.Join(err, load(f.path, stall.Filtered(filter, saved)))
		saved.Export(merger.Input(""), filter, onDisk.On(saved.Latest()), saved.Latest())
		disk.endAll()
	}
	if p.Memory != nil {
		clear(disk.cuts)
		p.Memory.Export(merger.Input(""), filter, r.On(clock), stall.Anchor{Mono: p.Final, Wall: clock.WallTime(p.Final)})
	}
	return err
}

// load takes a file that is cut off, or gone, as it comes: the daemon may be writing or removing it.
func load(path string, sink stall.Sink) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err == nil && info.Size() == 0 {
		return nil
	} else if err := history.Read(file, sink, nil); err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// cutter ends each entity where memory takes over.
type cutter struct {
	sink stall.Sink
	cuts map[stall.Name]stall.Time
	open map[stall.ID]*openPiece
}

type openPiece struct {
	last, cut stall.Time
}

func (c *cutter) Emit(id stall.ID, event stall.Event) {
	if start, isStart := event.(*stall.Start); isStart {
		cut := cmp.Or(c.cuts[start.Name], stall.Never)
		if start.Kind == stall.Node {
			cut = max(cut, start.Time+1) // its clock is needed in any case
		}
		if start.Time < cut {
			c.open[id] = &openPiece{cut: cut}
		}
	}
	piece := c.open[id]
	if piece == nil {
		return
	} else if event.At() > piece.cut {
		event = &stall.End{Instant: stall.Instant{Time: piece.cut}}
	}
	piece.last = max(piece.last, event.At())
	if _, isEnd := event.(*stall.End); isEnd {
		delete(c.open, id)
	}
	c.sink.Emit(id, event)
}

func (c *cutter) endAll() {
	for _, id := range slices.Sorted(maps.Keys(c.open)) {
		c.Emit(id, &stall.End{Instant: stall.Instant{Time: c.open[id].last}})
	}
}
