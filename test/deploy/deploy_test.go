//go:build e2e

// Package deploy checks what is shipped beside the program, short of a cluster.
package deploy

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/grafana/grafana-foundation-sdk/go/dashboard"

	"github.com/throttle-trace/throttle-trace/test/lab"
)

func TestAlerts(t *testing.T) {
	promtool, root := lab.Unpacked(t, "trixie", "prometheus", "promtool")+"/usr/bin/promtool", lab.Root(t)
	if said, err := exec.Command(promtool, "test", "rules", "testdata/alerts_test.yaml").CombinedOutput(); err != nil {
		t.Errorf("%s", said)
	}
	tests, runbook := lab.Read(t, "testdata/alerts_test.yaml"), lab.Read(t, root+"/docs/runbook.md")
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(lab.Read(t, root+"/deploy/chart/files/alerts.yaml"), -1) {
		if !strings.Contains(tests, "alertname: "+alert[1]) || !strings.Contains(runbook, "## "+alert[1]+"\n") {
			t.Errorf("%s lacks a test, or an entry in the runbook", alert[1])
		}
	}
}

func TestDashboardsFitTheSchemaAndNameRealMetrics(t *testing.T) {
	files := lab.Root(t) + "/deploy/chart/files/"
	paths, _ := filepath.Glob(files + "dashboards/*.json")
	for _, path := range paths {
		var board dashboard.Dashboard //nolint:staticcheck // older Grafanas load only this schema
		if lab.Check(t, json.Unmarshal([]byte(lab.Read(t, path)), &board)); board.Validate() != nil || len(board.Panels) < 9 {
			t.Errorf("%s has %d panels: %v", path, len(board.Panels), board.Validate())
		}
	}
	known := lab.Read(t, lab.Root(t)+"/docs/metric-reference.md")
	for _, path := range append(paths, files+"alerts.yaml") {
		for _, name := range regexp.MustCompile(`throttle_trace_\w+`).FindAllString(lab.Read(t, path), -1) {
			if !strings.Contains(known, "`"+strings.TrimSuffix(name, "_bucket")+"`") {
				t.Errorf("%s has %s", path, name)
			}
		}
	}
	if len(paths) != 3 {
		t.Error(paths)
	}
}

func TestChartValues(t *testing.T) {
	root := lab.Root(t)
	lab.Run(t, root+"/scripts/helm", "lint", root+"/deploy/chart")
	for values, want := range map[string]struct{ has, lacks string }{
		"resize.mode=false": {"kind: DaemonSet", "ClusterRole"},
		"resize.mode=recommend,resize.namespaces={shop}":     {"kind: ClusterRole", "pods/resize"},
		"resize.mode=apply,resize.namespaces={a,b}":          {`'["a","b"]'`, "Error"},
		"webConfigSecret=tls":                                {"--web-config=", "httpGet"},
		"containerd.socket=/run/k3s/containerd/k3s.sock":     {`path: "/run/k3s/containerd"`, "Error"},
		"priorityClassName=mine":                             {"priorityClassName: mine", "kind: PriorityClass"},
		"resize.mode=apply":                                  {"list their namespaces", "kind:"},
		"resize.mode=on":                                     {"/resize/mode", "kind:"},
		"resize.maxMemory=512m":                              {"/resize/maxMemory", "kind:"},
		"hostNetwork=true":                                   {"'hostNetwork' not allowed", "kind:"},
		"resize.mode=apply,resize.namespaces={shop'] || [x}": {"/resize/namespaces", "kind:"},
	} {
		said, _ := exec.Command(root+"/scripts/helm", "template", root+"/deploy/chart", "--kube-version=1.34.0", "--set="+values).CombinedOutput()
		if !strings.Contains(string(said), want.has) || strings.Contains(string(said), want.lacks) {
			t.Errorf("%s: want %+v, got:\n%.600s", values, want, said)
		}
	}
}
