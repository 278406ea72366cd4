package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/throttle-trace/throttle-trace/pkg/advice"
	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/pkg/kube"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// podReader adds what the API knows to cases. Explaining goes on without it, and nil does nothing.
type podReader struct {
	ctx         context.Context
	api         *kube.Reader
	workingSets func() map[string]int64

	mu     sync.Mutex
	byUID  map[string]*kube.Surroundings
	gaveUp bool
}

func (x *explainCommand) newPodReader(ctx context.Context, archive *history.History) *podReader {
	hasPods := slices.ContainsFunc(archive.Entities(x.filter), func(e history.Entity) bool { return e.Pod != "" })
	if !hasPods || (x.from != "" && x.kubeconfig == "") {
		return nil
	}
	reader, err := kube.NewReader(x.kubeconfig)
	if err != nil {
		if !errors.Is(err, kube.ErrNoCluster) {
			complain(fmt.Errorf("warning: going on without the pods' specs: %w", err))
		}
		return nil
	}
	return &podReader{ctx: ctx, api: reader, byUID: map[string]*kube.Surroundings{}, workingSets: sync.OnceValue(func() map[string]int64 {
		// The order of eviction takes all pods of the node, each sampled in this time.
		const sampled = 15 * time.Second
		node := archive
		if x.fromDaemon {
			node = history.NewArchive()
			_ = x.loadFromDaemon(ctx, node, stall.Filter{}, sampled) // the order is then left out
		} else if x.filter != (stall.Filter{}) {
			return nil
		}
		sets := map[string]int64{}
		for _, entity := range node.Running(stall.Filter{}) {
			var summary advice.Summary
			_ = node.Replay(entity.ID, node.Latest().Mono.Add(-sampled), &summary)
			if used, known := summary.WorkingSet(); known {
				sets[entity.PodUID] += used
			}
		}
		return sets
	})}
}

func (r *podReader) covers(subject *history.Subject) bool { return r != nil && subject.Pod != "" }

func (r *podReader) complete(subject *history.Subject, c *advice.Case) {
	if !r.covers(subject) {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	pod, asked := r.byUID[subject.PodUID]
	if !asked && !r.gaveUp {
		var err error
		if pod, err = r.api.Surroundings(r.ctx, subject.Namespace, subject.Pod, subject.PodUID); err != nil {
			complain(fmt.Errorf("warning: going on without the spec of %s/%s: %w", subject.Namespace, subject.Pod, err))
			r.gaveUp = !apierrors.IsNotFound(err) && !errors.Is(err, kube.ErrReplaced)
		}
		r.byUID[subject.PodUID] = pod
	}
	if c.Pod = pod; pod != nil {
		c.WorkingSets = r.workingSets()
	}
}
