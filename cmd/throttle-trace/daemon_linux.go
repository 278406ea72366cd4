package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/exporter-toolkit/web"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/throttle-trace/throttle-trace/pkg/api"
	"github.com/throttle-trace/throttle-trace/pkg/doctor"
	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/pkg/incident"
	"github.com/throttle-trace/throttle-trace/pkg/kube"
	"github.com/throttle-trace/throttle-trace/pkg/metrics"
	"github.com/throttle-trace/throttle-trace/pkg/monitor"
	"github.com/throttle-trace/throttle-trace/pkg/probe"
	"github.com/throttle-trace/throttle-trace/pkg/resize"
	"github.com/throttle-trace/throttle-trace/pkg/restore"
)

const scrapeTime = time.Minute

type daemon struct {
	node                        *nodeFlags
	resize                      resizeFlags
	listen, historyListen       string
	webConfig                   string
	historyBytes, incidentBytes int64

	log       *slog.Logger
	recent    *history.History
	tracer    *nodeTracer
	monitor   *monitor.Monitor
	incidents *incident.Saver
	// actuator is nil while resizing is off.
	actuator *resize.Actuator
}

func newDaemonCommand(node *nodeFlags) *cobra.Command {
	d := &daemon{node: node, historyBytes: history.DefaultBytes, incidentBytes: incident.DefaultBytes}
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
	flags.StringVar(&d.webConfig, "web-config", "", "exporter-toolkit's file of TLS and authentication settings for that address")
	flags.StringVar(&d.historyListen, "history-listen", "", "also serve history on this loopback address, for port-forward; refused outside a pod's own network")
	quantityFlag{"history-bytes", &d.historyBytes, kube.ParseMemory, kube.Memory}.addTo(flags, "memory for the last 10 minutes of events")
	quantityFlag{"incident-bytes", &d.incidentBytes, parseOptionalMemory, kube.Memory}.addTo(flags, "disk for saved incidents; 0 saves none")
	flags.StringVar(&node.stateDir, "state-dir", defaultStateDir, "folder for incidents and the resize journal")
	node.addSocketFlag(flags)
	node.addContainerdFlag(flags)
	d.resize.addTo(flags)
	offer(command, "resize", resizeOff, resizeRecommend, resizeApply)
	offer(command, "resize-policy", string(resize.Predict), string(resize.Step))
	return command
}

func (d *daemon) run(ctx context.Context) (err error) {
	ctx, stop := untilInterrupted(ctx)
	defer stop()
	if err := web.Validate(d.webConfig); err != nil {
		return fmt.Errorf("--web-config: %s", strings.Join(strings.Fields(err.Error()), " "))
	}
	var client *kube.Client
	d.log, d.recent = newLogger(), history.New(int(d.historyBytes))
	if d.actuator, client, err = d.resize.newActuator(d.node.stateDir, d.recent, d.log); err != nil {
		return err
	} else if d.tracer, err = d.node.newNodeTracer(d.recent, d.log); err != nil {
		return err
	}
	t := d.tracer
	d.monitor = &monitor.Monitor{History: d.recent, Wishes: t.directory.Wishes, Inspect: t.Inspect}
	d.incidents = &incident.Saver{StateDir: d.node.stateDir, MaxBytes: d.incidentBytes, History: d.recent, Findings: d.monitor.Findings, Log: d.log}
	// Listening comes last, so that whoever can connect finds the daemon ready.
	viewers, err := d.listenForViewers()
	if err != nil {
		return err
	}
	scrapers, err := net.Listen("tcp", d.listen)
	if err != nil {
		return fmt.Errorf("%w: choose another address with --listen", err)
	}
	d.log.Info("tracing", "version", version(), "listen", scrapers.Addr().String(), "resize", d.resize.mode, "fentry", t.kernel.Missing(probe.MemoryStalls) == nil)

	forViewers, forScrapers := d.viewerHandler(), d.scraperHandler()
	group, ctx := errgroup.WithContext(ctx)
	// Incidents are saved up to the tracer's last event.
	traced, finish := context.WithCancel(context.Background())
	group.Go(func() error { defer finish(); return t.run(ctx) })
	if d.incidentBytes > 0 {
		group.Go(func() error { d.incidents.Run(traced); return nil })
	}
	group.Go(func() error {
		release := memoryReleaser()
		every(ctx, monitor.Interval, func() {
			d.monitor.Judge(t.Final())
			release(d.recent.Stats().Bytes)
		})
		return nil
	})
	if d.actuator != nil {
		d.actuator.Resized = t.Resized
		go client.Run(ctx, d.log) // it may be waiting to try the API again, and holds nothing up
		group.Go(func() error {
			every(ctx, resize.Interval, func() { d.actuator.Judge(ctx, t.Final()) })
			return d.actuator.Journal.Close()
		})
	}
	for _, listener := range viewers {
		group.Go(func() error { return d.serve(ctx, listener, forViewers, 0, "") })
	}
	group.Go(func() error { return d.serve(ctx, scrapers, forScrapers, scrapeTime, d.webConfig) })
	beFrugal()
	return group.Wait()
}

func (d *daemon) listenForViewers() (listeners []net.Listener, err error) {
	if d.historyListen != "" {
		inPod, err := api.ListenInPod(d.historyListen)
		if err != nil {
			return nil, fmt.Errorf("--history-listen: %w", err)
		}
		listeners = append(listeners, inPod)
	}
	socket, err := api.Listen(d.node.historySocket)
	if errors.Is(err, api.ErrInUse) {
		d.log.Warn("viewers will not reach this daemon; give it another --socket", "error", err)
		return listeners, nil
	} else if err != nil {
		return nil, fmt.Errorf("open the history socket, which --socket can move: %w", err)
	}
	return append(listeners, socket), nil
}

func (d *daemon) viewerHandler() http.Handler {
	subject := d.node.doctorSubject(d.resize.kubeconfig)
	subject.Missing = d.tracer.kernel.Outcomes()
	return api.Server{
		History: d.recent, Tracer: d.tracer, Incidents: d.incidents,
		Originals: func(podUID string) ([]restore.Original, error) { return resize.Originals(d.node.stateDir, podUID) },
		Examine:   func(ctx context.Context) []doctor.Finding { return doctor.Examine(ctx, subject) },
	}.Handler()
}

func (d *daemon) scraperHandler() http.Handler {
	t, release := d.tracer, version()
	mapBytes := t.kernel.MapBytes()
	return metrics.Handler(d.recent, func() metrics.State {
		t.Refresh()
		status := t.Status()
		state := metrics.State{
			Version: release, Now: probe.Now(), Drained: status.Drained, Losses: status.Losses, RuntimeConnected: t.directory.Connected(),
			HookTime: t.kernel.RunTime(), MapBytes: mapBytes, History: d.recent.Stats(), Incidents: d.incidents.Stats(), Findings: d.monitor.Findings(),
		}
		if d.actuator != nil {
			state.Resizes = d.actuator.Status()
		}
		return state
	})
}

func (d *daemon) serve(ctx context.Context, listener net.Listener, handler http.Handler, writeTimeout time.Duration, webConfig string) error {
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, WriteTimeout: writeTimeout, IdleTimeout: 5 * time.Minute,
		ErrorLog: slog.NewLogLogger(d.log.Handler(), slog.LevelWarn),
	}
	context.AfterFunc(ctx, func() { _ = server.Close() })
	serve := server.Serve
	if webConfig != "" {
		serve = func(listener net.Listener) error {
			return web.Serve(listener, server, &web.FlagConfig{WebConfigFile: &webConfig}, d.log)
		}
	}
	if err := serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
