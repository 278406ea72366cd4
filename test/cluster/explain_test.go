//go:build e2e

package cluster

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/throttle-trace/throttle-trace/pkg/advice"
	"github.com/throttle-trace/throttle-trace/pkg/view"
	"github.com/throttle-trace/throttle-trace/test/lab"
)

func deployment(namespace, name string, replicas int, job, resources string) string {
	return fmt.Sprintf(`---
apiVersion: apps/v1
kind: Deployment
metadata: {name: %s, namespace: %s}
spec:
  replicas: %d
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      terminationGracePeriodSeconds: 0
      containers:
        - {name: app, image: %[4]s, command: [throttle-trace, %[5]s], resources: %[6]s}
`, name, namespace, replicas, lab.JobImage, job, resources)
}

func autoscaler(namespace, name string, percent int) string {
	return fmt.Sprintf(`---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: %s, namespace: %s}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: %[1]s}
  maxReplicas: 1
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: %[3]d}}}]
`, name, namespace, percent)
}

// workloads start early, so that they are past start-up when they are explained.
func workloads() string {
	const capped, spin = "{requests: {cpu: 20m}, limits: {cpu: 50m}}", "-work=10ms"
	return deployment("shop", "bursty", 1, "-work=50ms, -every=1030ms", "{limits: {cpu: 130m, memory: 64Mi}}") + autoscaler("shop", "bursty", 80) +
		deployment("shop", "spiky", 1, "-work=500ms, -every=2030ms", "{requests: {cpu: 500m}, limits: {cpu: 600m}}") +
		deployment("shop", "full", 1, spin, capped) +
		deployment("shop", "late", 1, spin, capped) + autoscaler("shop", "late", 300)
}

func (s *site) explainsWorkloads(t *testing.T) {
	defer s.Kubectl(t, "--namespace=shop", "delete", "deployments", "--all", "--wait=false")
	podOf := func(app string) string {
		return s.Kubectl(t, "--namespace=shop", "get", "pods", "--selector=app="+app, "--output=jsonpath={.items[0].metadata.name}")
	}
	reports := map[string]view.Report{}
	for app, want := range map[string]advice.Action{
		"bursty": advice.RaiseCPULimit, "spiky": advice.RemoveCPULimit, "full": advice.AddReplicas, "late": advice.ScaleEarlier,
	} {
		pod := podOf(app)
		s.Until(t, "a remedy for "+app, lab.StartTimeout, func() bool {
			reports[app] = s.explain(t, "-n=shop", pod)[0]
			return reports[app].Remedy.Action != advice.Wait
		})
		if got := reports[app]; got.Remedy.Action != want {
			t.Errorf("%s: want %s, got:\n%s", app, want, s.ask(t, "explain", "-n=shop", pod))
		}
	}
	t.Log("\n" + s.ask(t, "explain", "-n=shop", "deployment/bursty"))
	bursty := reports["bursty"]
	for _, want := range []string{"is Guaranteed. If the node runs short of memory it is number", "HPA bursty aims for 80%", "on node " + lab.NodeName} {
		if !slices.ContainsFunc(bursty.Notes, func(note string) bool { return strings.Contains(note, want) }) {
			t.Errorf("no note says %q", want)
		}
	}

	// The patches are what the API server takes, and do what they say.
	for app, want := range map[string]string{
		"bursty": fmt.Sprintf("%dm %[1]dm 64Mi", bursty.Suggested), "spiky": "500m",
	} {
		got := s.Kubectl(t, "--namespace=shop", "patch", reports[app].Remedy.Workload, "--dry-run=server", "--patch="+string(reports[app].Remedy.Patch),
			"--output=jsonpath={range .spec.template.spec.containers[0].resources}{.limits.cpu} {.requests.cpu} {.limits.memory}{end}")
		if got != want {
			t.Errorf("%s has %q after its patch, want %q", app, got, want)
		}
	}
}
