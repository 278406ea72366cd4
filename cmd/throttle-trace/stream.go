package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/throttle-trace/throttle-trace/pkg/api"
	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
	"github.com/throttle-trace/throttle-trace/pkg/view"
)

type streamCommand struct {
	node     *nodeFlags
	filter   stall.Filter
	options  view.StreamOptions
	duration time.Duration
}

func newStreamCommand(node *nodeFlags) *cobra.Command {
	s := &streamCommand{node: node}
	command := &cobra.Command{
		Use:   "throttle-trace [POD]",
		Short: "Show how long each container stands still, period by period",
		Long: `Show how long each container stands still from CPU throttling and memory stalls.

With no command, print a line for each stalled CFS period on this node. That reads
from the local daemon if one runs, and otherwise attaches to the kernel by itself.`,
		Example: `  sudo throttle-trace demo
  sudo throttle-trace -n shop api-6d5f -c app
  sudo throttle-trace --cgroup /system.slice -o json`,
		Args: cobra.ArbitraryArgs,
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) > 1 {
				return fmt.Errorf("%q is not a command, and the stream takes one pod at most (see `throttle-trace --help`)", args[0])
			}
			if len(args) > 0 {
				s.filter.Pod = args[0]
			}
			return s.run(command.Context())
		},
	}
	flags := command.Flags()
	flags.StringVarP(&s.filter.Namespace, "namespace", "n", "", "only pods of this namespace")
	flags.StringVarP(&s.filter.Container, "container", "c", "", "only containers of this name")
	flags.StringVar(&s.filter.Cgroup, "cgroup", "", "only this cgroup and those below it")
	flags.DurationVar(&s.duration, "duration", 0, "stop after this long (default: at Ctrl-C)")
	addStreamFlags(flags, &s.options)
	node.addSocketFlags(flags)
	return command
}

func (s *streamCommand) run(ctx context.Context) error {
	if s.duration < 0 {
		return errors.New("--duration is negative: give one such as 30s")
	}
	if s.filter.Cgroup != "" {
		mount, err := s.node.mount()
		if err != nil {
			return err
		}
		s.filter.Cgroup = stall.Printable(mount.Relative(s.filter.Cgroup))
	}
	ctx, stop := untilInterrupted(ctx)
	defer stop()
	events, err := api.Follow(ctx, s.node.historySocket, s.filter, s.options.Threads)
	if errors.Is(err, api.ErrNoDaemon) {
		return s.attach(ctx, stop)
	} else if err != nil {
		return err
	}
	defer func() { _ = events.Close() }()
	err = s.show(events, "through the daemon", stop)
	switch {
	case ctx.Err() != nil:
		return nil
	case err == nil || errors.Is(err, io.ErrUnexpectedEOF):
		return errors.New("the daemon has stopped")
	}
	return err
}

func (s *streamCommand) attach(ctx context.Context, stop context.CancelFunc) error {
	recent := history.New(0)
	subscription := recent.Subscribe(s.filter)
	t, err := s.node.newNodeTracer(recent, newLogger())
	if err != nil {
		return err
	}
	if s.options.Threads {
		defer t.Inspect(s.filter)()
	}
	return traceInto(ctx, t.run, subscription, func(events io.Reader) error { return s.show(events, "in the kernel", stop) })
}

// traceInto runs trace until ctx ends, while show reads the subscription to its last event.
func traceInto(ctx context.Context, trace func(context.Context) error, subscription *history.Subscription, show func(io.Reader) error) error {
	group, ctx := errgroup.WithContext(ctx)
	traced, finish := context.WithCancel(context.Background())
	reader, writer := io.Pipe()
	group.Go(func() error {
		defer finish()
		return trace(ctx)
	})
	group.Go(func() error { return writer.CloseWithError(subscription.Send(traced, writer)) })
	group.Go(func() error { return errors.Join(show(reader), reader.Close()) })
	return group.Wait()
}

// show prints events, after a word on stderr so that silence is not taken for a fault.
func (s *streamCommand) show(events io.Reader, how string, stop context.CancelFunc) error {
	if s.duration > 0 {
		defer time.AfterFunc(s.duration, stop).Stop()
	}
	fmt.Fprintf(os.Stderr, "Watching %s %s. Lines appear as containers stall; Ctrl-C ends.\n", describe(s.filter), how)
	stream := view.NewStream(os.Stdout, s.options)
	const patience = 3 * time.Second
	nothing := time.AfterFunc(patience, func() {
		fmt.Fprintln(os.Stderr, "No container matches yet. A cgroup outside a pod is traced once it has a limit.")
	})
	defer nothing.Stop()
	return history.Read(events, stall.SinkFunc(func(id stall.ID, event stall.Event) {
		if start, ok := event.(*stall.Start); ok && start.Kind == stall.Container {
			nothing.Stop()
		}
		stream.Emit(id, event)
	}), stream.Flush)
}

func describe(filter stall.Filter) string {
	what := "all containers"
	if filter.Container != "" {
		what = "container " + filter.Container
	}
	for _, part := range [][2]string{{" of pod ", filter.Pod}, {" in namespace ", filter.Namespace}, {" under ", filter.Cgroup}} {
		if part[1] != "" {
			what += part[0] + part[1]
		}
	}
	return what
}
