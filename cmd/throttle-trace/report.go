package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/throttle-trace/throttle-trace/pkg/view/report"
)

// reportPredictions is how many containers of a report get a what-if curve.
const reportPredictions = 10

type reportCommand struct {
	analysis
	path string
}

func newReportCommand(at *place) *cobra.Command {
	r := &reportCommand{analysis: analysis{source: newSource(at)}}
	command := &cobra.Command{
		Use:   "report " + at.target() + " -w FILE",
		Short: "Draw the verdict and a zoomable timeline as one HTML file",
		Long:  "Draw the verdict and a zoomable timeline as one HTML file, which needs no network.\n\nIt reads what explain would.",
		Example: at.either(`  throttle-trace report --from api.trace -w api.html
  sudo throttle-trace report -n shop --since 03:00 --until 03:30 -w night.html`,
			`  kubectl throttle-trace report deployment/api --since 03:00 --until 03:30 -w night.html`),
		RunE: func(command *cobra.Command, _ []string) error { return r.run(command.Context()) },
	}
	r.addTo(command)
	addWriteFlag(command, &r.path)
	return command
}

func (r *reportCommand) run(ctx context.Context) error {
	if r.path == "" {
		return errNoFile
	} else if err := r.gather(ctx); err != nil {
		return err
	}
	file, err := createFile(r.path)
	if err != nil {
		return err
	}
	all := r.explainAll(ctx, reportPredictions)
	slices.SortStableFunc(all, worstFirst)
	page := report.Page{Scope: r.describe(), Version: version()}
	if r.from != "" {
		page.Scope += " in " + filepath.Base(r.from)
	}
	for _, e := range all {
		page.Containers = append(page.Containers, report.Container{Events: e.subject.Replay, Explanation: e.Explanation})
	}
	if err := cmp.Or(page.Write(file), file.Close()); err != nil {
		return err
	}
	fmt.Fprintf(os.Stderr, "Wrote %s, with %d containers.\n", r.path, len(all))
	return nil
}
