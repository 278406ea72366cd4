//go:build e2e

package cluster

import (
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/throttle-trace/throttle-trace/test/lab"
)

// The Deployment has two replicas from here on, until the plugin has been tried.
func (s *site) namesPods(t *testing.T) {
	s.Apply(t, deployment("default", "web", 2, "-work=50ms, -every=1s", "{requests: {cpu: 10m}, limits: {cpu: 130m, memory: 64Mi}}"))
	s.Await(t, "the pods", "rollout", "status", "deployment/web")
	web := s.Kubectl(t, "get", "pods", "--selector=app=web", "--output=jsonpath={.items[0].metadata.name}")

	text := s.inPod(t, "-n", "default", web, "--duration=4s")
	if t.Log("\n" + text); !regexp.MustCompile(`(?m)░ .* limit +default/web-\S+/app$`).MatchString(text) || strings.Count(text, "/app") != strings.Count(text, web) {
		t.Error("want the stalls of that replica alone")
	}
	api := `{namespace="default",pod="` + web + `",container="app"}`
	t.Logf("Prometheus: stalled for %.2f of each second", s.awaitQuery(t, "sum(rate(throttle_trace_cpu_stall_seconds_total"+api+"[16s])) > 0.1"))
	s.awaitQuery(t, "throttle_trace_cpu_limit_cores"+api+" == 0.13")
	for _, series := range []string{"memory_stall_seconds_total" + api, "pressure_seconds_total" + api, `pod_pressure_seconds_total{pod="api",container=""}`} {
		s.awaitQuery(t, "count(throttle_trace_"+series+") == 6")
	}
	s.awaitQuery(t, `count(throttle_trace_node_pressure_seconds_total{instance="node",pod=""}) == 4`)
	s.awaitQuery(t, `throttle_trace_verdict{verdict="throttled"} and ignoring (verdict) throttle_trace_cpu_quota_peak_ratio`+api+" > 0.9")
	s.awaitQuery(t, "histogram_quantile(0.9, throttle_trace_cpu_stall_length_seconds"+api+") > 0.06 < 0.2")
	s.awaitQuery(t, "histogram_quantile(0.9, throttle_trace_cpu_stall_length_seconds_bucket"+api+") > 0.05 < 0.25")

	// Sandboxes and the cgroups of pods have no series: there are four apps and the daemon.
	s.awaitQuery(t, `count(throttle_trace_cpu_stall_seconds_total{cause="own-limit"}) == 5`)
	lint := exec.Command(s.prometheus+"/promtool", "check", "metrics")
	lint.Stdin = strings.NewReader(s.scrape())
	lab.Output(t, lint)
}

// The pod's few privileges are enough for every hook.
func (s *site) passesDoctor(t *testing.T) {
	for _, report := range []string{s.inPod(t, "doctor"), s.ask(t, "doctor")} {
		if strings.Count("\n"+report, "\nok ") != 13 || !strings.Contains(report, "Kubernetes containers: ") {
			t.Errorf("want every check to be ok:\n%s", report)
		}
	}
}

func (s *site) namesProbesAndKills(t *testing.T) {
	s.Apply(t, fmt.Sprintf(`apiVersion: v1
kind: Pod
metadata: {name: troubled}
spec:
  restartPolicy: Never
  terminationGracePeriodSeconds: 0
  containers:
    - name: probed
      image: %s
      command: [throttle-trace]
      resources: {limits: {cpu: 300m}}
      readinessProbe: {periodSeconds: 1, timeoutSeconds: 20, exec: {command: [throttle-trace, -name=probe, -work=300ms, -for=1ms]}}
    - name: leaking
      image: %[1]s
      command: [throttle-trace, -memory=grow, -mib=512]
      resources: {requests: {cpu: 10m}, limits: {cpu: 100m, memory: 64Mi}}
`, lab.JobImage))
	s.awaitQuery(t, `throttle_trace_oom_kills_total{pod="troubled",container="leaking"} >= 1`)
	s.Until(t, "the kubelet's probe among the spenders", time.Minute, func() bool {
		return regexp.MustCompile(`spent by probe\b`).MatchString(s.inPod(t, "troubled", "-c", "probed", "--threads", "--duration=4s"))
	})
	s.Kubectl(t, "delete", "pod", "troubled")
}

// The kubelet here uses cgroupfs, so containerd is asked directly for a container where systemd would put it.
func (s *site) followsContainerdAcrossRestart(t *testing.T) {
	s.StopContainerd(t)
	s.awaitQuery(t, "throttle_trace_runtime_connected == 0")
	s.StartContainerd(t)
	s.awaitQuery(t, "throttle_trace_runtime_connected == 1")

	id := strings.Repeat("5d", 32)
	s.Node.Run(t, fmt.Sprintf(`%s run --detach --cpu-quota=13000 --cpu-period=100000 \
		--cgroup=/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod12_34.slice/cri-containerd-%s.scope \
		--label=io.kubernetes.pod.namespace=shop --label=io.kubernetes.pod.name=cart --label=io.kubernetes.container.name=web \
		%s %[2]s throttle-trace -work=50ms -every=1s -for=30s`, s.Ctr(), id, lab.JobImage))
	s.awaitQuery(t, `throttle_trace_cpu_stall_seconds_total{namespace="shop",pod="cart",container="web",cause="own-limit"} > 0`)
}
