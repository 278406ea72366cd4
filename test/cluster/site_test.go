//go:build e2e

package cluster

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/view"
	"github.com/throttle-trace/throttle-trace/test/lab"
)

const (
	inNamespace       = "--namespace=throttle-trace"
	daemonSet         = "daemonset/throttle-trace"
	prometheusAddress = "127.0.0.1:9090"
)

// site is a cluster with throttle-trace and Prometheus.
type site struct {
	*lab.Cluster
	prometheus string
	// daemon is the name of the daemon's pod, and metrics the address of its metrics.
	daemon, metrics string
}

func (s *site) install(t *testing.T) {
	s.Import(t, s.Pack(t, "./cmd/throttle-trace", "localhost/throttle-trace:dev"))
	s.Kubectl(t, "apply", "--filename="+lab.Root(t)+"/deploy/daemonset.yaml")
	s.awaitDaemon(t)
	config := lab.Write(t, s.Dir+"/prometheus.yml", `scrape_configs:
  - job_name: throttle-trace
    scrape_interval: 2s
    file_sd_configs: [{files: [targets.json], refresh_interval: 1s}]
`)
	s.Serve(t, s.prometheus+"/prometheus", "--config.file="+config, "--storage.tsdb.path="+s.Dir+"/tsdb", "--web.listen-address="+prometheusAddress)
}

// awaitDaemon waits for a daemon other than the last one to be ready.
func (s *site) awaitDaemon(t *testing.T) {
	var fields []string
	s.Until(t, "the daemon", lab.StartTimeout, func() bool {
		fields = strings.Fields(s.Kubectl(t, inNamespace, "get", "pods",
			"--output=jsonpath={range .items[*]}{.metadata.name} {.status.podIP} {.status.containerStatuses[0].ready} {end}"))
		return len(fields) == 3 && fields[0] != s.daemon && fields[2] == "true"
	})
	s.daemon, s.metrics = fields[0], "http://"+fields[1]+":9753/metrics"
	lab.Write(t, s.Dir+"/targets.json", fmt.Sprintf(`[{"targets": ["%s:9753"]}]`, fields[1]))
}

func (s *site) restartDaemon(t *testing.T) {
	s.Kubectl(t, inNamespace, "rollout", "restart", daemonSet)
	s.awaitDaemon(t)
}

// stream runs the command in the daemon's pod, as the README says to.
func (s *site) stream(t *testing.T, args ...string) string {
	return s.Kubectl(t, append([]string{inNamespace, "exec", daemonSet, "--", "throttle-trace"}, args...)...)
}

// stallShare is the share of the next seconds that a pod stands still.
func (s *site) stallShare(t *testing.T, pod string, duration time.Duration) (share float64) {
	for text := range strings.Lines(s.stream(t, pod, "-o=json", "--duration="+duration.String())) {
		var line view.Line
		if lab.Check(t, json.Unmarshal([]byte(text), &line)); line.CPUStallSeconds != nil {
			share += *line.CPUStallSeconds / duration.Seconds()
		}
	}
	return share
}

// query returns the value of a PromQL expression that has one result.
func query(expression string) (value float64, found bool) {
	var answer struct {
		Data struct {
			Result []struct{ Value [2]json.RawMessage }
		}
	}
	page := lab.Get("http://" + prometheusAddress + "/api/v1/query?query=" + url.QueryEscape(expression))
	if json.Unmarshal([]byte(page), &answer) != nil || len(answer.Data.Result) != 1 {
		return 0, false
	}
	value, err := strconv.ParseFloat(strings.Trim(string(answer.Data.Result[0].Value[1]), `"`), 64)
	return value, err == nil
}

func (s *site) awaitQuery(t *testing.T, expression string) (value float64) {
	t.Helper()
	s.Until(t, expression, time.Minute, func() (found bool) {
		value, found = query(expression)
		return found
	})
	return value
}

// pod describes a pod with one container, "app".
type pod struct {
	name, node string
	optedIn    bool
	// work is done once a second, under a limit of 130m.
	work       time.Duration
	guaranteed bool
}

func (p pod) manifest() string {
	labels, request := "{}", "{cpu: 50m}"
	if p.optedIn {
		labels = "{throttle-trace/resize: enabled}"
	}
	if p.guaranteed {
		request = "{}"
	}
	return fmt.Sprintf(`---
apiVersion: v1
kind: Pod
metadata: {name: %s, labels: %s}
spec:
  nodeName: %q
  containers:
    - name: app
      image: %s
      args: [-work=%s, -every=1s]
      command: [throttle-trace]
      resources: {requests: %s, limits: {cpu: 130m, memory: 64Mi}}
`, p.name, labels, p.node, lab.JobImage, p.work, request)
}

func (s *site) field(t *testing.T, pod, path string) string {
	return s.Kubectl(t, "get", "pod", pod, "--output=jsonpath={"+path+"}")
}

// cgroup returns the directory of a pod's container on the node.
func (s *site) cgroup(t *testing.T, pod string) string {
	id := strings.TrimPrefix(s.field(t, pod, ".status.containerStatuses[0].containerID"), "containerd://")
	return s.Node.Run(t, "ls -d /sys/fs/cgroup/kubepods/pod*/"+id+" /sys/fs/cgroup/kubepods/*/pod*/"+id+" 2>/dev/null || true")
}

func (s *site) events(t *testing.T, pod, reason string) string {
	return s.Kubectl(t, "get", "events", "--field-selector=involvedObject.name="+pod+",reason="+reason, "--output=jsonpath={.items[*].message}")
}
