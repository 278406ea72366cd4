package incident

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// segment is the file being written. Each stretch of an entity in it is a piece, with an id of its own.
type segment struct {
	file   *os.File
	out    *history.Writer
	clock  stall.Anchor
	pieces map[stall.ID]*piece
	lastID stall.ID
	// whole is its size after the last write that worked.
	whole int64
}

type piece struct {
	id     stall.ID
	limits stall.Limits
}

// cursor is how far an entity has been saved. Several events may have one time, and not all of them need be there yet.
type cursor struct {
	at    stall.Time
	count int
	ended bool
}

func newSegment(stateDir string, now stall.Anchor) (*segment, error) {
	dir := filepath.Join(stateDir, folderName)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(filepath.Join(dir, now.Wall.UTC().Format(fileName)), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	return &segment{file: file, out: history.NewWriter(file), clock: now, pieces: map[stall.ID]*piece{}}, nil
}

// copy adds what is new of an entity, and returns how far that reaches.
func (s *segment) copy(h *history.History, id stall.ID, from cursor) cursor {
	to, seen := from, 0
	h.Replay(id, from.at, stall.SinkFunc(func(_ stall.ID, event stall.Event) {
		p := s.pieces[id]
		switch e := event.(type) {
		case *stall.Start:
			if p != nil {
				return
			}
			s.lastID++
			s.pieces[id] = &piece{id: s.lastID}
			if s.out.Emit(s.lastID, e); e.Time > to.at {
				to = cursor{at: e.Time}
			}
			if e.Kind == stall.Node {
				s.out.Emit(s.lastID, &stall.Anchor{Mono: e.Time, Wall: s.clock.WallTime(e.Time)})
			}
			return
		case *stall.Limits:
			// Every replay begins with the limits that hold.
			if p != nil && *e != p.limits {
				p.limits = *e
				s.out.Emit(p.id, e)
			}
			return
		case *stall.Anchor:
			return
		}
		if event.At() == from.at {
			if seen++; seen <= from.count {
				return
			}
		}
		if event.At() > to.at {
			to = cursor{at: event.At()}
		}
		to.count++
		s.out.Emit(p.id, event)
		if _, to.ended = event.(*stall.End); to.ended {
			delete(s.pieces, id)
		}
	}))
	return to
}

func (s *segment) endPiece(id stall.ID, at stall.Time) {
	s.out.Emit(s.pieces[id].id, &stall.End{Instant: stall.Instant{Time: at}})
	delete(s.pieces, id)
}

// flush leaves the file as it was if it cannot write all.
func (s *segment) flush() (err error) {
	if err = s.out.Flush(); err == nil {
		s.whole, err = s.file.Seek(0, io.SeekCurrent)
		return err
	} else if s.whole == 0 {
		return errors.Join(err, os.Remove(s.file.Name()))
	}
	return errors.Join(err, s.file.Truncate(s.whole))
}

// clockWasStepped says that its times no longer go with the wall clock.
func (s *segment) clockWasStepped(now stall.Anchor) bool {
	return s.clock.WallTime(now.Mono).Sub(now.Wall).Abs() > time.Second/4
}

func (s *segment) close() error { return errors.Join(s.file.Sync(), s.file.Close()) }
