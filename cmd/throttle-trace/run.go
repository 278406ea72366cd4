package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/throttle-trace/throttle-trace/pkg/advice"
	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/pkg/kube"
	"github.com/throttle-trace/throttle-trace/pkg/probe"
	"github.com/throttle-trace/throttle-trace/pkg/sandbox"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
	"github.com/throttle-trace/throttle-trace/pkg/tracer"
	"github.com/throttle-trace/throttle-trace/pkg/view"
)

// cfsPeriod is the one that Kubernetes uses.
const cfsPeriod = 100 * time.Millisecond

// runner runs a command under limits and reports on it.
type runner struct {
	node        *nodeFlags
	millicores  int64
	memoryBytes int64
	options     view.StreamOptions
	quiet       bool
	report      io.Writer
	// starting, if set, is called once nothing more can go wrong before the command starts.
	starting func()
}

func newRunCommand(node *nodeFlags) *cobra.Command {
	r := &runner{node: node, report: os.Stderr}
	command := &cobra.Command{
		Use:   "run --cpu-limit 500m [--memory-limit 256Mi] -- COMMAND [ARG...]",
		Short: "Run a command under limits, and report how long it stood still",
		Long: `Run a command under limits, and report on stderr how long it stood still.

Under sudo the command runs as the user who called sudo. The exit status is the
command's. Processes that it leaves running are killed with its cgroup.`,
		Example: "  sudo throttle-trace run --cpu-limit 500m -- go build ./...",
		RunE: func(command *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("no command to run: put it after --, as in `run --cpu-limit 500m -- make`")
			}
			if r.millicores == 0 && r.memoryBytes == 0 {
				return errors.New("no limit to run under: give --cpu-limit, --memory-limit or both")
			}
			child := exec.Command(args[0], args[1:]...)
			child.Stdin, child.Stdout, child.Stderr = os.Stdin, os.Stdout, os.Stderr
			return r.run(command.Context(), child)
		},
	}
	flags := command.Flags()
	flags.SetInterspersed(false)
	quantityFlag{"cpu-limit", &r.millicores, kube.ParseCPU, "m"}.addTo(flags, "CPU limit, such as 500m or 2")
	quantityFlag{"memory-limit", &r.memoryBytes, kube.ParseMemory, ""}.addTo(flags, "memory limit, such as 256Mi")
	flags.BoolVarP(&r.quiet, "quiet", "q", false, "print only the summary")
	addStreamFlags(flags, &r.options)
	return command
}

func (r *runner) limit() stall.Limit {
	limit := stall.Limit{MemoryMax: r.memoryBytes}
	if r.millicores > 0 {
		limit.CPU = stall.Bandwidth{Quota: cfsPeriod * time.Duration(r.millicores) / 1000, Period: cfsPeriod}
	}
	return limit
}

func (r *runner) run(ctx context.Context, child *exec.Cmd) (err error) {
	mount, kernel, err := r.node.attach()
	if err != nil {
		return err
	}
	defer func() { _ = kernel.Close() }()

	// From here on no signal may end us, or the cgroup would stay. Nor may a closed pipe.
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	box, err := sandbox.Create(mount, r.limit())
	if err != nil {
		return err
	}
	defer func() {
		killed, removeErr := box.Remove()
		if killed > 0 {
			complain(fmt.Errorf("killed what the command left running (processes: %d)", killed))
		}
		if removeErr != nil {
			err = fmt.Errorf("remove the command's cgroup: %w", removeErr)
		}
	}()

	recent, summary := history.New(0), &containerSummary{}
	subscription := recent.Subscribe(stall.Filter{})
	t, err := tracer.New(tracer.Options{Source: kernel, Mount: mount, Only: box.Path, Sink: stall.SinkFunc(func(id stall.ID, event stall.Event) {
		summary.Emit(id, event)
		recent.Emit(id, event)
	})})
	if err != nil {
		return err
	}
	if r.starting != nil {
		r.starting()
	}
	started := probe.Now()
	if err := box.Start(child); err != nil {
		return cannotStart(err)
	}
	ctx, stop := context.WithCancel(ctx)
	traced := make(chan error, 1)
	go func() { traced <- traceInto(ctx, t.Run, subscription, r.show) }()
	status := await(child, signals)
	ended := probe.Now()
	// The timer has yet to report the last period.
	time.Sleep(cfsPeriod + cfsPeriod/10)
	stop()
	if err := <-traced; err != nil {
		return err
	}
	summary.Range = stall.Interval{Start: started, End: ended}
	_ = view.WriteSummary(r.report, r.options.Format, &summary.Summary) // the status matters more than a closed pipe
	if status != 0 {
		return status
	}
	return nil
}

func (r *runner) show(events io.Reader) error {
	out := r.report
	if r.quiet {
		out = io.Discard
	}
	options := r.options
	options.Unnamed = true
	stream := view.NewStream(out, options)
	return history.Read(events, stream, func() error {
		_ = stream.Flush() // the command goes on if its report cannot be written
		return nil
	})
}

// containerSummary summarises the one container of a stream, with the node's losses.
type containerSummary struct {
	advice.Summary
	id stall.ID
}

func (s *containerSummary) Emit(id stall.ID, event stall.Event) {
	if start, ok := event.(*stall.Start); ok && start.Kind == stall.Container {
		s.id = id
	}
	if _, isGap := event.(*stall.Gap); isGap || id == s.id {
		s.Summary.Emit(id, event)
	}
}

// cannotStart returns the status that a shell would.
func cannotStart(err error) exitStatus {
	complain(err)
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return 127
	}
	return 126
}

// await passes signals on to the child until it ends, and returns its status as a shell would.
func await(child *exec.Cmd, signals <-chan os.Signal) exitStatus {
	done := make(chan struct{})
	go func() {
		_ = child.Wait() // the status is read below
		close(done)
	}()
	for {
		select {
		case received := <-signals:
			if !terminalSent(received) {
				_ = child.Process.Signal(received) // it may have ended
			}
		case <-done:
			if status := child.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
				return exitStatus(128 + status.Signal())
			}
			return exitStatus(child.ProcessState.ExitCode())
		}
	}
}

// terminalSent says whether a signal is a key press, which the child has had too.
func terminalSent(received os.Signal) bool {
	if received != syscall.SIGINT && received != syscall.SIGQUIT {
		return false
	}
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer func() { _ = terminal.Close() }()
	foreground, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && foreground == unix.Getpgrp()
}
