package main

import (
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/throttle-trace/throttle-trace/pkg/advice"
	"github.com/throttle-trace/throttle-trace/pkg/api"
	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
	"github.com/throttle-trace/throttle-trace/pkg/view"
	"github.com/throttle-trace/throttle-trace/pkg/view/top"
)

// topBytes is the memory for events, which may come from many nodes.
const topBytes = 256 << 20

type topCommand struct {
	source
	format view.Format
}

func newTopCommand(at *place) *cobra.Command {
	t := &topCommand{source: newSource(at)}
	command := &cobra.Command{
		Use:   "top " + at.target(),
		Short: "Show who is stalling now, and open a container to see why",
		Long:  "Rank containers by the time that they lost in the last minute. Enter opens one.\n\nInto a pipe, or with -o json, it prints the ranking once.",
		Example: at.either("  sudo throttle-trace top\n  throttle-trace top --from api.trace",
			"  kubectl throttle-trace top -A\n  kubectl throttle-trace top deployment/api"),
		RunE: func(command *cobra.Command, _ []string) error { return t.run(command.Context()) },
	}
	t.addTo(command)
	t.addFromFlag(command)
	addFormatFlag(command, &t.format)
	return command
}

func (t *topCommand) run(ctx context.Context) error {
	if err := t.prepare(ctx); err != nil {
		return err
	}
	interactive := t.format == view.Text && term.IsTerminal(int(os.Stdout.Fd())) && term.IsTerminal(int(os.Stdin.Fd()))
	if interactive && t.from == "" {
		return t.follow(ctx)
	}
	events, err := t.load(ctx, t.filter, advice.Window)
	if errors.Is(err, api.ErrNoDaemon) {
		t.duration = 5 * time.Second
		err = t.watchInstead(ctx, api.Query{Filter: t.filter}, events)
	}
	switch {
	case err != nil:
		return err
	case len(events.Subjects(stall.Filter{})) == 0:
		return t.nothingFound()
	case interactive:
		return top.Run(ctx, top.Options{History: events, Scope: t.describe(), Recording: true})
	}
	return top.Print(os.Stdout, t.format, events, t.from != "")
}

// follow opens the screen only once events come, so that an error is left where it can be read.
func (t *topCommand) follow(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var (
		events  = history.New(topBytes)
		notices = make(chan string, 64)
		begun   = make(chan struct{})
		watched = make(chan error, 1)
	)
	t.warn = func(err error) {
		select {
		case notices <- err.Error():
		default:
		}
	}
	go func() {
		defer stop()
		watched <- t.watch(ctx, api.Query{Filter: t.filter, Last: advice.Window}, viewer{begin: announcing(events, func(string) { close(begun) }), threadsAlone: true})
	}()
	select {
	case err := <-watched:
		return err
	case <-begun:
	}
	err := top.Run(ctx, top.Options{History: events, Scope: t.describe(), Notices: notices, Inspect: t.inspect})
	stop()
	return errors.Join(err, <-watched)
}

// inspect has a container's threads accounted until ctx ends. What that finds comes with the other events.
func (t *topCommand) inspect(ctx context.Context, container stall.Identity) {
	daemons := t.daemons
	if len(daemons) > 1 {
		pod, err := t.user.Pod(ctx, container.Namespace, container.Pod)
		daemons = slices.DeleteFunc(slices.Clone(daemons), func(d api.Client) bool { return err != nil || d.Node != pod.NodeName })
	}
	for _, daemon := range daemons {
		if events, err := daemon.Follow(ctx, api.Query{Filter: stall.Filter{Cgroup: container.Path}, Threads: true}); err == nil {
			_, _ = io.Copy(io.Discard, events)
			_ = events.Close()
		}
	}
}
