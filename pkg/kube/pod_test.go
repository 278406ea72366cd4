package kube

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func TestPodFacts(t *testing.T) {
	var pod corev1.Pod
	err := json.Unmarshal([]byte(`{
	"metadata": {"namespace": "shop", "name": "api", "uid": "u"},
	"spec": {"containers": [
		{"name": "waiting"},
		{"name": "app", "resources": {"limits": {"cpu": "1.5"}}, "resizePolicy": [{"resourceName": "cpu", "restartPolicy": "RestartContainer"}]}]},
	"status": {"qosClass": "Guaranteed", "conditions": [{"type": "PodResizePending", "status": "True"}], "containerStatuses": [
		{"name": "app", "ready": true, "containerID": "containerd://abc", "state": {"running": {"startedAt": "1970-01-01T00:00:09Z"}}},
		{"name": "waiting", "containerID": "containerd://old", "state": {"waiting": {}}}]}}`), &pod)
	want := Pod{Namespace: "shop", Name: "api", UID: "u", QoS: "Guaranteed", Resizing: true, Containers: []Container{
		{Name: "waiting", cpuLimit: "0"},
		{Name: "app", ID: "abc", Ready: true, Started: time.Unix(9, 0), CPULimitMillicores: 1500, RestartsOnCPUResize: true, index: 1, cpuLimit: "1500m"},
	}}
	if got := podFacts(&pod); err != nil || !reflect.DeepEqual(got, want) || !got.Guaranteed() {
		t.Errorf("%v\n%+v", err, got)
	}
}
