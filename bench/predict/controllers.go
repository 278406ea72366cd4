package main

import (
	"context"
	"log/slog"
	"os"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/kube"
	"github.com/throttle-trace/throttle-trace/pkg/resize"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// controller is called after each second, and returns the limit that it wants.
type controller func(*race) int64

// multiplier adds a fifth after any second with a throttled period, as node agents that write to cgroups do.
func multiplier() (controller, func()) {
	return func(r *race) int64 {
		if r.seconds[len(r.seconds)-1].throttled {
			return min(r.limit*6/5, resize.DefaultMaxMillicores)
		}
		return r.limit
	}, func() {}
}

// autoscaler acts as VPA's updater does in a pod's first 12 hours, on a pod whose limit equals its request.
func autoscaler() (controller, func()) {
	v := newVPA()
	return func(r *race) int64 {
		if len(r.seconds)%60 != 0 {
			return r.limit
		}
		var used time.Duration
		for _, second := range r.seconds[len(r.seconds)-int(vpaWindow.Seconds()):] {
			used += second.used
		}
		v.addMinute(used)
		if lower, target, upper := v.recommend(); r.limit < lower || r.limit > upper {
			return target
		}
		return r.limit
	}, func() {}
}

// onePod is an API that accepts every patch.
type onePod struct {
	kube.Pod
}

func (p *onePod) Pods() ([]kube.Pod, bool) { return []kube.Pod{p.Pod}, true }

func (*onePod) Rehearse(context.Context, *kube.Pod, kube.Change) error { return nil }

func (p *onePod) Resize(_ context.Context, _ *kube.Pod, change kube.Change) error {
	p.Generation++
	p.Containers[0].CPU = change.To
	return nil
}

func (*onePod) Autoscaler(context.Context, *kube.Pod, kube.Resource) (*kube.Autoscaler, error) {
	return nil, nil
}

func (*onePod) Notify(context.Context, *kube.Pod, kube.Notice) error { return nil }

var racer = stall.Identity{Name: stall.Name{Namespace: "bench", Pod: "pod", Container: "app"}, PodUID: "uid", ContainerID: "id"}

// actuator is the daemon's own, with its defaults.
func actuator(rule resize.Rule) func() (controller, func()) {
	return func() (controller, func()) {
		dir, err := os.MkdirTemp("", "journal")
		check(err)
		start := time.Unix(1e9, 0)
		journal, err := resize.OpenJournal(dir, start)
		check(err)
		api := &onePod{kube.Pod{
			Namespace: racer.Namespace, Name: racer.Pod, UID: racer.PodUID, Generation: 1, Labels: map[string]string{"throttle-trace/resize": "enabled"},
			Containers: []kube.Container{{Name: racer.Container, ID: racer.ContainerID, Ready: true, Started: start.Add(-time.Hour)}},
		}}
		a := &resize.Actuator{
			Policy: resize.Policy{
				Rule: rule, Namespaces: []string{racer.Namespace}, OwnerKinds: resize.DefaultOwnerKinds(),
				MaxMillicores: resize.DefaultMaxMillicores, PerMinute: resize.DefaultPerMinute,
			},
			Cluster: api, Journal: journal, Log: slog.New(slog.DiscardHandler), Resized: func(stall.ID, stall.Resize) {},
			Meter: func() (resize.Headroom, error) { return resize.Headroom{Known: true, Idle: 1}, nil },
		}
		cpu := &api.Containers[0].CPU
		return func(r *race) int64 {
			elapsed := time.Duration(len(r.seconds)) * time.Second
			if a.History == nil {
				a.History, cpu.Limit = r.history, r.limit
			}
			// The kubelet takes a second over what was patched at the last look.
			wanted := cpu.Limit
			if elapsed%resize.Interval == 0 {
				a.Judge(context.Background(), stall.Anchor{Mono: r.container.Now(), Wall: start.Add(elapsed)})
			}
			return wanted
		}, func() { check(journal.Close()); check(os.RemoveAll(dir)) }
	}
}
