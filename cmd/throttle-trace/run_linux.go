package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/spf13/cobra"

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
	verdictOnly bool
	report      io.Writer
	subject     string
	recordTo    string
	// starting, if set, is called once nothing more can go wrong before the command starts.
	starting func()
	// explanation is that of the last run.
	explanation *advice.Explanation
}

func newRunCommand(node *nodeFlags) *cobra.Command {
	r := &runner{node: node, report: os.Stderr, subject: "The command"}
	command := &cobra.Command{
		Use:   "run --cpu-limit 500m [--memory-limit 256Mi] [--record FILE] -- COMMAND [ARG...]",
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
	quantityFlag{"cpu-limit", &r.millicores, kube.ParseCPU, kube.CPU}.addTo(flags, "CPU limit, such as 500m or 2")
	quantityFlag{"memory-limit", &r.memoryBytes, kube.ParseMemory, kube.Memory}.addTo(flags, "memory limit, such as 256Mi")
	flags.BoolVarP(&r.quiet, "quiet", "q", false, "print only the report at the end")
	flags.StringVar(&r.recordTo, "record", "", "also save the events to this file")
	addStreamFlags(command, &r.options)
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

	var ended atomic.Int64
	archive, saved := history.NewArchive(), &recording{Writer: history.NewWriter(io.Discard)}
	if r.recordTo != "" {
		if saved.file, err = createFile(r.recordTo); err != nil {
			return err
		}
		saved.Writer = history.NewWriter(saved.file)
		defer func() { err = cmp.Or(saved.Close(), err) }()
	}
	subscription := archive.Subscribe(stall.Filter{}, 0)
	t, err := tracer.New(tracer.Options{Source: kernel, Mount: mount, Only: box.Path, Sink: stall.SinkFunc(func(id stall.ID, event stall.Event) {
		if end, isEnd := event.(*stall.End); isEnd {
			end.Time = cmp.Or(stall.Time(ended.Load()), end.Time)
		}
		archive.Emit(id, event)
		saved.Emit(id, event)
		if _, isSample := event.(*stall.Sample); isSample {
			_ = saved.Flush() // so that a crash costs seconds; Close has any error
		}
	})})
	if err != nil {
		return err
	}
	if r.starting != nil {
		r.starting()
	}
	if err := box.Start(child); err != nil {
		return cannotStart(err)
	}
	ctx, stop := context.WithCancel(ctx)
	traced := make(chan error, 1)
	go func() { traced <- traceInto(ctx, t.Run, subscription, r.stream) }()
	status := await(child, signals)
	ended.Store(int64(probe.Now()))
	// The timer has yet to report the last period.
	time.Sleep(cfsPeriod + cfsPeriod/10)
	stop()
	if err := <-traced; err != nil {
		return err
	}
	r.explanation = advice.Explain(advice.Case{Events: archive.Subjects(stall.Filter{})[0].Replay, Now: archive.Latest()})
	_ = r.conclude() // the status matters more than a closed pipe
	if status != 0 {
		return status
	}
	return nil
}

func (r *runner) conclude() error {
	if r.options.Format == view.JSON {
		report := view.NewReport(r.explanation)
		report.Event = "summary"
		return json.NewEncoder(r.report).Encode(report)
	}
	_, _ = fmt.Fprintln(r.report)
	if r.verdictOnly {
		return view.VerdictText(r.report, r.explanation, r.subject)
	}
	return view.ExplainText(r.report, r.explanation, r.subject)
}

func (r *runner) stream(events io.Reader) error {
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
