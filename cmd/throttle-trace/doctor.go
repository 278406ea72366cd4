package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/throttle-trace/throttle-trace/pkg/doctor"
	"github.com/throttle-trace/throttle-trace/pkg/view"
)

func newDoctorCommand(node *nodeFlags) *cobra.Command {
	var (
		format     view.Format
		kubeconfig string
	)
	command := &cobra.Command{
		Use:   "doctor",
		Short: "Check this node and its cluster, and say what is lost and how to mend it",
		Long:  "Check this node and its cluster. The exit status is 1 if nothing can be traced.",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			findings := doctor.Examine(command.Context(), doctor.Subject{
				CgroupRoot: node.cgroupRoot, NoFentry: node.noFentry, ContainerdSockets: node.containerdSockets(), Kubeconfig: kubeconfig,
			})
			if err := view.WriteFindings(os.Stdout, format, findings); err != nil || !doctor.AnyFailed(findings) {
				return err
			}
			return exitStatus(1)
		},
	}
	addFormatFlag(command.Flags(), &format)
	node.addContainerdFlag(command.Flags())
	command.Flags().StringVar(&kubeconfig, "kubeconfig", "", "the cluster to check (default: as kubectl, or the pod's own)")
	return command
}
