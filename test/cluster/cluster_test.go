//go:build e2e

// Package cluster tests the chart, the daemon and the plugin on a real one-node cluster.
package cluster

import (
	"flag"
	"strings"
	"testing"

	"github.com/throttle-trace/throttle-trace/test/lab"
)

var (
	kernel      = flag.String("kernel", "6.12", "the node's Debian kernel series")
	containerds = flag.String("containerd", "sid", "Debian suites to take containerd from, with spaces between")
	long        = flag.String("long", "", "a pattern for the long steps to run with the first of them; all take 20 minutes")
)

func TestCluster(t *testing.T) {
	prometheus := lab.Unpacked(t, "trixie", "prometheus", "promtool") + "/usr/bin"
	for i, suite := range strings.Fields(*containerds) {
		t.Run("containerd-"+suite, func(t *testing.T) {
			lab.WithCluster(t, *kernel, suite, func(cluster *lab.Cluster) {
				s := &site{Cluster: cluster, prometheus: prometheus}
				if i == 0 {
					s.long = *long
				}
				s.install(t)
				// A step may use the pods of those before.
				for _, step := range []struct {
					name string
					run  func(*testing.T)
					long bool
				}{
					{"confinement", s.isConfined, false},
					{"names", s.namesPods, false},
					{"doctor", s.passesDoctor, false},
					{"causes", s.namesProbesAndKills, false},
					{"plugin", s.servesThePlugin, false},
					{"viewer", s.letsViewersOnlyView, false},
					{"last night", s.tellsOfAPodThatHasGone, false},
					{"upgrade", s.upgradesToApply, false},
					{"relief", s.relievesAThrottledPod, false},
					{"admission", s.isHeldByItsPolicy, false},
					{"restore", s.restoresAPod, false},
					{"explain", s.explainsWorkloads, true},
					{"kinds of pod", s.tellsPodsApart, true},
					{"memory", s.raisesMemory, true},
					{"contention", s.leavesABusyNodeAlone, true},
					{"alerts", s.alertsOnHarmAlone, true},
					{"dashboards", s.fillsEveryPanel, true},
					{"faults", s.raisesOnceThroughFaults, true},
					{"containerd restart", s.followsContainerdAcrossRestart, false},
					{"uninstall", s.leavesOnlyItsState, false},
					{"plain manifests", s.installsWithoutHelm, false},
				} {
					if !step.long || s.runs(step.name) {
						t.Run(step.name, step.run)
					}
				}
			})
		})
	}
}
