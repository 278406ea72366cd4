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
	s.awaitQuery(t, "throttle_trace_memory_stall_seconds_total"+api)
	for _, pressure := range []string{"pressure_seconds_total" + api, `pod_pressure_seconds_total{pod="api"}`, "node_pressure_seconds_total"} {
		s.awaitQuery(t, "count(throttle_trace_"+pressure+") == 6")
	}

	// Sandboxes and the cgroups of pods have no series: there are three apps and the daemon.
	s.awaitQuery(t, `count(throttle_trace_cpu_stall_seconds_total{cause="own-limit"}) == 4`)
	lint := exec.Command(s.prometheus+"/promtool", "check", "metrics")
	lint.Stdin = strings.NewReader(lab.Get(s.metrics))
	lab.Output(t, lint)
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
