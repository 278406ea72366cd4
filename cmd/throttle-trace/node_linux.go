package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"

	"github.com/throttle-trace/throttle-trace/pkg/api"
	"github.com/throttle-trace/throttle-trace/pkg/cgroup"
	"github.com/throttle-trace/throttle-trace/pkg/container"
	"github.com/throttle-trace/throttle-trace/pkg/probe"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
	"github.com/throttle-trace/throttle-trace/pkg/tracer"
)

// nodeFlags say where things are on this node.
type nodeFlags struct {
	cgroupRoot       string
	containerdSocket string
	historySocket    string
	noFentry         bool
}

func (f *nodeFlags) addContainerdFlag(flags *pflag.FlagSet) {
	flags.StringVar(&f.containerdSocket, "containerd-socket", "", "containerd's socket (default: look in the usual places)")
}

func (f *nodeFlags) addSocketFlags(flags *pflag.FlagSet) {
	f.addContainerdFlag(flags)
	flags.StringVar(&f.historySocket, "socket", api.DefaultSocket, "the daemon's history socket")
}

func (f *nodeFlags) mount() (*cgroup.Mount, error) { return cgroup.Find(f.cgroupRoot, "/proc") }

func (f *nodeFlags) containerdSockets() []string {
	if f.containerdSocket != "" {
		return []string{f.containerdSocket}
	}
	return container.UsualSockets()
}

// attach loads the programs into this node's kernel.
func (f *nodeFlags) attach() (*cgroup.Mount, *probe.Probe, error) {
	mount, err := f.mount()
	if err != nil {
		return nil, nil, err
	}
	kernel, err := probe.Open(probe.Options{Hierarchy: mount.Hierarchy, PSI: mount.PSI(), NoFentry: f.noFentry})
	return mount, kernel, err
}

// nodeTracer traces all containers of the node.
type nodeTracer struct {
	*tracer.Tracer
	kernel    *probe.Probe
	directory *container.Directory
}

func (f *nodeFlags) newNodeTracer(sink stall.Sink, log *slog.Logger) (*nodeTracer, error) {
	if f.containerdSocket != "" {
		if _, err := os.Stat(f.containerdSocket); err != nil {
			log.Warn("containers go by their cgroup paths until containerd's socket appears", "error", err)
		}
	}
	mount, kernel, err := f.attach()
	if err != nil {
		return nil, err
	}
	directory := container.NewDirectory(f.containerdSockets(), log)
	t, err := tracer.New(tracer.Options{Source: kernel, Mount: mount, Names: directory, Sink: sink})
	if err != nil {
		return nil, errors.Join(err, kernel.Close())
	}
	return &nodeTracer{t, kernel, directory}, nil
}

// run traces until ctx ends, and then detaches.
func (t *nodeTracer) run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { t.directory.Run(ctx); return nil })
	group.Go(func() error { return t.Run(ctx) })
	if err := errors.Join(group.Wait(), t.kernel.Close()); err != nil {
		return fmt.Errorf("trace: %w", err)
	}
	return nil
}

// untilInterrupted ends at the first signal, and lets a second one kill the process.
func untilInterrupted(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(parent, syscall.SIGINT, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

func newLogger() *slog.Logger { return slog.New(slog.NewTextHandler(os.Stderr, nil)) }
