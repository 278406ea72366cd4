package main

import (
	"context"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/throttle-trace/throttle-trace/pkg/advice"
	"github.com/throttle-trace/throttle-trace/pkg/view"
)

type explainCommand struct {
	analysis
	format view.Format
	log    requestFlags
}

func newExplainCommand(at *place) *cobra.Command {
	x := &explainCommand{analysis: analysis{source: newSource(at)}}
	command := &cobra.Command{
		Use:   "explain " + at.target(),
		Short: "Say why a container stands still, what another limit would do, and what to change",
		Long: `Say why a container stands still, what another limit would do, and what to change.

It reads the last 10 minutes, another range with --since, or a recording.` + at.either(" With no\ndaemon and no range, it watches for --duration.", ""),
		Example: at.either(`  sudo throttle-trace explain -n shop api-6d5f
  sudo throttle-trace explain -n shop --since 03:00 --until 03:30
  throttle-trace explain --from api.trace --requests access.csv`, `  kubectl throttle-trace explain deployment/api
  kubectl throttle-trace explain deployment/api --since 03:00 --until 03:30`),
		RunE: func(command *cobra.Command, _ []string) error { return x.run(command.Context()) },
	}
	x.addTo(command)
	addFormatFlag(command, &x.format)
	x.log.addTo(command.Flags())
	return command
}

func (x *explainCommand) run(ctx context.Context) (err error) {
	if err := x.log.check(); err != nil {
		return err
	} else if err := x.gather(ctx); err != nil {
		return err
	} else if x.common.Requests, err = x.log.read(x.common.Now.Wall); err != nil {
		return err
	}
	all := x.explainAll(ctx, math.MaxInt)
	if err := x.log.checkOverlap(x.common.Requests, explanationsOf(all)); err != nil {
		return err
	} else if x.format == view.Text {
		return x.print(all)
	}
	var reports []view.Report
	for _, e := range all {
		reports = append(reports, view.NewReport(e.Explanation))
	}
	return json.NewEncoder(os.Stdout).Encode(reports)
}

func explanationsOf(all []explained) (explanations []*advice.Explanation) {
	for _, e := range all {
		explanations = append(explanations, e.Explanation)
	}
	return explanations
}

func (x *explainCommand) print(all []explained) error {
	shown := slices.DeleteFunc(all, func(e explained) bool { return x.common.Brief && !e.Verdict.Troubled() })
	slices.SortStableFunc(shown, worstFirst)
	for i, e := range shown {
		if i > 0 {
			fmt.Println()
		}
		if err := view.ExplainText(os.Stdout, e.Explanation, ""); err != nil {
			return err
		}
	}
	if len(shown) > 1 {
		fmt.Print("\n", view.Overview(explanationsOf(shown)))
	}
	if left := len(x.found) - len(shown); left > 0 {
		fmt.Printf("\n%d of %d containers are healthy, or too new to judge. Name one to see it in full.\n", left, len(x.found))
	}
	return nil
}
