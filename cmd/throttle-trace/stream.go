package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
	"github.com/throttle-trace/throttle-trace/pkg/view"
)

type streamCommand struct {
	source
	options view.StreamOptions
}

func newStreamCommand(node *nodeFlags) *cobra.Command {
	s := &streamCommand{source: source{node: node}}
	command := &cobra.Command{
		Use:   "throttle-trace [POD]",
		Short: "Show how long each container stands still, period by period",
		Long: `Show how long each container stands still from CPU throttling and memory stalls.

With no command, print a line for each stalled CFS period on this node. That reads
from the local daemon if one runs, and otherwise attaches to the kernel by itself.`,
		Example: `  sudo throttle-trace demo
  sudo throttle-trace -n shop api-6d5f -c app
  sudo throttle-trace --cgroup /system.slice -o json`,
		Args: s.takeArgs,
		RunE: func(command *cobra.Command, _ []string) error { return s.run(command.Context()) },
	}
	s.addTo(command.Flags(), 0, "stop after this long (default: at Ctrl-C)")
	s.addFromFlag(command.Flags())
	addStreamFlags(command.Flags(), &s.options)
	return command
}

func (s *streamCommand) run(ctx context.Context) error {
	stream := view.NewStream(os.Stdout, s.options)
	if s.from != "" {
		if err := s.replay(stall.Filtered(s.filter, stream), stream.Flush); err != nil {
			return err
		}
		return stream.Flush()
	}
	// A word on stderr, so that silence is not taken for a fault.
	announce := func(how string) {
		fmt.Fprintf(os.Stderr, "Watching %s %s. Lines appear as containers stall; Ctrl-C ends.\n", s.describe(), how)
	}
	return s.watch(ctx, s.filter, s.options.Threads, announce, func(events io.Reader) error {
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
	})
}
