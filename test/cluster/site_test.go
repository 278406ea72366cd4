//go:build e2e

package cluster

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/view"
	"github.com/throttle-trace/throttle-trace/test/lab"
)

const (
	inNamespace = "--namespace=throttle-trace"
	daemonSet   = "daemonset/throttle-trace"
	stateDir    = "/mnt/state"
)

// site is a cluster with throttle-trace and Prometheus.
type site struct {
	*lab.Cluster
	prometheus, plugins string
	// long matches the long steps that are to run.
	long  string
	began time.Time
	// programs are those of BPF on the node before the install.
	programs string
	// daemon is the name of the daemon's pod, and address its own.
	daemon, address string
}

func (s *site) runs(step string) bool {
	return s.long != "" && regexp.MustCompile(s.long).MatchString(step)
}

func (s *site) install(t *testing.T) {
	s.began, s.plugins = time.Now(), lab.PublicDir(t)
	lab.Build(t, s.plugins, "./cmd/throttle-trace", "./test/programs")
	lab.Check(t, os.Symlink("throttle-trace", s.plugins+"/kubectl-throttle_trace"))
	s.Import(t, s.Pack(t, "./cmd/throttle-trace", "localhost/throttle-trace:dev"))
	s.programs = s.Node.Run(t, s.plugins+"/programs")
	s.Apply(t, lab.Read(t, "testdata/operator.yaml"))
	s.Await(t, "the operator's kinds", "get", "podmonitors,prometheusrules")
	s.Helm(t, "install", "throttle-trace", lab.Root(t)+"/deploy/chart", inNamespace, "--create-namespace",
		"--set=stateDir="+stateDir+",podMonitor.enabled=true,prometheusRule.enabled=true,dashboards.enabled=true")
	s.Apply(t, bursty("api", optedIn, paused).manifest()+bursty("twin", paused).manifest())
	s.awaitDaemon(t)
	s.startPrometheus(t)
}

// awaitDaemon waits for a daemon other than the last one to be ready.
func (s *site) awaitDaemon(t *testing.T) {
	var fields []string
	s.Until(t, "the daemon", lab.StartTimeout, func() bool {
		fields = strings.Fields(s.Kubectl(t, inNamespace, "get", "pods",
			"--output=jsonpath={range .items[*]}{.metadata.name} {.status.podIP} {.status.containerStatuses[0].ready} {end}"))
		return len(fields) == 3 && fields[0] != s.daemon && fields[2] == "true"
	})
	s.daemon, s.address = fields[0], fields[1]
	lab.Write(t, s.Dir+"/targets.json", fmt.Sprintf(`[{"targets": ["%s:9753"], "labels": {
		"__meta_kubernetes_pod_node_name": %q, "namespace": "throttle-trace", "pod": %q, "container": "daemon"}}]`, s.address, lab.NodeName, s.daemon))
}

func (s *site) scrape() string { return lab.Get("http://" + s.address + ":9753/metrics") }

// daemonPID is a shell expression on the node.
const daemonPID = "$(pgrep -f '^/usr/bin/throttle-trace daemon .*--resize')"

// killDaemon returns when the kubelet has started another, in the same pod.
func (s *site) killDaemon(t *testing.T, andThen string) {
	serves := func() bool { return strings.Contains(s.scrape(), "throttle_trace_runtime_connected 1") }
	s.Until(t, "a daemon", lab.StartTimeout, serves)
	s.Node.Run(t, "kill -9 "+daemonPID+"; "+andThen)
	s.Until(t, "the next daemon", lab.StartTimeout, serves)
}

// inPod runs the command in the daemon's pod.
func (s *site) inPod(t *testing.T, args ...string) string {
	return s.Kubectl(t, append([]string{inNamespace, "exec", daemonSet, "--", "throttle-trace"}, args...)...)
}

// ask runs the plugin, and logs how long that took.
func (s *site) ask(t *testing.T, args ...string) string {
	t.Helper()
	defer func(began time.Time) { t.Logf("%q took %v", args, time.Since(began).Round(time.Millisecond)) }(time.Now())
	return lab.Output(t, s.plugin(args...))
}

// plugin is kubectl throttle-trace, outside the node.
func (s *site) plugin(args ...string) *exec.Cmd {
	return s.Plugin(s.plugins, append([]string{"throttle-trace"}, args...)...)
}

func (s *site) explain(t *testing.T, args ...string) []view.Report {
	var reports []view.Report
	lab.Check(t, json.Unmarshal([]byte(s.ask(t, append([]string{"explain", "-o=json"}, args...)...)), &reports))
	return reports
}

// between are the flags for a range.
func between(since, until time.Time) []string {
	return []string{"--since=" + since.Format(time.RFC3339Nano), "--until=" + until.Format(time.RFC3339Nano)}
}
