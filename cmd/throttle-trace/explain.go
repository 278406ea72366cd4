package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"runtime"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/throttle-trace/throttle-trace/pkg/advice"
	"github.com/throttle-trace/throttle-trace/pkg/api"
	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
	"github.com/throttle-trace/throttle-trace/pkg/view"
)

// fewSubjects is how many containers are each explained in full. Of more, the healthy are only counted.
const fewSubjects = 8

// maxFamily is how many containers under one parent are replayed together. Of more, each is replayed alone.
const maxFamily = 16

type explainCommand struct {
	source
	format     view.Format
	budget     string
	kubeconfig string
	log        requestFlags
	fromDaemon bool
}

func newExplainCommand(node *nodeFlags) *cobra.Command {
	x := &explainCommand{source: source{node: node}}
	command := &cobra.Command{
		Use:   "explain [POD]",
		Short: "Say why a container stands still, what another limit would do, and what to change",
		Long: `Say why a container stands still, what another limit would do, and what to change.

It reads the last 10 minutes from the local daemon, or a recording. With neither, it
watches for --duration.`,
		Example: `  sudo throttle-trace explain -n shop api-6d5f
  throttle-trace explain --from api.trace --requests access.csv`,
		Args: x.takeArgs,
		RunE: func(command *cobra.Command, _ []string) error { return x.run(command.Context()) },
	}
	flags := command.Flags()
	x.addTo(flags, 15*time.Second, "how long to watch, if no daemon runs")
	x.addFromFlag(flags)
	addFormatFlag(flags, &x.format)
	flags.StringVar(&x.budget, "budget", "", "the share of time that may be lost to stalls (default: the pod's, or 1%)")
	flags.StringVar(&x.kubeconfig, "kubeconfig", "", "where to read pods' specs (default: as kubectl, and nowhere for a recording)")
	x.log.addTo(flags)
	return command
}

func (x *explainCommand) run(ctx context.Context) error {
	var common advice.Case
	if x.budget != "" {
		budget, err := advice.ParseBudget(x.budget)
		if err != nil {
			return fmt.Errorf("--budget: %w", err)
		}
		common.Budget = budget
	}
	if err := x.log.check(); err != nil {
		return err
	}
	archive, err := x.load(ctx)
	if err != nil {
		return err
	}
	subjects := archive.Subjects(x.filter)
	if len(subjects) == 0 {
		return fmt.Errorf("found nothing to explain among %s: see the names with `throttle-trace --all`; a cgroup outside a pod needs a limit", x.describe())
	}
	common.Now, common.Brief = archive.Latest(), len(subjects) > fewSubjects
	if common.Requests, err = x.log.read(common.Now.Wall); err != nil {
		return err
	}
	explanations := explainAll(archive, subjects, common, x.newPodReader(ctx, archive))
	if err := x.log.checkOverlap(common.Requests, explanations); err != nil {
		return err
	}
	return x.print(explanations, common.Brief)
}

// load gets a container's siblings too, since they share its pod's quota.
func (x *explainCommand) load(ctx context.Context) (*history.History, error) {
	archive, filter := history.NewArchive(), x.filter
	filter.Container = ""
	if parent := path.Dir(filter.Cgroup); len(parent) > 1 {
		filter.Cgroup = parent
	}
	if x.from != "" {
		return archive, x.replay(stall.Filtered(filter, archive), nil)
	}
	err := x.loadFromDaemon(ctx, archive, filter, history.Retention)
	if x.fromDaemon = !errors.Is(err, api.ErrNoDaemon); x.fromDaemon {
		return archive, err
	}
	announce := func(string) {
		fmt.Fprintf(os.Stderr, "No daemon runs here, so there is no history. Watching %s for %v; Ctrl-C ends early.\n", x.describe(), x.duration)
	}
	return archive, x.watch(ctx, filter, true, announce, func(events io.Reader) error { return history.Read(events, archive, nil) })
}

func (x *explainCommand) loadFromDaemon(ctx context.Context, into *history.History, filter stall.Filter, last time.Duration) error {
	events, err := api.History(ctx, x.node.historySocket, filter, last)
	if err != nil {
		return err
	}
	return errors.Join(history.Read(events, into, nil), events.Close())
}

// explainAll explains each subject. pods may be nil.
func explainAll(archive *history.History, subjects []*history.Subject, common advice.Case, pods *podReader) []*advice.Explanation {
	families := map[string][]*history.Subject{}
	for _, subject := range archive.Subjects(stall.Filter{}) {
		families[subject.Parent()] = append(families[subject.Parent()], subject)
	}
	explanations := make([]*advice.Explanation, len(subjects))
	var work errgroup.Group
	work.SetLimit(runtime.GOMAXPROCS(0))
	for i, subject := range subjects {
		c := common
		c.Events = subject.Replay
		if family := families[subject.Parent()]; len(family) <= maxFamily {
			for _, sibling := range family {
				if sibling.Name != subject.Name {
					c.Siblings = append(c.Siblings, sibling.Replay)
				}
			}
		}
		work.Go(func() error {
			if c.Brief {
				explanations[i] = advice.Explain(c)
			}
			// Of many containers, only those with something the matter are looked up.
			if !c.Brief || (explanations[i].Verdict != advice.Healthy && pods.covers(subject)) {
				pods.complete(subject, &c)
				explanations[i] = advice.Explain(c)
			}
			return nil
		})
	}
	_ = work.Wait() // none fails
	return explanations
}

func (x *explainCommand) print(explanations []*advice.Explanation, brief bool) error {
	if x.format == view.JSON {
		var reports []view.Report
		for _, e := range explanations {
			reports = append(reports, view.NewReport(e))
		}
		return json.NewEncoder(os.Stdout).Encode(reports)
	}
	all := len(explanations)
	explanations = slices.DeleteFunc(explanations, func(e *advice.Explanation) bool {
		return brief && (e.Verdict == advice.Healthy || e.Verdict == advice.TooLittleData)
	})
	slices.SortStableFunc(explanations, func(a, b *advice.Explanation) int { return cmp.Compare(b.StallRatio(), a.StallRatio()) })
	for i, e := range explanations {
		if i > 0 {
			fmt.Println()
		}
		if err := view.ExplainText(os.Stdout, e, ""); err != nil {
			return err
		}
	}
	if left := all - len(explanations); left > 0 {
		fmt.Printf("\n%d of %d containers are healthy, or too new to judge. Name one to see it in full.\n", left, all)
	}
	return nil
}
