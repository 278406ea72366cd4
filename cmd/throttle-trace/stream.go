package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/throttle-trace/throttle-trace/pkg/api"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
	"github.com/throttle-trace/throttle-trace/pkg/view"
)

type streamCommand struct {
	source
	options view.StreamOptions
}

func newStreamCommand(at *place) *cobra.Command {
	s := &streamCommand{source: newSource(at)}
	command := &cobra.Command{
		Use:   "throttle-trace " + at.target(),
		Short: "Show how long each container stands still, period by period",
		Long: `Show how long each container stands still from CPU throttling and memory stalls.

With no command, print a line for each stalled CFS period. That reads from ` + at.either(
			"the local\ndaemon if one runs, and otherwise attaches to the kernel by itself.",
			"the daemons\non the pods' nodes, by port-forward."),
		Example: at.either(`  sudo throttle-trace demo
  sudo throttle-trace -n shop api-6d5f -c app
  sudo throttle-trace --cgroup /system.slice -o json
  sudo throttle-trace --since 03:00 --until 03:10`, `  kubectl throttle-trace -n shop deployment/api
  kubectl throttle-trace -l app=api --threads
  kubectl throttle-trace node/worker-3 --since 03:00 --until 03:10`),
		RunE: func(command *cobra.Command, _ []string) error { return s.run(command.Context()) },
	}
	s.addTo(command)
	s.addDurationFlag(command, 0, "stop after this long (default: at Ctrl-C)")
	s.addFromFlag(command)
	s.addRangeFlags(command)
	addStreamFlags(command, &s.options)
	return command
}

func (s *streamCommand) run(ctx context.Context) error {
	if err := s.prepare(ctx); err != nil {
		return err
	}
	s.options.Sorted = s.ranged()
	stream := view.NewStream(os.Stdout, s.options)
	if s.from == "" && !s.ranged() {
		return s.follow(ctx, stream)
	}
	if s.ranged() {
		past, err := s.load(ctx, s.filter, 0)
		if err != nil {
			return err
		}
		past.Export(stream, s.filter, stall.From(0), past.Latest())
	} else if err := s.replay(stall.Filtered(s.filter, stream), stream.Flush); err != nil {
		return err
	}
	if containers, lines := stream.Seen(); containers == 0 {
		complain(s.nothingFound())
	} else if lines == 0 {
		fmt.Fprintf(os.Stderr, "No stall among %s; --all shows every period.\n", s.describe())
	}
	return stream.Flush()
}

func (s *streamCommand) follow(ctx context.Context, stream *view.Stream) error {
	const patience = 3 * time.Second
	nothing := time.AfterFunc(time.Hour, func() {
		fmt.Fprintln(os.Stderr, "No container matches yet. A cgroup outside a pod is traced once it has a limit.")
	})
	defer nothing.Stop()
	// A word on stderr, so that silence is not taken for a fault.
	announce := func(how string) {
		fmt.Fprintf(os.Stderr, "Watching %s %s. Lines appear as containers stall; Ctrl-C ends.\n", s.describe(), how)
		nothing.Reset(patience)
	}
	return s.watch(ctx, api.Query{Filter: s.filter, Threads: s.options.Threads}, viewer{begin: announcing(stream, announce), idle: func() error {
		if containers, _ := stream.Seen(); containers > 0 {
			nothing.Stop()
		}
		return stream.Flush()
	}})
}
