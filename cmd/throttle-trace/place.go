package main

import (
	"errors"
	"fmt"

	"github.com/spf13/pflag"

	"github.com/throttle-trace/throttle-trace/pkg/api"
	"github.com/throttle-trace/throttle-trace/pkg/kube"
	"github.com/throttle-trace/throttle-trace/pkg/remote"
)

const defaultStateDir = "/var/lib/throttle-trace"

// nodeFlags say where things are on this node.
type nodeFlags struct {
	cgroupRoot       string
	containerdSocket string
	historySocket    string
	stateDir         string
	noFentry         bool
}

func (f *nodeFlags) addContainerdFlag(flags *pflag.FlagSet) {
	flags.StringVar(&f.containerdSocket, "containerd-socket", "", "containerd's socket (default: look in the usual places)")
}

func (f *nodeFlags) addSocketFlag(flags *pflag.FlagSet) {
	flags.StringVar(&f.historySocket, "socket", api.DefaultSocket, "the daemon's history socket")
}

// place is where the commands look: at this node or, as kubectl's plugin, at a cluster.
type place struct {
	asPlugin bool
	nodeFlags
	access          kube.Access
	daemonNamespace string
	user            *kube.User
}

func (p *place) addClusterFlags(flags *pflag.FlagSet) {
	flags.StringVar(&p.access.Kubeconfig, "kubeconfig", "", "the kubeconfig file (default: as kubectl)")
	flags.StringVar(&p.access.Context, "context", "", "the kubeconfig's context")
	flags.StringVar(&p.daemonNamespace, "daemon-namespace", remote.DefaultNamespace, "where the daemons are installed")
}

// addKubeconfigFlag is for a command that has a use for the API on a node too.
func (p *place) addKubeconfigFlag(flags *pflag.FlagSet, usage string) {
	if !p.asPlugin {
		flags.StringVar(&p.access.Kubeconfig, "kubeconfig", "", usage)
	}
}

func (p *place) connect() (_ *kube.User, err error) {
	if p.user == nil {
		p.user, err = kube.NewUser(p.access)
	}
	if errors.Is(err, kube.ErrNoCluster) {
		err = fmt.Errorf("%w: give --kubeconfig, or set KUBECONFIG", err)
	}
	return p.user, err
}

// either picks the text for this node, or for the plugin.
func (p *place) either(onNode, inPlugin string) string {
	if p.asPlugin {
		return inPlugin
	}
	return onNode
}

// target is the argument of a viewing command.
func (p *place) target() string { return p.either("[POD]", "[POD | KIND/NAME]") }
