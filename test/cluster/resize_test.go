//go:build e2e

package cluster

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/throttle-trace/throttle-trace/pkg/advice"
	"github.com/throttle-trace/throttle-trace/test/lab"
)

// latencies are by the job's own clock, in milliseconds and in order of size.
func (s *site) latencies(t *testing.T, name string, from, to time.Time) (all []int) {
	for line := range strings.Lines(s.Kubectl(t, "logs", name)) {
		var at, latency int64
		if _, err := fmt.Sscan(line, &at, &latency); err == nil && at >= from.UnixMilli() && at <= to.UnixMilli() {
			all = append(all, int(latency))
		}
	}
	if slices.Sort(all); len(all) == 0 {
		t.Fatalf("%s did no work", name)
	}
	return all
}

func (s *site) relievesAThrottledPod(t *testing.T) {
	pods := s.pastStartUp(t, "api", "twin")
	s.Kubectl(t, "create", "namespace", "shop")
	ahead := s.nodeClockAhead(t)
	began := time.Now().Add(ahead)
	s.begin(t, pods...)
	s.Node.Run(t, fmt.Sprintf(`for try in $(seq 300); do read quota period <%s/cpu.max; [ $quota = 13000 ] || break; sleep 0.2; done`, pods[0].cgroups("app")))
	landed := time.Now().Add(ahead)
	t.Logf("cpu.max is %s, %v after the load began", s.read(t, pods[0], "cpu.max"), landed.Sub(began))
	time.Sleep(advice.Window + time.Second)
	end := landed.Add(advice.Window)
	after := s.explain(t, append(between(landed, end), "api")...)[0]
	slow, quick := s.latencies(t, "api", began, landed), s.latencies(t, "api", landed.Add(time.Second), end)
	p99 := func(sorted []int) int { return sorted[(len(sorted)*99+99)/100-1] }
	t.Logf("in the next minute it stalled for %.2f%%; p99 went from %d ms to %d ms, and its twin's is %d ms",
		100*after.StallRatio, p99(slow), p99(quick), p99(s.latencies(t, "twin", landed, end)))
	if after.StallRatio > advice.DefaultBudget || 2*quick[len(quick)/2] > slow[len(slow)/2] {
		t.Error("want it within the budget, and its latency halved")
	}
	// The p99 of sixty bursts is the worst one, which a single hiccup of a busy machine decides.
	if s.long != "" && (landed.Sub(began) > 20*time.Second || 2*p99(quick) > p99(slow)) {
		t.Error("want the raise within 20 s, and p99 halved")
	}
	if was, is := pods[0].Status.ContainerStatuses[0], s.get(t, "api").Status.ContainerStatuses[0]; is.ContainerID != was.ContainerID || is.RestartCount != 0 {
		t.Errorf("the container was %s, and is %s", was.ContainerID, is.ContainerID)
	}
	s.awaitEvent(t, "api", 0, "CPULimitRaiseVerified", "before", "was predicted", "was measured")
	s.checkPatches(t, 1, "api")
	s.checkPatches(t, 0, "twin")
	s.awaitQuery(t, `throttle_trace_resizes_total{outcome="helped"} == 1`)
	if lines := s.ask(t, "api", "--since=5m"); !strings.Contains(lines, "resize requested: CPU limit 130m") {
		t.Errorf("the stream:\n%s", lines)
	}
	if s.runs("explain") {
		s.Apply(t, workloads())
	}
	if s.runs("alerts") {
		s.Apply(t, alertPods())
	}
}

func (s *site) isHeldByItsPolicy(t *testing.T) {
	unstarted := func(p *pod) {
		p.Spec.NodeName, p.app().Image, p.app().ImagePullPolicy = lab.NodeName, "absent", corev1.PullNever
	}
	s.create(t,
		bursty("elsewhere", optedIn, func(p *pod) { p.Spec.NodeName, p.Spec.TerminationGracePeriodSeconds = "other", new(int64(0)) }),
		bursty("shop/unlisted", optedIn, unstarted),
		bursty("mixed", optedIn, unstarted, annotated("max-cpu", "500m"), func(p *pod) {
			large, sidecar := job("large"), *p.app()
			large.Resources = corev1.ResourceRequirements{Requests: amounts("10m", ""), Limits: amounts("2", "")}
			sidecar.Name, sidecar.RestartPolicy = "sidecar", new(corev1.ContainerRestartPolicyAlways)
			p.Spec.Containers, p.Spec.InitContainers = append(p.Spec.Containers, large), []corev1.Container{sidecar}
		}))
	token := func(flags ...string) string {
		return s.Kubectl(t, append([]string{inNamespace, "create", "token", "throttle-trace"}, flags...)...)
	}
	own, unbound := token("--bound-object-kind=Pod", "--bound-object-name="+s.daemon), token()
	const cpu, memory = "containers/0/resources/limits/cpu", "containers/0/resources/limits/memory"
	for _, try := range []struct{ token, pod, path, value, want string }{
		{own, "api", cpu, "600m", "200"},
		{own, "api", memory, "128Mi", "200"},
		{own, "mixed", cpu, "500m", "200"},
		{own, "elsewhere", cpu, "200m", "only the pods of its own node"},
		{unbound, "api", cpu, "600m", "only the pods of its own node"},
		{own, "twin", cpu, "200m", "only opted-in pods"},
		{own, "shop/unlisted", cpu, "200m", "only opted-in pods"},
		{own, "api", cpu, "610m", "over the ceiling"},
		{own, "api", memory, "129Mi", "over the ceiling"},
		{own, "mixed", cpu, "510m", "over the ceiling"},
		{own, "mixed", "initContainers/0/resources/limits/cpu", "9", "over the ceiling"},
		{own, "mixed", "containers/1/resources/limits/memory", "64Mi", "not add a limit"},
		{own, "api", cpu, "50m", "only to withdraw"},
		{own, "api", "containers/0/resources/requests/cpu", "100m", "only for a Guaranteed pod"},
	} {
		namespace, name := split(try.pod)
		// kubectl patch would first read the pod, which the daemon may not.
		answer := s.PatchAs(t, try.token, "/api/v1/namespaces/"+namespace+"/pods/"+name+"/resize?dryRun=All",
			fmt.Sprintf(`[{"op": "add", "path": "/spec/%s", "value": %q}]`, try.path, try.value))
		if try.want == "200" && !strings.HasPrefix(answer, "200") || try.want != "200" && (!strings.HasPrefix(answer, "403") || !strings.Contains(answer, try.want)) {
			t.Errorf("%s of %s to %s: want %q, got %.500s", try.path, try.pod, try.value, try.want, answer)
		}
	}
}

func (s *site) restoresAPod(t *testing.T) {
	defer s.Kubectl(t, "delete", "pod", "api", "--wait=false")
	if said, err := s.plugin("--context=sre", "restore", "api").CombinedOutput(); err == nil || !strings.Contains(string(said), "forbidden") {
		t.Errorf("a viewer: %v\n%s", err, said)
	}
	said := s.ask(t, "restore", "api")
	if t.Log(said); !strings.Contains(said, "restored the CPU limit of container app") || s.read(t, s.get(t, "api"), "cpu.max") != "13000 100000" {
		t.Error("want 130m in the kernel")
	}
	s.awaitEvent(t, "api", time.Minute, "CPULimitRaiseSkipped", "someone else")
	s.checkPatches(t, 2, "api")
}
