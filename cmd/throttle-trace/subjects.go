package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/throttle-trace/throttle-trace/pkg/api"
	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/pkg/kube"
	"github.com/throttle-trace/throttle-trace/pkg/remote"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// subjects is whom a command is about.
type subjects struct {
	*place
	filter stall.Filter
	query  remote.Query

	// daemons are those to ask, and pods those that the API has, once find has run.
	daemons []api.Client
	pods    []kube.Pod
}

func (s *subjects) addTo(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVarP(&s.filter.Namespace, "namespace", "n", "", s.either("only pods of this namespace", "the namespace (default: the context's)"))
	flags.StringVarP(&s.filter.Container, "container", "c", "", "only containers of this name")
	if s.asPlugin {
		flags.StringVarP(&s.query.Selector, "selector", "l", "", "only pods with these labels")
		flags.BoolVarP(&s.query.AllNamespaces, "all-namespaces", "A", false, "look in every namespace")
		flags.StringVar(&s.query.Node, "node", "", "only this node; without -n, all of its namespaces")
	} else {
		s.addSocketFlag(flags)
	}
	command.Args, command.ValidArgsFunction = s.takeArgs, s.complete
}

func (s *subjects) takeArgs(command *cobra.Command, args []string) error {
	if s.asPlugin && len(args) == 2 && !strings.Contains(args[0], "/") {
		args = []string{args[0] + "/" + args[1]} // as in `kubectl get deployment api`
	}
	if len(args) > 1 {
		return fmt.Errorf("cannot make sense of %q: give one pod at most (see `%s --help`)", args, command.CommandPath())
	} else if len(args) == 1 {
		s.query.Target, s.filter.Pod = args[0], strings.TrimPrefix(args[0], "pod/")
	}
	if !s.asPlugin && strings.Contains(s.filter.Pod, "/") {
		return fmt.Errorf("%q is not a pod's name: give a namespace with -n and a cgroup with --cgroup, or use `kubectl throttle-trace` for a workload", s.filter.Pod)
	}
	return nil
}

// find picks the daemons. past says that pods which have gone count too.
func (s *subjects) find(ctx context.Context, past bool) error {
	if !s.asPlugin {
		s.daemons = []api.Client{api.Local(s.historySocket)}
		return nil
	}
	user, err := s.connect()
	if err != nil {
		return err
	}
	s.query.Namespace, s.query.Past = s.filter.Namespace, past
	scope, err := remote.Resolve(ctx, user, s.query)
	if err != nil {
		return err
	}
	s.filter.Namespace, s.filter.Pod, s.filter.Pods, s.pods = scope.Namespace, "", scope.Names, scope.Pods
	s.daemons, err = remote.Daemons(ctx, user, s.daemonNamespace, scope.Nodes)
	return err
}

func (s *subjects) describe() string {
	what, target := "all containers", s.query.Target
	if s.filter.Container != "" {
		what = "container " + s.filter.Container
	}
	if target != "" && !strings.Contains(target, "/") {
		target = "pod " + target
	}
	for _, part := range [][2]string{
		{" of ", target}, {" of pods with ", s.query.Selector}, {" in namespace ", s.filter.Namespace}, {" under ", s.filter.Cgroup}, {" on node ", s.query.Node},
	} {
		if part[1] != "" {
			what += part[0] + stall.Printable(part[1])
		}
	}
	return what
}

// complete offers the names of pods to the shell, or none if it cannot have them.
func (s *subjects) complete(command *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
	ctx := command.Context()
	switch {
	case len(args) > 0:
	case !s.asPlugin:
		now := history.NewArchive()
		_ = api.Local(s.historySocket).Recent(ctx, now, s.filter, 0)
		for _, entity := range now.Running(s.filter) {
			if entity.Kind == stall.Pod {
				names = append(names, entity.Pod)
			}
		}
	default:
		if user, err := s.connect(); err == nil {
			pods, _ := user.Pods(ctx, cmp.Or(s.filter.Namespace, user.Namespace), "")
			for _, pod := range pods {
				names = append(names, pod.Name)
			}
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
