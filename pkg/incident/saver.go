package incident

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"sync"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/pkg/monitor"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

const (
	// DefaultBytes holds a night of two dozen containers that never stop stalling.
	DefaultBytes = 256 << 20

	// A crash loses an interval, and what the tracer had yet to emit.
	interval = 2 * time.Second
	// An episode is saved from lead before it is noticed until tail after its last stall.
	lead, tail = 3 * time.Minute, 90 * time.Second
	retryTime  = time.Minute
	// Files go whole, so each is a small part of the cap. A reader holds one in memory.
	filesInCap, maxFileBytes = 16, 8 << 20
)

// Stats describes the saving.
type Stats struct {
	Bytes    int64
	Failures uint64
	// Trouble tells of the last failure, or is "".
	Trouble string
}

// Saver writes incidents. Set its fields, and call Run.
type Saver struct {
	StateDir string
	MaxBytes int64
	History  *history.History
	Findings func() monitor.Findings
	Log      *slog.Logger

	segment *segment
	// older is the size of the other files.
	older   int64
	cursors map[stall.ID]cursor
	// episodes has until when each pod, or cgroup, is saved.
	episodes map[stall.Name]stall.Time
	retryAt  stall.Time

	mu    sync.Mutex
	stats Stats
}

// Stats is safe to call from any goroutine.
func (s *Saver) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stats
}

// Run saves until ctx ends, and once more then.
func (s *Saver) Run(ctx context.Context) {
	if err := s.makeRoom(); err != nil {
		s.fail(s.History.Latest(), err)
	}
	for done := false; !done; s.Save() {
		done = s.wait(ctx)
	}
	if s.segment != nil {
		_ = s.segment.close() // all of it has been written
	}
}

// wait does not wake a quiet node.
func (s *Saver) wait(ctx context.Context) (done bool) {
	var trouble <-chan struct{}
	due := time.After(interval)
	if s.quiet(s.History.Latest()) {
		trouble, due = s.History.Trouble(), nil
	}
	select {
	case <-ctx.Done():
		return true
	case <-trouble:
	case <-due:
	}
	return false
}

// episodeOf takes a pod as a whole, since its containers share their quota.
func episodeOf(e *history.Entity) stall.Name {
	return stall.Name{Namespace: e.Namespace, Pod: e.Pod, Cgroup: e.Cgroup}
}

// Save writes what is new of the episodes under way.
func (s *Saver) Save() {
	now := s.History.Latest()
	if s.quiet(now) {
		return
	}
	findings, entities := s.Findings(), s.History.EntitiesAfter(stall.Filter{}, s.horizon(now))
	if s.episodes == nil {
		s.episodes, s.cursors = map[stall.Name]stall.Time{}, map[stall.ID]cursor{}
	}
	for i := range entities {
		e := &entities[i]
		last := e.Marked
		if findings[e.Name].Harmed() {
			last = max(last, e.Stalled)
		}
		if last != 0 && last.Add(tail) > now.Mono {
			s.episodes[episodeOf(e)] = max(s.episodes[episodeOf(e)], last.Add(tail))
		}
	}
	if now.Mono < s.retryAt || s.atRest() {
		return
	}
	if err := s.write(now, entities); err != nil {
		s.fail(now, err)
		return
	}
	maps.DeleteFunc(s.episodes, func(_ stall.Name, until stall.Time) bool { return until < now.Mono })
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stats.Bytes = s.older + s.segment.whole
}

// horizon is a time such that what ended before it has nothing left to save.
func (s *Saver) horizon(now stall.Anchor) stall.Time {
	oldest := now.Mono
	if s.segment != nil {
		for id := range s.segment.pieces {
			oldest = min(oldest, s.cursors[id].at)
		}
	}
	return oldest.Add(-max(lead, tail))
}

func (s *Saver) quiet(now stall.Anchor) bool {
	last := s.History.Troubled()
	return s.atRest() && (last == 0 || last.Add(tail) <= now.Mono)
}

func (s *Saver) atRest() bool {
	return len(s.episodes) == 0 && (s.segment == nil || len(s.segment.pieces) == 0)
}

// write moves the cursors only if it works, so that what history still has is saved later.
func (s *Saver) write(now stall.Anchor, entities []history.Entity) (err error) {
	if err := s.rotate(now); err != nil {
		return err
	}
	cursors := make(map[stall.ID]cursor, len(s.cursors))
	for i := range entities {
		e := &entities[i]
		at, saved := s.cursors[e.ID]
		_, wanted := s.episodes[episodeOf(e)]
		switch wanted = (wanted && e.Kind == stall.Container) || (e.Kind == stall.Node && len(s.episodes) > 0); {
		case wanted && !at.ended:
			if begin := now.Mono.Add(-lead); s.segment.pieces[e.ID] == nil && at.at < begin {
				at = cursor{at: begin}
			}
			at, saved = s.segment.copy(s.History, e.ID, at), true
		case s.segment.pieces[e.ID] != nil:
			s.segment.endPiece(e.ID, at.at)
		}
		if saved {
			cursors[e.ID] = at
		}
	}
	if err = s.segment.flush(); err == nil {
		s.cursors = cursors
	}
	return err
}

// rotate needs no End for what goes on in the next file: a reader ends whatever a file leaves open.
func (s *Saver) rotate(now stall.Anchor) (err error) {
	if s.segment != nil {
		if s.segment.whole < s.fileBytes() && !s.segment.clockWasStepped(now) {
			return nil
		}
		err, s.segment = s.segment.close(), nil
	}
	if err = errors.Join(err, s.makeRoom()); err == nil {
		s.segment, err = newSegment(s.StateDir, now)
	}
	return err
}

func (s *Saver) fileBytes() int64 { return min(s.MaxBytes/filesInCap, maxFileBytes) }

// makeRoom leaves room for two files, since one grows past its size with its last write.
func (s *Saver) makeRoom() error {
	files, err := list(s.StateDir)
	s.older = 0
	for _, f := range files {
		s.older += f.size
	}
	for ; err == nil && len(files) > 0 && s.older > s.MaxBytes-2*s.fileBytes(); files = files[1:] {
		s.older, err = s.older-files[0].size, os.Remove(files[0].path)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stats.Bytes = s.older
	return err
}

func (s *Saver) fail(now stall.Anchor, err error) {
	if s.segment != nil {
		_ = s.segment.close() // err is the one to tell
	}
	if s.retryAt == 0 || now.Mono.Sub(s.retryAt) > retryTime {
		s.Log.Warn("cannot save incidents, and will keep trying; tracing and metrics go on", "error", err)
	}
	s.segment, s.retryAt = nil, now.Mono.Add(retryTime)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stats.Failures++
	s.stats.Trouble = fmt.Sprintf("incidents may be missing, since saving them failed at %s: %v", now.Wall.UTC().Format(time.RFC3339), err)
}
