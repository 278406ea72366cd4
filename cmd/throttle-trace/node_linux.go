package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/throttle-trace/throttle-trace/pkg/cgroup"
	"github.com/throttle-trace/throttle-trace/pkg/container"
	"github.com/throttle-trace/throttle-trace/pkg/doctor"
	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/pkg/probe"
	"github.com/throttle-trace/throttle-trace/pkg/sandbox"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
	"github.com/throttle-trace/throttle-trace/pkg/tracer"
)

func addNodeCommands(root *cobra.Command, node *nodeFlags) {
	root.PersistentFlags().StringVar(&node.cgroupRoot, "cgroup-root", cgroup.DefaultRoot, "where the node's cgroups are mounted")
	root.PersistentFlags().BoolVar(&node.noFentry, "no-fentry", false, "attach only to tracepoints; memory stall then comes from PSI")
	root.AddCommand(newRunCommand(node), newDemoCommand(node), newDemoJobCommand(), newDaemonCommand(node))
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
	go cgroup.ReserveDescriptors()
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

// traceHere attaches to the kernel until ctx ends, and hands read the events.
func (f *nodeFlags) traceHere(ctx context.Context, filter stall.Filter, threads bool, read func(io.Reader) error) error {
	recent := history.New(0)
	subscription := recent.Subscribe(filter, 0)
	t, err := f.newNodeTracer(recent, newLogger())
	if err != nil {
		return err
	}
	defer t.Follow()()
	if threads {
		defer t.Inspect(filter)()
	}
	return traceInto(ctx, t.run, subscription, read)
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

// relativeCgroup leaves a name as it is where there are no cgroups: a recording may be read there.
func (f *nodeFlags) relativeCgroup(name string) string {
	if mount, err := f.mount(); err == nil {
		return mount.Relative(name)
	}
	return name
}

func (f *nodeFlags) doctorSubject(kubeconfig string) doctor.Subject {
	return doctor.Subject{CgroupRoot: f.cgroupRoot, NoFentry: f.noFentry, ContainerdSockets: f.containerdSockets(), Kubeconfig: kubeconfig}
}

func (f *nodeFlags) examineHere(ctx context.Context, kubeconfig string) []doctor.Finding {
	return doctor.Examine(ctx, f.doctorSubject(kubeconfig))
}

// giveToCaller makes a new file that of whoever called sudo.
func giveToCaller(file *os.File) {
	if caller, _ := sandbox.Caller(); caller != nil {
		_ = file.Chown(int(caller.Uid), int(caller.Gid)) // some file systems have no owners
	}
}

func newLogger() *slog.Logger { return slog.New(slog.NewTextHandler(os.Stderr, nil)) }
