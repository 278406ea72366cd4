package main

import (
	"context"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/throttle-trace/throttle-trace/pkg/api"
	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

type recordCommand struct {
	source
	path    string
	threads bool

	saved              recording
	began              time.Time
	containers, stalls atomic.Int64
}

func newRecordCommand(at *place) *cobra.Command {
	r := &recordCommand{source: newSource(at)}
	command := &cobra.Command{
		Use:   "record " + at.target() + " -w FILE",
		Short: "Save events, to explain or replay elsewhere",
		Long:  "Save events from now on or, with --since, those of the past, to explain or replay elsewhere.",
		Example: at.either(`  sudo throttle-trace record -n shop api-6d5f --duration 5m -w api.trace
  throttle-trace explain --from api.trace`, `  kubectl throttle-trace record deployment/api --duration 5m -w api.trace
  kubectl throttle-trace record deployment/api --since 03:00 --until 03:30 -w night.trace`),
		RunE: func(command *cobra.Command, _ []string) error { return r.run(command.Context()) },
	}
	r.addTo(command)
	r.addDurationFlag(command, 0, "stop after this long (default: at Ctrl-C)")
	r.addRangeFlags(command)
	addWriteFlag(command, &r.path)
	command.Flags().BoolVar(&r.threads, "threads", false, "also record which threads spent the quota")
	return command
}

func (r *recordCommand) run(ctx context.Context) error {
	if r.path == "" {
		return errNoFile
	} else if err := r.prepare(ctx); err != nil {
		return err
	}
	var err error
	if r.ranged() {
		err = r.copyPast(ctx)
	} else {
		err = r.follow(ctx)
	}
	if r.saved.file == nil {
		return err
	} else if closeErr := r.saved.Close(); closeErr != nil {
		return closeErr
	}
	fmt.Fprintf(os.Stderr, "Saved %s: %s.\n", r.path, r.tally())
	if r.containers.Load() == 0 {
		complain(r.nothingFound())
	}
	return err
}

func (r *recordCommand) create() (err error) {
	if r.saved.file, err = createFile(r.path); err == nil {
		r.saved.Writer, r.began = history.NewWriter(r.saved.file), time.Now()
	}
	return err
}

func (r *recordCommand) copyPast(ctx context.Context) error {
	past, err := r.load(ctx, r.filter, 0)
	if err != nil {
		return err
	} else if len(past.Subjects(r.filter)) == 0 {
		return r.nothingFound()
	} else if err := r.create(); err != nil {
		return err
	}
	past.Export(r, r.filter, stall.From(0), past.Latest())
	return nil
}

func (r *recordCommand) follow(ctx context.Context) error {
	stopProgress := func() {}
	defer func() { stopProgress() }()
	begin := func(how string) (stall.Sink, error) {
		if err := r.create(); err != nil {
			return nil, err
		}
		fmt.Fprintf(os.Stderr, "Recording %s %s; Ctrl-C ends.\n", r.describe(), how)
		if term.IsTerminal(int(os.Stderr.Fd())) {
			stopProgress = r.showProgress()
		}
		return r, nil
	}
	return r.watch(ctx, api.Query{Filter: r.filter, Threads: r.threads}, viewer{begin: begin, idle: func() error { return r.saved.Flush() }})
}

// Emit saves an event, and counts it for the progress line.
func (r *recordCommand) Emit(id stall.ID, event stall.Event) {
	if start, isStart := event.(*stall.Start); isStart && start.Kind == stall.Container {
		r.containers.Add(1)
	} else if span, isSpan := event.(*stall.Span); isSpan && span.Cause != stall.Reclaim {
		r.stalls.Add(1)
	}
	r.saved.Emit(id, event)
}

func (r *recordCommand) tally() string {
	return fmt.Sprintf("%d containers, %d spans of stall", r.containers.Load(), r.stalls.Load())
}

func (r *recordCommand) showProgress() (stop func()) {
	const clearLine = "\r\x1b[K"
	done, ticker := make(chan struct{}), time.NewTicker(time.Second)
	go func() {
		for {
			select {
			case <-done:
				return
			case <-ticker.C:
				fmt.Fprintf(os.Stderr, "%s%v: %s", clearLine, time.Since(r.began).Round(time.Second), r.tally())
			}
		}
	}()
	return func() {
		done <- struct{}{}
		fmt.Fprint(os.Stderr, clearLine)
	}
}
