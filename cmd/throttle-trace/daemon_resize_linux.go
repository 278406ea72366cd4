package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/pkg/kube"
	"github.com/throttle-trace/throttle-trace/pkg/resize"
)

const resizeOff, resizeRecommend, resizeApply = "off", "recommend", "apply"

// resizeFlags are the daemon's flags for resizing.
type resizeFlags struct {
	mode                 string
	policy               resize.Policy
	kubeconfig, nodeName string
}

func (f *resizeFlags) addTo(flags *pflag.FlagSet) {
	f.policy.MaxMillicores = resize.DefaultMaxMillicores
	flags.StringVar(&f.mode, "resize", resizeOff, "off, recommend (Events only) or apply")
	flags.StringVar((*string)(&f.policy.Rule), "resize-policy", string(resize.Predict), "predict (one step, to the limit that meets the budget) or step (a quarter more, at over 10% CPU pressure)")
	flags.StringSliceVar(&f.policy.Namespaces, "resize-namespaces", nil, "namespaces whose pods may be resized, if labelled "+resize.OptInSelector)
	flags.StringSliceVar(&f.policy.OwnerKinds, "resize-owner-kinds", resize.DefaultOwnerKinds(), "kinds of owner whose pods may be resized; Pod stands for none")
	flags.DurationVar(&f.policy.Cooldown, "resize-cooldown", 0, "least time between two raises of a limit (default: the rule's own, 30s to 10m)")
	flags.IntVar(&f.policy.PerMinute, "resizes-per-minute", resize.DefaultPerMinute, "most raises on this node in a minute")
	quantityFlag{"max-cpu", &f.policy.MaxMillicores, kube.ParseCPU, kube.CPU}.addTo(flags, "never raise a CPU limit above this")
	quantityFlag{"max-memory", &f.policy.MaxBytes, parseOptionalMemory, kube.Memory}.addTo(flags, "never raise a memory limit above this (default: never raise one)")
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "credentials for resizing (default: the pod's service account)")
	flags.StringVar(&f.nodeName, "node-name", "", "this node's name in Kubernetes (default: $NODE_NAME)")
}

// parseOptionalMemory takes 0, and the empty value that a manifest passes, for none.
func parseOptionalMemory(text string) (int64, error) {
	if text == "" || text == "0" {
		return 0, nil
	}
	return kube.ParseMemory(text)
}

func (f *resizeFlags) check() error {
	switch {
	case !slices.Contains([]string{resizeOff, resizeRecommend, resizeApply}, f.mode):
		return fmt.Errorf("--resize %q: use off, recommend or apply", f.mode)
	case f.policy.Rule != resize.Predict && f.policy.Rule != resize.Step:
		return fmt.Errorf("--resize-policy %q: use predict or step", f.policy.Rule)
	case f.mode == resizeOff:
		return nil
	case len(f.policy.Namespaces) == 0:
		return errors.New("no pod could be resized: list their namespaces in --resize-namespaces")
	case f.nodeName == "":
		return errors.New("resizing needs this node's name: give --node-name, or set NODE_NAME")
	case f.policy.Cooldown < 0:
		return errors.New("--resize-cooldown is negative: give one such as 10m")
	case f.policy.PerMinute < 1:
		return errors.New("--resizes-per-minute must be 1 or more; to make none, use --resize recommend")
	}
	for _, namespace := range f.policy.Namespaces {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return fmt.Errorf("--resize-namespaces: %q is not a namespace: list them by name, with commas between", namespace)
		}
	}
	return nil
}

// newActuator returns nil if resizing is off.
func (f *resizeFlags) newActuator(stateDir string, recent *history.History, log *slog.Logger) (*resize.Actuator, *kube.Client, error) {
	if f.nodeName == "" {
		f.nodeName = os.Getenv("NODE_NAME")
	}
	for _, list := range [][]string{f.policy.Namespaces, f.policy.OwnerKinds} {
		for i := range list {
			list[i] = strings.TrimSpace(list[i])
		}
	}
	if err := f.check(); err != nil || f.mode == resizeOff {
		return nil, nil, err
	}
	client, err := kube.NewClient(f.kubeconfig, f.nodeName, resize.OptInSelector)
	if err != nil {
		return nil, nil, err
	}
	journal, err := resize.OpenJournal(stateDir, time.Now())
	if errors.Is(err, resize.ErrDamagedJournal) {
		log.Warn(err.Error())
	} else if err != nil {
		return nil, nil, err
	}
	return &resize.Actuator{
		Policy: f.policy, Cluster: client, History: recent, Journal: journal, Meter: resize.Meter("/proc"), Log: log, Recommend: f.mode == resizeRecommend,
	}, client, nil
}
