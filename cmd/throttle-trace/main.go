// Command throttle-trace shows how long containers stand still from CPU throttling and memory stalls.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
)

// release is set by `make dist`.
var release string

// exitStatus is an error that has been reported already.
type exitStatus int

func (s exitStatus) Error() string { return "exit status " + strconv.Itoa(int(s)) }

func main() {
	// Elsewhere than on Linux there is no node to look at.
	asPlugin := strings.HasPrefix(filepath.Base(os.Args[0]), "kubectl-") || runtime.GOOS != "linux"
	err := newRootCommand(asPlugin).Execute()
	if status, ok := errors.AsType[exitStatus](err); ok {
		os.Exit(int(status))
	}
	if err != nil {
		complain(err)
		os.Exit(1)
	}
}

func complain(err error) { fmt.Fprintln(os.Stderr, "throttle-trace:", err) }

func warn(err error) { complain(fmt.Errorf("warning: %w", err)) }

func newRootCommand(asPlugin bool) *cobra.Command {
	at := &place{asPlugin: asPlugin}
	root := newStreamCommand(at)
	root.Version = version()
	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		if bad, ok := errors.AsType[*badValue](err); ok {
			return bad
		}
		return fmt.Errorf("%w (see `%s --help`)", err, command.CommandPath())
	})
	root.AddCommand(newTopCommand(at), newExplainCommand(at), newRecordCommand(at), newReportCommand(at), newRestoreCommand(at), newDoctorCommand(at))
	if asPlugin {
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl throttle-trace"}
		at.addClusterFlags(root.PersistentFlags())
	} else {
		addNodeCommands(root, &at.nodeFlags)
	}
	return root
}

func version() string {
	if info, ok := debug.ReadBuildInfo(); release == "" && ok && info.Main.Version != "" {
		return info.Main.Version
	} else if release == "" {
		return "(devel)"
	}
	return release
}

// untilInterrupted ends at the first signal, and lets a second one kill the process.
func untilInterrupted(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(parent, syscall.SIGINT, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
