//go:build e2e

// Package cluster tests the DaemonSet on a real one-node cluster.
package cluster

import (
	"flag"
	"strings"
	"testing"

	"github.com/throttle-trace/throttle-trace/test/lab"
)

var (
	kernel      = flag.String("kernel", "6.12", "the node's Debian kernel series")
	explain     = flag.Bool("explain", true, "also explain workloads, which takes two minutes")
	containerds = flag.String("containerd", "sid", "Debian suites to take containerd from, with spaces between")
)

func TestCluster(t *testing.T) {
	prometheus := lab.Unpacked(t, "trixie", "prometheus", "promtool") + "/usr/bin"
	for suite := range strings.FieldsSeq(*containerds) {
		t.Run("containerd-"+suite, func(t *testing.T) {
			lab.WithCluster(t, *kernel, suite, func(cluster *lab.Cluster) {
				s := &site{Cluster: cluster, prometheus: prometheus}
				s.install(t)
				// Each step builds on the ones before.
				for _, step := range []struct {
					name string
					run  func(*testing.T)
				}{
					{"no rights", s.hasNoRights},
					{"names", s.namesPods},
					{"doctor", s.passesDoctor},
					{"causes", s.namesProbesAndKills},
					{"explain", s.explainsWorkloads},
					{"resize", s.resizesOptedInPod},
					{"own node", s.isConfinedToItsNode},
					{"cooldown", s.keepsCooldownAcrossRestart},
					{"containerd restart", s.followsContainerdAcrossRestart},
				} {
					if (*explain || step.name != "explain") && !t.Run(step.name, step.run) {
						return
					}
				}
			})
		})
	}
}
