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

const asDaemon = "--as=system:serviceaccount:throttle-trace:throttle-trace"

func (s *site) hasNoRights(t *testing.T) {
	rights := s.Kubectl(t, "auth", "can-i", "--list", asDaemon)
	if anyone := s.Kubectl(t, "auth", "can-i", "--list", "--as=system:serviceaccount:default:default"); rights != anyone {
		t.Errorf("the daemon may do more than any service account:\n%s", rights)
	}
}

func (s *site) namesPods(t *testing.T) {
	const work = 50 * time.Millisecond
	s.Apply(t, pod{name: "api", work: work, optedIn: true}.manifest()+pod{name: "twin", work: work}.manifest()+
		pod{name: "guaranteed", work: work, optedIn: true, guaranteed: true}.manifest())
	s.Await(t, "the pods", "wait", "--for=condition=Ready", "pod", "--all")

	text := s.stream(t, "-n", "default", "api", "--duration=4s")
	if t.Log("\n" + text); !regexp.MustCompile(`(?m)░ .* limit +default/api/app$`).MatchString(text) || strings.Contains(text, "twin") {
		t.Error("want the stalls of default/api/app alone")
	}
	const api = `{namespace="default",pod="api",container="app"}`
	t.Logf("Prometheus: stalled for %.2f of each second", s.awaitQuery(t, "sum(rate(throttle_trace_cpu_stall_seconds_total"+api+"[10s])) > 0.1"))
	s.awaitQuery(t, "throttle_trace_cpu_limit_cores"+api+" == 0.13")
	for _, series := range []string{"memory_stall_seconds_total" + api, "pressure_seconds_total" + api, `pod_pressure_seconds_total{pod="api"}`} {
		s.awaitQuery(t, "count(throttle_trace_"+series+") == 6")
	}
	s.awaitQuery(t, "count(throttle_trace_node_pressure_seconds_total) == 4")

	// Sandboxes and the cgroups of pods have no series: there are three apps and the daemon.
	s.awaitQuery(t, `count(throttle_trace_cpu_stall_seconds_total{cause="own-limit"}) == 4`)
	lint := exec.Command(s.prometheus+"/promtool", "check", "metrics")
	lint.Stdin = strings.NewReader(lab.Get(s.metrics))
	lab.Output(t, lint)
}

// The pod's few privileges are enough for every hook.
func (s *site) passesDoctor(t *testing.T) {
	report := s.stream(t, "doctor")
	if t.Log("\n" + report); strings.Count("\n"+report, "\nok ") != 13 || !strings.Contains(report, "Kubernetes containers: 4") {
		t.Error("want every check to be ok")
	}
}

func (s *site) namesProbesAndKills(t *testing.T) {
	if *explain {
		s.Apply(t, workloads())
	}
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
      resources: {limits: {memory: 64Mi}}
`, lab.JobImage))
	s.awaitQuery(t, `throttle_trace_oom_kills_total{pod="troubled",container="leaking"} >= 1`)
	s.Until(t, "the kubelet's probe among the spenders", time.Minute, func() bool {
		return regexp.MustCompile(`spent by probe\b`).MatchString(s.stream(t, "troubled", "-c", "probed", "--threads", "--duration=4s"))
	})
	s.Kubectl(t, "delete", "pod", "troubled", "--wait=false")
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
		%s %[2]s throttle-trace -work=50ms -every=1s`, s.Ctr(), id, lab.JobImage))
	s.awaitQuery(t, `throttle_trace_cpu_stall_seconds_total{namespace="shop",pod="cart",container="web",cause="own-limit"} > 0`)
}
