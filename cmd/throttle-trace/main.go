// Command throttle-trace shows how long containers stand still from CPU throttling and memory stalls.
package main

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/throttle-trace/throttle-trace/pkg/cgroup"
)

// exitStatus is an error that has been reported already.
type exitStatus int

func (s exitStatus) Error() string { return "exit status " + strconv.Itoa(int(s)) }

func main() {
	err := newRootCommand().Execute()
	if status, ok := errors.AsType[exitStatus](err); ok {
		os.Exit(int(status))
	}
	if err != nil {
		complain(err)
		os.Exit(1)
	}
}

func complain(err error) { fmt.Fprintln(os.Stderr, "throttle-trace:", err) }

func newRootCommand() *cobra.Command {
	node := &nodeFlags{}
	root := newStreamCommand(node)
	root.Version = version()
	root.SilenceErrors, root.SilenceUsage = true, true
	root.PersistentFlags().StringVar(&node.cgroupRoot, "cgroup-root", cgroup.DefaultRoot, "where the node's cgroups are mounted")
	root.PersistentFlags().BoolVar(&node.noFentry, "no-fentry", false, "attach only to tracepoints; memory stall then comes from PSI")
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		if bad, ok := errors.AsType[*badValue](err); ok {
			return bad
		}
		return fmt.Errorf("%w (see `%s --help`)", err, command.CommandPath())
	})
	root.AddCommand(newExplainCommand(node), newRecordCommand(node), newRunCommand(node), newDemoCommand(node), newDemoJobCommand(), newDaemonCommand(node), newDoctorCommand(node))
	return root
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
