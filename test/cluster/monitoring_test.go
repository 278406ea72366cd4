//go:build e2e

package cluster

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/throttle-trace/throttle-trace/test/lab"
)

// alertPods start early, since an alert takes minutes. An idle sidecar with no limit keeps
// the pod's cgroup from doing a part of the throttling, which cAdvisor's counters would miss.
func alertPods() string {
	bare := withContainer("sidecar", nil)
	return bursty("harmless", doing("-work=38ms", "-all-in=false", "-every=45s"), bare).manifest() +
		bursty("ignored", doing("-every=0", "-log=false"), limited("20m", ""), bare, func(p *pod) { p.Labels["throttle-trace/ignore"] = "true" }).manifest() +
		bursty("tolerant", annotated("stall-budget", "50%"), bare).manifest() +
		bursty("shared", doing("-work=16ms", "-all-in=false", "-every=510ms"), withContainer("busy", nil, "-work=12ms", "-every=100ms"), func(p *pod) {
			p.Spec.Resources, p.app().Resources = &corev1.ResourceRequirements{Requests: amounts("10m", ""), Limits: amounts("220m", "")}, corev1.ResourceRequirements{}
		}).manifest()
}

func (s *site) alertsOnHarmAlone(t *testing.T) {
	defer s.Kubectl(t, "delete", "pods", "harmless", "ignored", "tolerant", "shared", "--wait=false")
	const ours = `ALERTS{alertname="ThrottleTraceHarmfulThrottling",alertstate="firing",container="app",pod="`
	s.Until(t, "the alert", 5*time.Minute, func() bool { return len(query(ours+`shared"}`)) > 0 })
	for name, want := range map[string]struct{ common, ours bool }{
		"harmless": {true, false}, "ignored": {true, false}, "tolerant": {true, false}, "shared": {false, true}, "twin": {false, true},
	} {
		// Joining on our series shows that the labels agree.
		of := `{pod="` + name + `",container="app"}`
		throttled := s.awaitQuery(t, "increase(container_cpu_cfs_throttled_periods_total"+of+"[5m]) / increase(container_cpu_cfs_periods_total"+of+"[5m])"+
			" and on (namespace, pod, container) throttle_trace_cpu_periods_total")
		stalled := s.awaitQuery(t, "sum(rate(throttle_trace_cpu_stall_seconds_total"+of+"[5m]))")
		fired := len(query("max_over_time("+ours+name+`"}[1h])`)) > 0
		t.Logf("%s: %.0f%% of its periods throttled by cAdvisor; stalled for %.1f%% of the time; our alert fired: %v", name, 100*throttled, 100*stalled, fired)
		// How much of a plain pod's throttling its container's counter sees is chance.
		if fired != want.ours || (name != "twin" && (throttled > 0.25) != want.common) {
			t.Errorf("%s: want %+v", name, want)
		}
	}
	if len(s.queryWholeRun(`ALERTS{alertname="ThrottleTraceOOMKill",alertstate="firing",pod="troubled"}`)) == 0 {
		t.Error("the OOM kill gave no alert")
	}
}

func (s *site) fillsEveryPanel(t *testing.T) {
	// These are Grafana's to fill in.
	variables := strings.NewReplacer("$__rate_interval", "1m", "$__range", "1h", "$namespace", "default", "$pod", ".*", "$container", ".*",
		"$instance", lab.NodeName, "${latency:raw}", "scrape_duration_seconds")
	paths, _ := filepath.Glob(lab.Root(t) + "/deploy/chart/files/dashboards/*.json")
	count := 0
	for _, path := range paths {
		for _, match := range regexp.MustCompile(`"expr": (".*")|"query": ("label_values.*")`).FindAllStringSubmatch(lab.Read(t, path), -1) {
			var expression string
			lab.Check(t, json.Unmarshal([]byte(match[1]+match[2]), &expression))
			expression = regexp.MustCompile(`^label_values\((.*), (\w+)\)$`).ReplaceAllString(variables.Replace(expression), `count by ($2) ($1) and on () vector(1)`)
			if count++; len(s.queryWholeRun(expression)) == 0 {
				t.Errorf("%s: no data for %s", filepath.Base(path), expression)
			}
		}
	}
	if t.Logf("%d queries in %d dashboards", count, len(paths)); len(paths) != 3 || count < 30 {
		t.Error("some were not found")
	}
}
