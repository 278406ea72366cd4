package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/throttle-trace/throttle-trace/pkg/api"
	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/pkg/inspect"
	"github.com/throttle-trace/throttle-trace/pkg/kube"
	"github.com/throttle-trace/throttle-trace/pkg/metrics"
	"github.com/throttle-trace/throttle-trace/pkg/probe"
)

type daemonCommand struct {
	node         *nodeFlags
	resize       resizeFlags
	listen       string
	historyBytes int64
}

func newDaemonCommand(node *nodeFlags) *cobra.Command {
	d := &daemonCommand{node: node, historyBytes: history.DefaultBytes}
	command := &cobra.Command{
		Use:   "daemon",
		Short: "Trace the node, serve metrics and history, and resize pods if asked to",
		Example: `  sudo throttle-trace daemon
  throttle-trace daemon --listen :9753 --resize apply --resize-namespaces shop --node-name "$NODE_NAME"`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return d.run(command.Context()) },
	}
	flags := command.Flags()
	flags.StringVar(&d.listen, "listen", "127.0.0.1:9753", "address for /metrics, /healthz and /readyz")
	quantityFlag{"history-bytes", &d.historyBytes, kube.ParseMemory, ""}.addTo(flags, "memory for the last 10 minutes of events")
	node.addSocketFlags(flags)
	d.resize.addTo(flags)
	return command
}

func (d *daemonCommand) run(ctx context.Context) error {
	log := newLogger()
	ctx, stop := untilInterrupted(ctx)
	defer stop()
	recent := history.New(int(d.historyBytes))
	actuator, client, err := d.resize.newActuator(recent, log)
	if err != nil {
		return err
	}
	t, err := d.node.newNodeTracer(recent, log)
	if err != nil {
		return err
	}
	// Listening comes last, so that whoever can connect finds the daemon ready.
	viewers, err := api.Listen(d.node.historySocket)
	if errors.Is(err, api.ErrInUse) {
		log.Warn("viewers will not reach this daemon; give it another --socket", "error", err)
	} else if err != nil {
		return fmt.Errorf("open the history socket, which --socket can move: %w", err)
	}
	scrapers, err := net.Listen("tcp", d.listen)
	if err != nil {
		return fmt.Errorf("%w: choose another address with --listen", err)
	}

	fentry := t.kernel.Missing(probe.MemoryStalls) == nil
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return t.run(ctx) })
	group.Go(func() error { inspect.Watch(ctx, recent, probe.Now, t.Inspect); return nil })
	if actuator != nil {
		actuator.Resized = t.Resized
		group.Go(func() error { client.Run(ctx, log); return nil })
		group.Go(func() error { actuator.Run(ctx, probe.Anchor); return actuator.Journal.Close() })
	}
	if viewers != nil {
		group.Go(func() error { return serve(ctx, viewers, api.Handler(recent, t.Final, t.Inspect), 0, log) })
	}
	const scrapeTime = time.Minute
	group.Go(func() error {
		return serve(ctx, scrapers, metrics.Handler(recent, version(), func() metrics.State {
			status := t.Status()
			state := metrics.State{SinceDrain: probe.Now().Sub(status.Drained), Losses: status.Losses, RuntimeConnected: t.directory.Connected()}
			if actuator != nil {
				state.Resizes = actuator.Outcomes()
			}
			return state
		}), scrapeTime, log)
	})
	log.Info("tracing", "version", version(), "listen", scrapers.Addr().String(), "resize", d.resize.mode, "fentry", fentry)
	return group.Wait()
}

func serve(ctx context.Context, listener net.Listener, handler http.Handler, writeTimeout time.Duration, log *slog.Logger) error {
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, WriteTimeout: writeTimeout, IdleTimeout: 5 * time.Minute,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
