package main

import (
	"context"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/throttle-trace/throttle-trace/pkg/api"
	"github.com/throttle-trace/throttle-trace/pkg/doctor"
	"github.com/throttle-trace/throttle-trace/pkg/view"
)

type doctorCommand struct {
	source
	format view.Format
}

func newDoctorCommand(at *place) *cobra.Command {
	d := &doctorCommand{source: newSource(at)}
	what := at.either("this node and its cluster", "the nodes")
	command := &cobra.Command{
		Use:     "doctor" + at.either("", " "+at.target()),
		Short:   "Check " + what + ", and say what is lost and how to mend it",
		Long:    "Check " + what + ". The exit status is 1 if one cannot be traced.",
		Example: at.either("  sudo throttle-trace doctor", "  kubectl throttle-trace doctor\n  kubectl throttle-trace doctor node/worker-3"),
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return d.run(command.Context()) },
	}
	if at.asPlugin {
		d.subjects.addTo(command)
	} else {
		at.addContainerdFlag(command.Flags())
	}
	addFormatFlag(command, &d.format)
	at.addKubeconfigFlag(command.Flags(), "the cluster to check (default: as kubectl, or the pod's own)")
	return command
}

func (d *doctorCommand) run(ctx context.Context) error {
	nodes, findings := []api.Client{{}}, [][]doctor.Finding{nil}
	if d.asPlugin {
		d.query.AllNamespaces = d.query.AllNamespaces || d.query.Target+d.query.Selector+d.filter.Namespace == ""
		if err := d.find(ctx, false); err != nil {
			return err
		}
		nodes, findings = d.daemons, make([][]doctor.Finding, len(d.daemons))
		_ = d.askAll(func(i int, daemon api.Client) (err error) {
			if findings[i], err = daemon.Examine(ctx); err != nil {
				findings[i] = []doctor.Finding{{Check: "daemon", Status: doctor.Failed, Found: err.Error(), Lost: "everything", Remedy: "look at that node's daemon pod, and its log"}}
			}
			return nil
		})
	} else {
		findings[0] = d.examineHere(ctx, d.access.Kubeconfig)
	}
	var all []view.NodeFinding
	for i, ofNode := range findings {
		for _, finding := range ofNode {
			all = append(all, view.NodeFinding{Node: nodes[i].Node, Finding: finding})
		}
	}
	if err := view.WriteFindings(os.Stdout, d.format, all); err != nil || !slices.ContainsFunc(findings, doctor.AnyFailed) {
		return err
	}
	return exitStatus(1)
}
