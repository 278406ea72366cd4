//go:build e2e

package cluster

import (
	"strings"
	"testing"
	"time"

	"github.com/throttle-trace/throttle-trace/test/lab"
)

func (s *site) cpuMax(t *testing.T, pod string) string {
	return s.Node.Run(t, "cat "+s.cgroup(t, pod)+"/cpu.max")
}

func (s *site) resizesOptedInPod(t *testing.T) {
	const identity, watched = ".status.containerStatuses[0]['containerID','restartCount']", 15 * time.Second
	container, before := s.field(t, "api", identity), s.stallShare(t, "api", watched)
	s.Kubectl(t, "apply", "--filename="+lab.Root(t)+"/deploy/resize.yaml")
	s.restartDaemon(t)

	dir := s.cgroup(t, "api")
	s.Until(t, "the raise", lab.StartTimeout, func() bool { return s.Node.Run(t, "cat "+dir+"/cpu.max") != "13000 100000" })
	if now := s.cpuMax(t, "api"); now != "17000 100000" {
		t.Errorf("cpu.max is %s", now)
	}
	after := s.stallShare(t, "api", watched)
	if t.Logf("stalled for %.1f%% of the time at 130m, and %.1f%% at 170m", 100*before, 100*after); after >= before*0.9 {
		t.Error("the stall did not fall")
	}
	if now := s.field(t, "api", identity); now != container {
		t.Errorf("the container was %s, and is %s", container, now)
	}
	if event := s.events(t, "api", "CPULimitRaised"); !strings.Contains(event, "from 130m to 170m") {
		t.Errorf("the Event says %q", event)
	}
	s.Until(t, "the reason for skipping a Guaranteed pod", time.Minute, func() bool {
		return strings.Contains(s.events(t, "guaranteed", "CPULimitRaiseSkipped"), "Guaranteed")
	})
	s.checkUntouched(t, "twin", "guaranteed")
	s.awaitQuery(t, `throttle_trace_resizes_total{outcome="accepted"} == 1`)
}

func (s *site) checkUntouched(t *testing.T, pods ...string) {
	for _, pod := range pods {
		if limit, generation := s.cpuMax(t, pod), s.field(t, pod, ".metadata.generation"); limit != "13000 100000" || generation != "1" {
			t.Errorf("%s has cpu.max %s in generation %s", pod, limit, generation)
		}
	}
}

func (s *site) isConfinedToItsNode(t *testing.T) {
	s.Apply(t, pod{name: "elsewhere", node: "other", optedIn: true}.manifest())
	resize := func(pod string, tokenFlags ...string) string {
		token := s.Kubectl(t, append([]string{inNamespace, "create", "token", "throttle-trace"}, tokenFlags...)...)
		// kubectl patch would first read the pod, which the daemon may not.
		return s.PatchAs(t, token, "/api/v1/namespaces/default/pods/"+pod+"/resize?dryRun=All",
			`[{"op": "replace", "path": "/spec/containers/0/resources/limits/cpu", "value": "200m"}]`)
	}
	bound := []string{"--bound-object-kind=Pod", "--bound-object-name=" + s.daemon}
	if answer := resize("api", bound...); !strings.HasPrefix(answer, "200") {
		t.Errorf("a pod of its own node: %s", answer)
	}
	for what, answer := range map[string]string{"a pod of another node": resize("elsewhere", bound...), "a token of no node": resize("api")} {
		if !strings.HasPrefix(answer, "403") || !strings.Contains(answer, "only the pods of its own node") {
			t.Errorf("%s: %s", what, answer)
		}
	}
}

// A second pod shows when the restarted daemon has had the evidence, and the time, to raise again.
func (s *site) keepsCooldownAcrossRestart(t *testing.T) {
	s.restartDaemon(t)
	s.Kubectl(t, "label", "pod", "twin", "throttle-trace/resize=enabled")
	s.Until(t, "the twin's raise", lab.StartTimeout, func() bool { return s.events(t, "twin", "CPULimitRaised") != "" })
	if share := s.stallShare(t, "api", 6*time.Second); share < 0.1 {
		t.Errorf("api stalls for only %.1f%% of the time, so nothing tempts the daemon", 100*share)
	}
	if limit := s.field(t, "api", ".spec.containers[0].resources.limits.cpu"); limit != "170m" {
		t.Errorf("the limit of api is %s", limit)
	}
}
