package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/throttle-trace/throttle-trace/pkg/api"
	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/pkg/incident"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// nodesAtOnce bounds the tunnels that are opened through the API server together.
const nodesAtOnce = 16

// source is where a viewing command gets its events.
type source struct {
	subjects
	duration     time.Duration
	from         string
	since, until string
	during       incident.Range
	warn         func(error)
}

func newSource(at *place) source { return source{subjects: subjects{place: at}, warn: warn} }

func (s *source) addTo(command *cobra.Command) {
	s.subjects.addTo(command)
	command.Flags().StringVar(&s.filter.Cgroup, "cgroup", "", "only this cgroup and those below it")
	if !s.asPlugin {
		s.addContainerdFlag(command.Flags())
	}
}

func (s *source) addDurationFlag(command *cobra.Command, duration time.Duration, usage string) {
	command.Flags().DurationVar(&s.duration, "duration", duration, usage)
}

func (s *source) addFromFlag(command *cobra.Command) {
	command.Flags().StringVar(&s.from, "from", "", "read a recording")
}

func (s *source) addRangeFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&s.since, "since", "", `look at the past, with saved incidents, from a time such as 2h, 03:00 or "2030-01-31 03:00"`)
	flags.StringVar(&s.until, "until", "", "look at the past up to such a time")
	if !s.asPlugin {
		flags.StringVar(&s.stateDir, "state-dir", defaultStateDir, "where the incidents are, if no daemon runs")
	}
}

func (s *source) ranged() bool { return s.during != incident.Range{} }

// prepare checks the flags, and finds the daemons unless there is a recording.
func (s *source) prepare(ctx context.Context) (err error) {
	if s.during, err = incident.ParseRange(s.since, s.until, time.Now()); err != nil {
		return err
	}
	if s.filter.Cgroup != "" && !s.asPlugin {
		s.filter.Cgroup = stall.Printable(s.relativeCgroup(s.filter.Cgroup))
	}
	switch {
	case s.duration < 0:
		return errors.New("--duration is negative: give one such as 30s")
	case s.from == "":
		s.query.AllNamespaces = s.query.AllNamespaces || (s.filter.Cgroup != "" && s.query.Target == "")
		return s.find(ctx, s.ranged())
	case s.query.Selector != "" || s.query.Node != "" || strings.Contains(s.filter.Pod, "/"):
		return errors.New("a recording knows no labels, workloads or nodes: pick from it by pod, -n or -c")
	}
	return nil
}

// input returns the sink for one daemon's events.
func (s *source) input(merger *stall.Merger, daemon api.Client) stall.Sink {
	if len(s.daemons) > 1 {
		return merger.Input(daemon.Node + ":")
	}
	return merger.Input("")
}

// askAll calls ask for each daemon. It tells of those that fail, and fails only if all do.
func (s *source) askAll(ask func(i int, daemon api.Client) error) error {
	errs := make([]error, len(s.daemons))
	var asks errgroup.Group
	asks.SetLimit(nodesAtOnce)
	for i, daemon := range s.daemons {
		asks.Go(func() error { errs[i] = ask(i, daemon); return nil })
	}
	_ = asks.Wait()
	if !slices.Contains(errs, nil) {
		return errors.Join(errs...)
	}
	for i, err := range errs {
		if err != nil {
			s.warn(fmt.Errorf("node %s did not answer, and is left out: %w", s.daemons[i].Node, err))
		}
	}
	return nil
}

// load returns what the recording or the daemons have of the range, or else of the last while.
// It returns api.ErrNoDaemon if there is nowhere to look.
func (s *source) load(ctx context.Context, filter stall.Filter, last time.Duration) (*history.History, error) {
	archive := history.NewArchive()
	if s.from != "" {
		err := s.replay(stall.Filtered(filter, archive), nil)
		if !s.ranged() {
			return archive, err
		}
		part := history.NewArchive()
		archive.Export(part, filter, s.during.On(archive.Latest()), archive.Latest())
		return part, err
	}
	err := s.loadFromDaemons(ctx, archive, api.Query{Filter: filter, Last: last, Range: s.during})
	if !errors.Is(err, api.ErrNoDaemon) || !s.ranged() {
		return archive, err
	}
	if err = (incident.Past{StateDir: s.stateDir}).Read(archive, filter, s.during); errors.Is(err, fs.ErrPermission) {
		return nil, fmt.Errorf("%w: run with sudo", err)
	} else if err != nil {
		s.warn(err)
	}
	return archive, nil
}

func (s *source) loadFromDaemons(ctx context.Context, into stall.Sink, query api.Query) error {
	loadOne := func(daemon api.Client, into stall.Sink) error {
		trouble, err := daemon.Load(ctx, into, query)
		if trouble != "" {
			s.warn(fmt.Errorf("the daemon %s says: %s", daemon.Where, trouble))
		}
		return err
	}
	if len(s.daemons) == 1 {
		return loadOne(s.daemons[0], into)
	}
	merger := stall.NewMerger(into)
	return s.askAll(func(_ int, daemon api.Client) error { return loadOne(daemon, s.input(merger, daemon)) })
}

// replay emits a recording. Of a cut or damaged one it emits what is whole, with a warning.
func (s *source) replay(sink stall.Sink, idle func() error) error {
	file, err := os.Open(s.from)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	switch err := history.Read(file, sink, idle); {
	case errors.Is(err, io.ErrUnexpectedEOF):
		s.warn(fmt.Errorf("%s is cut off; using all its whole records", s.from))
	case errors.Is(err, history.ErrDamaged):
		s.warn(fmt.Errorf("%s is damaged; using the records before the damage", s.from))
	case err != nil:
		return fmt.Errorf("%s: %w", s.from, err)
	}
	return nil
}

// nothingFound says where to look next.
func (s *source) nothingFound() error {
	hint := s.either("see the names with `throttle-trace top`; a cgroup outside a pod needs a limit", "see the names with `kubectl throttle-trace top -A`")
	if s.from != "" {
		hint = "see what the recording holds with `top --from`"
	} else if s.ranged() {
		hint = "beyond the last 10 minutes, a daemon keeps only the time around harm, OOM kills and resizes"
	}
	return fmt.Errorf("found nothing of %s: %s", s.describe(), hint)
}
