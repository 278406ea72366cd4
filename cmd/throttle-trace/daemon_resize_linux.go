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
	mode, policyName     string
	policy               resize.Policy
	kubeconfig, nodeName string
	stateDir             string
}

func (f *resizeFlags) addTo(flags *pflag.FlagSet) {
	f.policy.MaxMillicores = resize.DefaultMaxMillicores
	flags.StringVar(&f.mode, "resize", resizeOff, "off, recommend (Events only) or apply")
	flags.StringVar(&f.policyName, "resize-policy", "step", "step: raise by a quarter while the limit causes over 10% CPU pressure")
	flags.StringSliceVar(&f.policy.Namespaces, "resize-namespaces", nil, "namespaces whose pods may be resized, if labelled "+resize.OptInSelector)
	flags.DurationVar(&f.policy.Cooldown, "resize-cooldown", resize.DefaultCooldown, "least time between two raises of a container")
	quantityFlag{"max-cpu", &f.policy.MaxMillicores, kube.ParseCPU, "m"}.addTo(flags, "never raise a CPU limit above this")
	flags.StringVar(&f.kubeconfig, "kubeconfig", "", "credentials for resizing (default: the pod's service account)")
	flags.StringVar(&f.nodeName, "node-name", "", "this node's name in Kubernetes (default: $NODE_NAME)")
	flags.StringVar(&f.stateDir, "state-dir", "/var/lib/throttle-trace", "folder for the resize journal")
}

func (f *resizeFlags) check() error {
	switch {
	case !slices.Contains([]string{resizeOff, resizeRecommend, resizeApply}, f.mode):
		return fmt.Errorf("--resize %q: use off, recommend or apply", f.mode)
	case f.policyName != "step":
		return fmt.Errorf("--resize-policy %q: use step", f.policyName)
	case f.mode == resizeOff:
		return nil
	case len(f.policy.Namespaces) == 0:
		return errors.New("no pod could be resized: list their namespaces in --resize-namespaces")
	case f.nodeName == "":
		return errors.New("resizing needs this node's name: give --node-name, or set NODE_NAME")
	case f.policy.Cooldown <= 0:
		return errors.New("--resize-cooldown must be above zero, such as 10m")
	}
	for _, namespace := range f.policy.Namespaces {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return fmt.Errorf("--resize-namespaces: %q is not a namespace: list them by name, with commas between", namespace)
		}
	}
	return nil
}

// newActuator returns nil if resizing is off.
func (f *resizeFlags) newActuator(recent *history.History, log *slog.Logger) (*resize.Actuator, *kube.Client, error) {
	if f.nodeName == "" {
		f.nodeName = os.Getenv("NODE_NAME")
	}
	for i, namespace := range f.policy.Namespaces {
		f.policy.Namespaces[i] = strings.TrimSpace(namespace)
	}
	if err := f.check(); err != nil || f.mode == resizeOff {
		return nil, nil, err
	}
	client, err := kube.NewClient(f.kubeconfig, f.nodeName, resize.OptInSelector)
	if err != nil {
		return nil, nil, err
	}
	journal, err := resize.OpenJournal(f.stateDir, time.Now())
	if errors.Is(err, resize.ErrDamagedJournal) {
		log.Warn(err.Error())
	} else if err != nil {
		return nil, nil, err
	}
	return &resize.Actuator{Policy: f.policy, Cluster: client, History: recent, Journal: journal, Log: log, Recommend: f.mode == resizeRecommend}, client, nil
}
