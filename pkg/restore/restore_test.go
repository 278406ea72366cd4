package restore

import (
	"context"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/kube"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
	"github.com/throttle-trace/throttle-trace/test/sim"
)

const mebibyte = 1 << 20

// node scripts a raised pod, its daemon and its kubelet.
type node struct {
	spec, kernel kube.Resources
	used         int64
	// holds is a resource that the kubelet does not apply, and reports is what it then says.
	holds   kube.Resource
	reports kube.ResizeState
	refusal error
	patches []string
}

func (n *node) Originals(context.Context, string) ([]Original, error) {
	return []Original{
		{Target: kube.Target{Container: "app", Resource: kube.Memory}, Amount: kube.Amount{Limit: 64 * mebibyte}},
		{Target: kube.Target{Container: "app", Resource: kube.CPU}, Amount: kube.Amount{Limit: 130}},
	}, nil
}

func (n *node) Recent(_ context.Context, into stall.Sink, _ stall.Filter, _ time.Duration) error {
	sample := &stall.Sample{}
	sample.Set(stall.MemoryUsage, n.used)
	into.Emit(1, &stall.Start{Identity: stall.Identity{Name: stall.Name{Pod: "api", Container: "app"}}})
	into.Emit(1, &stall.Limits{Own: stall.Limit{CPU: sim.Bandwidth(n.kernel.CPU.Limit), MemoryMax: n.kernel.Memory.Limit}})
	into.Emit(1, sample)
	return nil
}

func (n *node) Pod(context.Context, string, string) (*kube.Pod, error) {
	pod := &kube.Pod{Name: "api", Containers: []kube.Container{{Name: "app", Resources: n.spec}}}
	if n.spec != n.kernel {
		pod.Resize = n.reports
	}
	return pod, nil
}

func (n *node) Rehearse(context.Context, *kube.Pod, kube.Change) error { return n.refusal }

func (n *node) Resize(_ context.Context, _ *kube.Pod, change kube.Change) error {
	if *n.spec.Of(change.Resource) = change.To; change.Resource != n.holds {
		*n.kernel.Of(change.Resource) = change.To
	}
	n.patches = append(n.patches, change.Resource.Format(change.To.Limit))
	return nil
}

func TestOnlyWhatReachesTheKernelIsRestored(t *testing.T) {
	for name, want := range map[string]struct {
		node
		patches []string
		// problem is that of memory.
		problem string
	}{
		"both":                  {node{}, []string{"130m", "64Mi"}, ""},
		"use above the target":  {node{used: 70 * mebibyte}, []string{"130m"}, "it holds 70Mi"},
		"the kubelet fails":     {node{holds: kube.Memory, reports: kube.Error}, []string{"130m", "64Mi", "80Mi"}, "withdrawn"},
		"the kubelet is silent": {node{holds: kube.Memory}, []string{"130m", "64Mi"}, "did not show it"},
		"no resize here":        {node{refusal: kube.ErrRefused}, nil, "refused"},
	} {
		synctest.Test(t, func(t *testing.T) {
			n := &want.node
			n.spec = kube.Resources{CPU: kube.Amount{Limit: 340}, Memory: kube.Amount{Limit: 80 * mebibyte}}
			n.kernel = n.spec
			pod, _ := n.Pod(t.Context(), "", "")
			results, err := Restorer{n, n, DefaultPatience}.Pod(t.Context(), pod, "")
			if err != nil || !slices.Equal(n.patches, want.patches) || results[0].Restored != (n.refusal == nil) ||
				results[1].Restored != (want.problem == "") || !strings.Contains(results[1].Problem, want.problem) {
				t.Errorf("%s: %v after %v: %+v", name, err, n.patches, results)
			}
		})
	}
}
