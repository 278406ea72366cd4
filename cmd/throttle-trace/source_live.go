package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/throttle-trace/throttle-trace/pkg/api"
	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// viewer takes live events.
type viewer struct {
	// begin is called once they can come, and told how. It returns where they go.
	begin func(how string) (stall.Sink, error)
	// idle, which may be nil, is called whenever all that has arrived has been emitted.
	idle func() error
	// threadsAlone has threads accounted if there is no daemon that could be asked later.
	threadsAlone bool
}

func announcing(sink stall.Sink, announce func(how string)) func(string) (stall.Sink, error) {
	return func(how string) (stall.Sink, error) {
		announce(how)
		return sink, nil
	}
}

// watchInstead stands in for the history of a daemon.
func (s *source) watchInstead(ctx context.Context, query api.Query, into stall.Sink) error {
	return s.watch(ctx, query, viewer{begin: announcing(into, func(string) {
		fmt.Fprintf(os.Stderr, "No daemon runs here, so there is no history. Watching %s for %v; Ctrl-C ends early.\n", s.describe(), s.duration)
	})})
}

// watch follows the daemons, or else this node's kernel, until a signal or the duration ends it.
func (s *source) watch(ctx context.Context, query api.Query, v viewer) error {
	ctx, stop := untilInterrupted(ctx)
	defer stop()
	begin := func(how string) (stall.Sink, error) {
		if s.duration > 0 {
			time.AfterFunc(s.duration, stop)
		}
		return v.begin(how)
	}
	streams := make([]io.ReadCloser, len(s.daemons))
	err := s.askAll(func(i int, daemon api.Client) (err error) {
		streams[i], err = daemon.Follow(ctx, query)
		return err
	})
	if errors.Is(err, api.ErrNoDaemon) {
		return s.traceHere(ctx, query.Filter, query.Threads || v.threadsAlone, func(events io.Reader) error {
			sink, err := begin("in the kernel")
			if err != nil {
				return err
			}
			return history.Read(events, sink, v.idle)
		})
	} else if err != nil {
		return err
	}
	how := "through the daemon"
	if len(s.daemons) > 1 {
		how = fmt.Sprintf("on %d nodes", len(s.daemons))
	}
	sink, err := begin(how)
	if err != nil {
		return err
	}
	return s.readAll(ctx, stop, streams, sink, v.idle)
}

// readAll goes on for as long as any daemon does, and the viewer can write.
func (s *source) readAll(ctx context.Context, stop func(), streams []io.ReadCloser, sink stall.Sink, idle func() error) error {
	var (
		merger  = stall.NewMerger(sink)
		readers errgroup.Group
		left    atomic.Int32
	)
	left.Store(int32(len(streams)))
	for i, events := range streams {
		daemon, into := s.daemons[i], sink
		if events == nil {
			left.Add(-1)
			continue
		} else if len(streams) > 1 {
			into = s.input(merger, daemon)
		}
		readers.Go(func() (viewerErr error) {
			defer func() { _ = events.Close() }()
			_ = history.Read(events, into, func() error {
				if idle != nil {
					viewerErr = merger.Between(idle)
				}
				return viewerErr
			})
			stopped := fmt.Errorf("the daemon %s has stopped", daemon.Where)
			switch {
			case viewerErr != nil:
				stop()
			case ctx.Err() != nil:
			case left.Add(-1) == 0:
				return stopped
			default:
				s.warn(stopped)
			}
			return viewerErr
		})
	}
	return readers.Wait()
}
