package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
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

func newDemoCommand(node *nodeFlags) *cobra.Command {
	r := &runner{node: node, millicores: demoMillicores, report: os.Stdout}
	command := &cobra.Command{
		Use:   "demo",
		Short: "Watch a small, bursty job being throttled",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			inText := r.options.Format == view.Text
			if inText {
				r.starting = introduceDemo
			}
			var output bytes.Buffer
			job := exec.Command("/proc/self/exe", demoJobCommand)
			job.Stdout, job.Stderr = &output, os.Stderr
			if err := r.run(command.Context(), job); err != nil || !inText {
				return err
			}
			return concludeDemo(output.Bytes())
		},
	}
	addStreamFlags(command.Flags(), &r.options)
	return command
}

func introduceDemo() {
	fmt.Printf(`A job does %d ms of work once a second, for %.0f s. That is %[1]dm of CPU, and its limit is %[3]dm,
over four times as much. Each line is a period of 100 ms in which the limit stopped it anyway.

`, demoWork.Milliseconds(), demoDuration.Seconds(), demoMillicores)
}

func concludeDemo(output []byte) error {
	var latencies []time.Duration
	if err := json.Unmarshal(output, &latencies); err != nil || len(latencies) == 0 {
		return errors.Join(errors.New("the demo's job did not report its timings"), err)
	}
	slices.Sort(latencies)
	fmt.Printf(`
By the job's own clock, its %d ms of work took %d ms (the median of %d).
Try your own: sudo throttle-trace run --cpu-limit 500m -- COMMAND
`, demoWork.Milliseconds(), latencies[len(latencies)/2].Milliseconds(), len(latencies))
	return nil
}

func newDemoJobCommand() *cobra.Command {
	return &cobra.Command{
		Use:    demoJobCommand,
		Hidden: true,
		RunE: func(*cobra.Command, []string) error {
			result := workload.Job{Threads: 1, Work: demoWork, Every: time.Second, Duration: demoDuration}.Run()
			return json.NewEncoder(os.Stdout).Encode(result.Latencies)
		},
	}
}
