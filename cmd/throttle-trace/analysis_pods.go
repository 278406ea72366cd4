package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/throttle-trace/throttle-trace/pkg/advice"
	"github.com/throttle-trace/throttle-trace/pkg/api"
	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/pkg/kube"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// podReader adds what the API knows to cases. Explaining goes on without it, and nil does nothing.
type podReader struct {
	ctx         context.Context
	api         *kube.User
	workingSets func() map[string]int64

	mu     sync.Mutex
	byUID  map[string]*kube.Surroundings
	gaveUp bool
}

func (a *analysis) newPodReader(ctx context.Context) *podReader {
	hasPods := slices.ContainsFunc(a.found, func(s *history.Subject) bool { return s.Pod != "" })
	if !hasPods || (a.from != "" && a.access == kube.Access{}) {
		return nil
	}
	user, err := a.connect()
	if err != nil {
		if !errors.Is(err, kube.ErrNoCluster) {
			warn(fmt.Errorf("going on without the pods' specs: %w", err))
		}
		return nil
	}
	return &podReader{ctx: ctx, api: user, byUID: map[string]*kube.Surroundings{}, workingSets: sync.OnceValue(func() map[string]int64 {
		// The order of eviction takes all pods of the node.
		node := a.archive
		if a.from == "" && !a.watching {
			quietly := a.source
			node, quietly.warn = history.NewArchive(), func(error) {}
			_ = quietly.loadFromDaemons(ctx, node, api.Query{Last: stall.SampledWithin}) // the order is then left out
		} else if a.filter != (stall.Filter{}) {
			return nil
		}
		sets := map[string]int64{}
		for _, entity := range node.Running(stall.Filter{}) {
			var summary advice.Summary
			node.Replay(entity.ID, node.Latest().Mono.Add(-stall.SampledWithin), &summary)
			if used, known := summary.WorkingSet(); known {
				sets[entity.PodUID] += used
			}
		}
		return sets
	})}
}

func (r *podReader) complete(subject *history.Subject, c *advice.Case) {
	if r == nil || subject.Pod == "" {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	pod, asked := r.byUID[subject.PodUID]
	if !asked && !r.gaveUp {
		var err error
		if pod, err = r.api.Surroundings(r.ctx, subject.Namespace, subject.Pod, subject.PodUID); err != nil {
			// A pod that has gone is nothing to warn of.
			if r.gaveUp = !apierrors.IsNotFound(err) && !errors.Is(err, kube.ErrReplaced); r.gaveUp {
				warn(fmt.Errorf("going on without the spec of %s/%s: %w", subject.Namespace, subject.Pod, err))
			}
		}
		r.byUID[subject.PodUID] = pod
	}
	if c.Pod = pod; pod != nil {
		c.WorkingSets = r.workingSets()
	}
}
