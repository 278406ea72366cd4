//go:build e2e

package cluster

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/throttle-trace/throttle-trace/test/lab"
)

const prometheusAddress = "127.0.0.1:9090"

// startPrometheus does the operator's part: it takes the scrape and the rules from the chart's objects.
func (s *site) startPrometheus(t *testing.T) {
	of := func(kind, path string) string {
		return s.Kubectl(t, inNamespace, "get", kind, "throttle-trace", "--output=jsonpath={"+path+"}")
	}
	lab.Write(t, s.Dir+"/rules.json", of("prometheusrule", ".spec"))
	relabelings := strings.NewReplacer("sourceLabels", "source_labels", "targetLabel", "target_label").Replace(of("podmonitor", ".spec.podMetricsEndpoints[0].relabelings"))
	config := fmt.Sprintf(`global: {evaluation_interval: 10s}
rule_files: [rules.json]
scrape_configs:
  - job_name: throttle-trace
    scrape_interval: 4s
    scrape_classic_histograms: true
    honor_labels: %s
    relabel_configs: %s
    file_sd_configs: [{files: [targets.json], refresh_interval: 1s}]
`, of("podmonitor", ".spec.podMetricsEndpoints[0].honorLabels"), relabelings)
	if s.runs("alerts") {
		config += `  - job_name: cadvisor
    scrape_interval: 30s
    scheme: https
    metrics_path: /metrics/cadvisor
    tls_config: {insecure_skip_verify: true}
    static_configs: [{targets: ["` + lab.Kubelet + `"]}]
`
	}
	s.Serve(t, s.prometheus+"/prometheus", "--config.file="+lab.Write(t, s.Dir+"/prometheus.yml", config), "--storage.tsdb.path="+s.Dir+"/tsdb",
		"--web.listen-address="+prometheusAddress, "--enable-feature=native-histograms")
}

type series struct {
	Metric map[string]string
	Value  [2]json.Number
}

func ask(endpoint string, parameters url.Values) []series {
	var answer struct {
		Data struct{ Result []series }
	}
	_ = json.Unmarshal([]byte(lab.Get("http://"+prometheusAddress+"/api/v1/"+endpoint+"?"+parameters.Encode())), &answer) // then it has none
	return answer.Data.Result
}

func query(expression string) []series { return ask("query", url.Values{"query": {expression}}) }

// queryWholeRun returns the series that an expression has had at any time.
func (s *site) queryWholeRun(expression string) []series {
	return ask("query_range", url.Values{"query": {expression}, "start": {s.began.Format(time.RFC3339)}, "end": {time.Now().Format(time.RFC3339)}, "step": {"10s"}})
}

// awaitQuery returns the value of an expression once it has one result.
func (s *site) awaitQuery(t *testing.T, expression string) float64 {
	t.Helper()
	var found []series
	s.Until(t, expression, time.Minute, func() bool {
		found = query(expression)
		return len(found) == 1
	})
	value, err := found[0].Value[1].Float64()
	lab.Check(t, err)
	return value
}
