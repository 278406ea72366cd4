package kube

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
)

func factsOf(t *testing.T, text string) Pod {
	var pod corev1.Pod
	if err := json.Unmarshal([]byte(text), &pod); err != nil {
		t.Fatal(err)
	}
	facts := podFacts(&pod)
	facts.spec = nil
	return facts
}

// The statuses have no resources, as some kubelets leave them.
func TestPodFacts(t *testing.T) {
	got := factsOf(t, `{
	"metadata": {"namespace": "shop", "name": "api", "uid": "u", "generation": 2,
		"ownerReferences": [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "api-1", "controller": true}],
		"managedFields": [{"manager": "throttle-trace", "time": "1970-01-01T00:00:07Z"}, {"manager": "kubelet", "time": "1970-01-01T00:00:08Z"}]},
	"spec": {"runtimeClassName": "nvidia", "initContainers": [{"name": "once"}, {"name": "proxy", "restartPolicy": "Always"}], "containers": [
		{"name": "waiting"},
		{"name": "app", "resources": {"limits": {"cpu": "1.5"}}, "resizePolicy": [{"resourceName": "cpu", "restartPolicy": "RestartContainer"}]}]},
	"status": {"qosClass": "Guaranteed", "conditions": [
		{"type": "PodResizePending", "status": "True", "reason": "Infeasible", "message": "no"}, {"type": "PodResizeInProgress", "status": "True"}],
	"containerStatuses": [
		{"name": "app", "ready": true, "containerID": "containerd://abc", "state": {"running": {"startedAt": "1970-01-01T00:00:09Z"}}},
		{"name": "waiting", "containerID": "containerd://old", "state": {"waiting": {}}}]}}`)
	want := Pod{
		Namespace: "shop", Name: "api", UID: "u", Generation: 2, QoS: "Guaranteed", Controller: Owner{"ReplicaSet.apps", "api-1"},
		Resize: Infeasible, ResizeMessage: "no", ResizedByDaemon: time.Unix(7, 0),
		Containers: []Container{
			{Name: "waiting", Down: true},
			{Name: "app", ID: "abc", Ready: true, Started: time.Unix(9, 0), Resources: Resources{CPU: Amount{Limit: 1500}}, RestartsOn: []Resource{CPU}},
			{Name: "once", Init: true}, {Name: "proxy", Sidecar: true},
		},
	}
	if !reflect.DeepEqual(got, want) || !got.Guaranteed() {
		t.Errorf("%+v", got)
	}
}

func TestSandboxesAndOtherSizersAreKnown(t *testing.T) {
	for _, spec := range []string{`"runtimeClassName": "gvisor"`, `"runtimeClassName": "secure", "overhead": {"cpu": "1"}`} {
		if !factsOf(t, `{"spec": {`+spec+`}}`).Sandboxed {
			t.Errorf("%s is not sandboxed", spec)
		}
	}
	for metadata, want := range map[string]string{
		`"annotations": {"vpaCpuStartupBoost/app": ""}`: "VPA", `"labels": {"kueue.x-k8s.io/queue-name": "q"}`: "Kueue", `"labels": {"vpa": "x"}`: "",
	} {
		if got := factsOf(t, `{"metadata": {`+metadata+`}}`).Sizer; got != want {
			t.Errorf("%s: %q", metadata, got)
		}
	}
}

func TestAutoscalerIsMatchedWithItsOwnWorkload(t *testing.T) {
	target := autoscalingv2.CrossVersionObjectReference{Kind: "Deployment", Name: "api"}
	for owner, want := range map[Owner]bool{
		{"ReplicaSet.apps", "api-6d5f"}: true, {"ReplicaSet.apps", "api-gateway-6d5f"}: false, {"StatefulSet.apps", "api"}: false, {"Job.batch", "api-1"}: false,
	} {
		if scales(target, owner) != want {
			t.Errorf("%v: want %v", owner, want)
		}
	}
}
