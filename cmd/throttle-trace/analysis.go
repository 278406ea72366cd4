package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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
)

// fewSubjects is how many containers are each explained in full. Of more, the healthy get only a verdict.
const fewSubjects = 8

// analysis is what explain and report have in common: they load events, and judge each container.
type analysis struct {
	source
	budget string

	common   advice.Case
	archive  *history.History
	found    []*history.Subject
	watching bool
}

func (a *analysis) addTo(command *cobra.Command) {
	a.source.addTo(command)
	a.addFromFlag(command)
	a.addRangeFlags(command)
	if !a.asPlugin {
		a.addDurationFlag(command, 15*time.Second, "how long to watch, if no daemon runs")
	}
	command.Flags().StringVar(&a.budget, "budget", "", "the share of time that may be lost to stalls (default: the pod's, or 1%)")
	a.addKubeconfigFlag(command.Flags(), "where to read pods' specs (default: as kubectl, and nowhere for a recording)")
}

// gather gets a container's siblings too, since they share its pod's quota.
func (a *analysis) gather(ctx context.Context) (err error) {
	if a.budget != "" {
		if a.common.Budget, err = advice.ParseBudget(a.budget); err != nil {
			return fmt.Errorf("--budget: %w", err)
		}
	}
	if err := a.prepare(ctx); err != nil {
		return err
	}
	filter := a.filter
	filter.Container = ""
	if parent := path.Dir(filter.Cgroup); len(parent) > 1 {
		filter.Cgroup = parent
	}
	a.archive, err = a.load(ctx, filter, history.Retention)
	if a.watching = errors.Is(err, api.ErrNoDaemon); a.watching {
		err = a.watchInstead(ctx, api.Query{Filter: filter, Threads: true}, a.archive)
	}
	if err != nil {
		return err
	}
	if len(a.daemons) > 1 {
		a.filter.Cgroup = "" // paths now begin with their node
	}
	if a.found = a.archive.Subjects(a.filter); len(a.found) == 0 {
		return a.nothingFound()
	}
	a.common.Now, a.common.Brief = a.archive.Latest(), len(a.found) > fewSubjects
	return nil
}

// explained is a container with its explanation.
type explained struct {
	subject *history.Subject
	*advice.Explanation
}

// worstFirst orders by the time lost.
func worstFirst(a, b explained) int {
	rank := func(e explained) int {
		return slices.Index([]bool{e.Verdict == advice.OOMKilled, e.Verdict.Troubled(), true}, true)
	}
	lost := func(e explained) time.Duration { return max(e.Long, e.MemoryLoss(), e.Contended) }
	return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(lost(b), lost(a)))
}

// explainAll keeps the order of names. Predictions take most of the time, so they are made
// for no more than the given number of containers, the worst off.
func (a *analysis) explainAll(ctx context.Context, predictions int) []explained {
	var (
		pods     = a.newPodReader(ctx)
		families = history.NewFamilies(a.archive.Subjects(stall.Filter{}))
		all      = make([]explained, len(a.found))
		inFull   []*explained
	)
	each := func(some []*explained, full bool) {
		var work errgroup.Group
		work.SetLimit(runtime.GOMAXPROCS(0))
		for _, e := range some {
			work.Go(func() error {
				c := advice.CaseOf(e.subject, families, stall.From(0), a.common)
				if c.VerdictOnly = !full; full {
					pods.complete(e.subject, &c)
				}
				e.Explanation = advice.Explain(c)
				return nil
			})
		}
		_ = work.Wait() // none fails
	}
	for i, subject := range a.found {
		all[i].subject, inFull = subject, append(inFull, &all[i])
	}
	if a.common.Brief {
		each(inFull, false)
		inFull = slices.DeleteFunc(inFull, func(e *explained) bool { return !e.Verdict.Troubled() })
		slices.SortStableFunc(inFull, func(a, b *explained) int { return worstFirst(*a, *b) })
	}
	each(inFull[:min(len(inFull), predictions)], true)
	return all
}
