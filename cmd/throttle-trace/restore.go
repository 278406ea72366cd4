package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/throttle-trace/throttle-trace/pkg/api"
	"github.com/throttle-trace/throttle-trace/pkg/kube"
	"github.com/throttle-trace/throttle-trace/pkg/restore"
	"github.com/throttle-trace/throttle-trace/pkg/view"
)

type restoreCommand struct {
	subjects
	format view.Format
}

func newRestoreCommand(at *place) *cobra.Command {
	r := &restoreCommand{subjects: subjects{place: at}}
	command := &cobra.Command{
		Use:   "restore " + at.either("POD", "POD | KIND/NAME"),
		Short: "Put back the limits that a pod had before the daemon raised them",
		Long: `Put back the limits that a pod had before the daemon raised them.

It patches with your own credentials, and waits until the cgroups show the change. The
daemon then leaves those limits alone until the pod is opted in again.`,
		Example: at.either("  sudo throttle-trace restore -n shop api-6d5f --kubeconfig ~/.kube/config",
			"  kubectl throttle-trace restore deployment/api\n  kubectl throttle-trace restore --node worker-3"),
		RunE: func(command *cobra.Command, _ []string) error { return r.run(command.Context()) },
	}
	r.addTo(command)
	at.addKubeconfigFlag(command.Flags(), "your credentials (default: as kubectl)")
	addFormatFlag(command, &r.format)
	return command
}

func (r *restoreCommand) run(ctx context.Context) error {
	ctx, stop := untilInterrupted(ctx)
	defer stop()
	if r.query.Target+r.query.Selector+r.query.Node == "" {
		return errors.New(r.either("name the pod to restore", "name what to restore: a pod, KIND/NAME, --selector or --node"))
	} else if err := r.findPods(ctx); err != nil {
		return err
	}
	var (
		results []restore.Result
		failed  error
	)
	for _, pod := range r.pods {
		i := slices.IndexFunc(r.daemons, func(d api.Client) bool { return d.Node == pod.NodeName || !r.asPlugin })
		if i < 0 {
			continue
		}
		ofPod, err := restore.Restorer{Daemon: r.daemons[i], Cluster: r.user, Patience: restore.DefaultPatience}.Pod(ctx, &pod, r.filter.Container)
		if results = append(results, ofPod...); err != nil {
			complain(fmt.Errorf("%s/%s: %w", pod.Namespace, pod.Name, err))
		}
		if err != nil || slices.ContainsFunc(ofPod, func(r restore.Result) bool { return !r.Restored }) {
			failed = exitStatus(1)
		}
	}
	if failed != nil && len(results) == 0 {
		return failed
	}
	return cmp.Or(view.WriteRestored(os.Stdout, r.format, results), failed)
}

func (r *restoreCommand) findPods(ctx context.Context) error {
	user, err := r.connect()
	if err != nil {
		return fmt.Errorf("restore patches with your own credentials: %w", err)
	} else if err := r.find(ctx, false); err != nil {
		return err
	}
	if !r.asPlugin {
		pod, err := user.Pod(ctx, cmp.Or(r.filter.Namespace, user.Namespace), r.filter.Pod)
		if err != nil {
			return err
		}
		r.pods = []kube.Pod{*pod}
	} else if r.filter.Pods == nil {
		r.pods, err = user.Pods(ctx, r.filter.Namespace, "")
	}
	return err
}
