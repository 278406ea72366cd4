package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"

	"github.com/throttle-trace/throttle-trace/pkg/api"
	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// source is where a viewing command gets its events, and whose they are.
type source struct {
	node     *nodeFlags
	filter   stall.Filter
	duration time.Duration
	from     string
}

func (s *source) addTo(flags *pflag.FlagSet, duration time.Duration, durationUsage string) {
	flags.StringVarP(&s.filter.Namespace, "namespace", "n", "", "only pods of this namespace")
	flags.StringVarP(&s.filter.Container, "container", "c", "", "only containers of this name")
	flags.StringVar(&s.filter.Cgroup, "cgroup", "", "only this cgroup and those below it")
	flags.DurationVar(&s.duration, "duration", duration, durationUsage)
	s.node.addSocketFlags(flags)
}

func (s *source) addFromFlag(flags *pflag.FlagSet) {
	flags.StringVar(&s.from, "from", "", "read a recording, and not this node")
}

// takeArgs completes the filter. It serves as a command's Args.
func (s *source) takeArgs(command *cobra.Command, args []string) error {
	switch {
	case len(args) > 1:
		return fmt.Errorf("cannot make sense of %q: give one pod at most (see `%s --help`)", args, command.CommandPath())
	case s.duration < 0:
		return errors.New("--duration is negative: give one such as 30s")
	case len(args) == 1:
		s.filter.Pod = args[0]
	}
	if s.filter.Cgroup != "" {
		// A recording may be read where there are no cgroups.
		if mount, err := s.node.mount(); err == nil {
			s.filter.Cgroup = stall.Printable(mount.Relative(s.filter.Cgroup))
		}
	}
	return nil
}

// watch hands read the events from now on, until a signal or the duration ends them. They
// come from the local daemon if one runs. announce is told how, once they do.
func (s *source) watch(ctx context.Context, filter stall.Filter, threads bool, announce func(how string), read func(io.Reader) error) error {
	ctx, stop := untilInterrupted(ctx)
	defer stop()
	timed := func(how string, events io.Reader) error {
		if announce(how); s.duration > 0 {
			defer time.AfterFunc(s.duration, stop).Stop()
		}
		return read(events)
	}
	events, err := api.Follow(ctx, s.node.historySocket, filter, threads)
	if errors.Is(err, api.ErrNoDaemon) {
		recent := history.New(0)
		subscription := recent.Subscribe(filter)
		t, err := s.node.newNodeTracer(recent, newLogger())
		if err != nil {
			return err
		} else if threads {
			defer t.Inspect(filter)()
		}
		return traceInto(ctx, t.run, subscription, func(events io.Reader) error { return timed("in the kernel", events) })
	} else if err != nil {
		return err
	}
	defer func() { _ = events.Close() }()
	switch err = timed("through the daemon", events); {
	case ctx.Err() != nil:
		return nil
	case err == nil || errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the daemon has stopped")
	}
	return err
}

// traceInto runs trace until ctx ends, while read takes the subscription to its last event.
func traceInto(ctx context.Context, trace func(context.Context) error, subscription *history.Subscription, read func(io.Reader) error) error {
	group, ctx := errgroup.WithContext(ctx)
	traced, finish := context.WithCancel(context.Background())
	reader, writer := io.Pipe()
	group.Go(func() error {
		defer finish()
		return trace(ctx)
	})
	group.Go(func() error { return writer.CloseWithError(subscription.Send(traced, writer)) })
	group.Go(func() error {
		err := read(reader)
		_ = reader.CloseWithError(err) // so that the sender stops for the same reason
		return err
	})
	return group.Wait()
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
		complain(fmt.Errorf("warning: %s is cut off; using all its whole records", s.from))
	case errors.Is(err, history.ErrDamaged):
		complain(fmt.Errorf("warning: %s is damaged; using the records before the damage", s.from))
	case err != nil:
		return fmt.Errorf("%s: %w", s.from, err)
	}
	return nil
}

func (s *source) describe() string {
	what := "all containers"
	if s.filter.Container != "" {
		what = "container " + s.filter.Container
	}
	for _, part := range [][2]string{{" of pod ", s.filter.Pod}, {" in namespace ", s.filter.Namespace}, {" under ", s.filter.Cgroup}} {
		if part[1] != "" {
			what += part[0] + part[1]
		}
	}
	return what
}
