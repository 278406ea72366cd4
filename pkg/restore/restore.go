// Package restore puts back the limits that a pod had before the daemon raised them.
package restore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/advice"
	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/pkg/kube"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

const (
	// DefaultPatience lets the kubelet act, and the daemon read a quiet container's limits.
	DefaultPatience = 40 * time.Second
	polls           = 80
)

// Original is what a target had before its first raise.
type Original struct {
	kube.Target
	Amount kube.Amount `json:"original"`
	// Forgotten says that there were raises before that, whose journal is lost.
	Forgotten bool `json:"forgotten,omitempty"`
}

// Daemon is that of the pod's node.
type Daemon interface {
	Originals(ctx context.Context, podUID string) ([]Original, error)
	Recent(ctx context.Context, into stall.Sink, filter stall.Filter, last time.Duration) error
}

// Cluster is the API with the caller's own credentials, as *kube.User gives it.
type Cluster interface {
	Pod(ctx context.Context, namespace, name string) (*kube.Pod, error)
	Rehearse(ctx context.Context, pod *kube.Pod, change kube.Change) error
	Resize(ctx context.Context, pod *kube.Pod, change kube.Change) error
}

// Result is what became of one target. Values are millicores or bytes.
type Result struct {
	Namespace string `json:"namespace"`
	Pod       string `json:"pod"`
	kube.Change
	// Restored says that the cgroups show the original.
	Restored  bool   `json:"restored"`
	Forgotten bool   `json:"forgotten,omitempty"`
	Problem   string `json:"problem,omitempty"`
}

// Restorer undoes raises. Set its fields.
type Restorer struct {
	Daemon  Daemon
	Cluster Cluster
	// Patience is how long each change may take to reach the kernel.
	Patience time.Duration
}

// Pod restores all of a pod, or one of its containers. The daemon keeps the originals whatever happens.
func (r Restorer) Pod(ctx context.Context, pod *kube.Pod, container string) ([]Result, error) {
	originals, err := r.Daemon.Originals(ctx, pod.UID)
	if err != nil {
		return nil, err
	}
	originals = slices.DeleteFunc(originals, func(o Original) bool { return container != "" && o.Container != container })
	// CPU goes first, since memory that is stuck holds up every other change. And containers
	// must fit within the pod's own limit before that falls.
	rank := func(o Original) int {
		return slices.Index([]bool{o.Container != "" && o.Resource == kube.CPU, o.Resource == kube.CPU, o.Container != "", true}, true)
	}
	slices.SortStableFunc(originals, func(a, b Original) int { return rank(a) - rank(b) })
	results := make([]Result, len(originals))
	for i, original := range originals {
		change := kube.Change{Target: original.Target, From: pod.Amount(original.Target), To: original.Amount}
		if !pod.Guaranteed() {
			change.To.Request = change.From.Request // the daemon never moved it
		}
		err := r.apply(ctx, pod, change)
		if results[i] = (Result{pod.Namespace, pod.Name, change, err == nil, original.Forgotten, ""}); err != nil {
			results[i].Problem = stall.Printable(err.Error())
		}
	}
	return results, nil
}

// look reads the pod again, and what the daemon has seen of the running containers that a target covers.
func (r Restorer) look(ctx context.Context, old *kube.Pod, target kube.Target) (*kube.Pod, []*advice.Explanation, error) {
	pod, err := r.Cluster.Pod(ctx, old.Namespace, old.Name)
	if err != nil {
		return nil, nil, err
	} else if pod.UID != old.UID {
		return nil, nil, kube.ErrReplaced
	}
	recent, filter := history.NewArchive(), stall.Filter{Namespace: pod.Namespace, Pod: pod.Name, Container: target.Container}
	if err := r.Daemon.Recent(ctx, recent, filter, stall.SampledWithin); err != nil {
		return nil, nil, err
	}
	var seen []*advice.Explanation
	for _, subject := range recent.Subjects(filter) {
		if !subject.Ended {
			seen = append(seen, advice.Assess(advice.Case{Events: subject.LastRun().Replay}, 0))
		}
	}
	return pod, seen, nil
}

func (r Restorer) apply(ctx context.Context, pod *kube.Pod, change kube.Change) error {
	pod, seen, err := r.look(ctx, pod, change.Target)
	switch {
	case err != nil:
		return err
	case pod.Amount(change.Target) != change.From:
		return kube.ErrConflict
	case len(seen) == 0:
		return errors.New("it is not running, and a resize now could leave the pod's cgroup at the wrong size")
	case change.From == change.To:
		return r.await(ctx, pod, change)
	}
	// The kubelet counts page cache too. It would hold the change, and every later one, until use fell.
	var used int64
	for _, container := range seen {
		used += container.Values[stall.MemoryUsage]
	}
	if change.Resource == kube.Memory && used >= change.To.Limit {
		return fmt.Errorf("it holds %dMi with its page cache, and the kubelet lowers no limit below that: try again when it holds less, or recreate the pod", used>>20)
	}
	if err := r.Cluster.Rehearse(ctx, pod, change); err != nil {
		return err
	} else if err := r.Cluster.Resize(ctx, pod, change); err != nil {
		return err
	}
	if err = r.await(ctx, pod, change); err == nil {
		return nil
	}
	// Even after Ctrl-C: a change that is left pending lands at any later time.
	return errors.Join(err, r.withdraw(context.WithoutCancel(ctx), pod, change))
}

func (r Restorer) await(ctx context.Context, pod *kube.Pod, change kube.Change) error {
	for range polls {
		now, seen, err := r.look(ctx, pod, change.Target)
		if err != nil {
			return err
		}
		pod = now
		behind := func(e *advice.Explanation) bool { return !pod.InKernel(e.Container, change.Resource, e.Limits) }
		if pod.Amount(change.Target) == change.To && len(seen) > 0 && !slices.ContainsFunc(seen, behind) {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(r.Patience / polls):
		}
	}
	return fmt.Errorf("the cgroups did not show it within %v. %s", r.Patience, pod.ResizeMessage)
}

func (r Restorer) withdraw(ctx context.Context, pod *kube.Pod, change kube.Change) error {
	pod, _, err := r.look(ctx, pod, change.Target)
	if err != nil || pod.Amount(change.Target) != change.To || pod.Resize == kube.Settled {
		return err
	} else if err := r.Cluster.Resize(ctx, pod, change.Reversed()); err != nil {
		return err
	}
	return errors.New("the change was withdrawn")
}
