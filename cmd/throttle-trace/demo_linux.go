package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/throttle-trace/throttle-trace/pkg/view"
	"github.com/throttle-trace/throttle-trace/pkg/workload"
)

const (
	demoJobCommand = "demo-job"
	demoMillicores = 130
	demoWork       = 30 * time.Millisecond
	demoDuration   = 8 * time.Second
)

type demo struct {
	runner
}

func newDemoCommand(node *nodeFlags) *cobra.Command {
	d := &demo{runner{node: node, millicores: demoMillicores, report: os.Stdout, subject: "The job"}}
	command := &cobra.Command{
		Use:     "demo",
		Short:   "Watch a small, bursty job being throttled, and then cured",
		Example: "  sudo throttle-trace demo",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return d.show(command.Context()) },
	}
	addStreamFlags(command, &d.options)
	return command
}

func (d *demo) say(text string) {
	if d.options.Format == view.Text {
		fmt.Print(text)
	}
}

func (d *demo) show(ctx context.Context) error {
	d.starting = func() {
		d.say(fmt.Sprintf(`A job does %d ms of work once a second, for %.0f s. That is %[1]dm of CPU, and its limit is %[3]dm,
over four times as much. Each line is a period of 100 ms in which the limit stopped it anyway.

`, demoWork.Milliseconds(), demoDuration.Seconds(), demoMillicores))
	}
	before, err := d.runJob(ctx)
	if err != nil || d.explanation.Suggested() == 0 {
		return err
	}
	d.millicores, d.starting, d.verdictOnly = d.explanation.Suggested(), nil, true
	d.say(fmt.Sprintf("\nNow the same job under %dm.\n", d.millicores))
	after, err := d.runJob(ctx)
	if err != nil {
		return err
	}
	d.say(fmt.Sprintf(`
By the job's own clock, its %d ms of work took %d ms under %dm, and %d ms under %dm.
Try your own: sudo throttle-trace run --cpu-limit 500m -- COMMAND
`, demoWork.Milliseconds(), before.Milliseconds(), demoMillicores, after.Milliseconds(), d.millicores))
	return nil
}

// runJob returns the median time that a burst took.
func (d *demo) runJob(ctx context.Context) (time.Duration, error) {
	var output bytes.Buffer
	job := exec.Command("/proc/self/exe", demoJobCommand)
	job.Stdout, job.Stderr = &output, os.Stderr
	if err := d.run(ctx, job); err != nil {
		return 0, err
	}
	var latencies []time.Duration
	if err := json.Unmarshal(output.Bytes(), &latencies); err != nil || len(latencies) == 0 {
		return 0, errors.Join(errors.New("the demo's job did not report its timings"), err)
	}
	slices.Sort(latencies)
	return latencies[len(latencies)/2], nil
}

func newDemoJobCommand() *cobra.Command {
	return &cobra.Command{
		Use:    demoJobCommand,
		Hidden: true,
		RunE: func(*cobra.Command, []string) error {
			threads, _ := filepath.Glob("/proc/self/task/*/comm")
			for _, name := range threads {
				_ = os.WriteFile(name, []byte(demoJobCommand), 0) // or it is reported as "exe"
			}
			time.Sleep(3 * cfsPeriod) // keeps the work of starting apart from the first burst
			result := workload.Job{Threads: 1, Work: demoWork, Every: time.Second, Duration: demoDuration}.Run()
			return json.NewEncoder(os.Stdout).Encode(result.Latencies)
		},
	}
}
