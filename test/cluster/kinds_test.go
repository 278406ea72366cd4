//go:build e2e

package cluster

import (
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/throttle-trace/throttle-trace/test/lab"
)

func withContainer(name string, limits corev1.ResourceList, args ...string) option {
	return func(p *pod) {
		other := job(name, args...)
		other.Resources.Limits = limits
		p.Spec.Containers = append(p.Spec.Containers, other)
	}
}

func (s *site) tellsPodsApart(t *testing.T) {
	s.Apply(t, `{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: gvisor}, handler: runc}`)
	for _, namespace := range []string{"quota", "capped", "defaults"} {
		s.Kubectl(t, "create", "namespace", namespace)
		s.Await(t, "its account", "--namespace="+namespace, "get", "serviceaccount/default")
	}
	t.Run("never", s.tellsWhatItNeverResizes)

	requests := annotated("allow", "requests")
	s.Apply(t, strings.Replace(deployment("default", "scaled", 1, "-work=30ms, -every=1s", "{limits: {cpu: 130m, memory: 64Mi}}"), "metadata: {labels: {",
		"metadata: {annotations: {throttle-trace/allow: requests}, labels: {throttle-trace/resize: enabled, ", 1)+autoscaler("default", "scaled", 80))
	defer s.Kubectl(t, "delete", "deployment", "scaled", "--wait=false")
	s.create(t,
		bursty("mesh", optedIn, func(p *pod) {
			sidecar := *p.app().DeepCopy()
			sidecar.Name, sidecar.RestartPolicy = "proxy", new(corev1.ContainerRestartPolicyAlways)
			p.Spec.InitContainers = []corev1.Container{sidecar}
			p.app().ResizePolicy = []corev1.ContainerResizePolicy{{ResourceName: corev1.ResourceCPU, RestartPolicy: corev1.RestartContainer}}
		}),
		bursty("both", optedIn, guaranteed, requests),
		bursty("guaranteed", optedIn, guaranteed),
		bursty("critical", optedIn, guaranteed, requests, func(p *pod) { p.Spec.PriorityClassName = "system-cluster-critical" }),
		bursty("whole", optedIn, func(p *pod) {
			p.Spec.Resources, p.app().Resources = new(p.app().Resources), corev1.ResourceRequirements{}
		}),
		bursty("preparing", optedIn, func(p *pod) { p.Spec.InitContainers = []corev1.Container{job("init")} }),
		bursty("spinner", optedIn, doing("-every=0", "-log=false"), limited("30m", "64Mi")),
		bursty("shop/unlisted-busy", optedIn),
		bursty("quota/app", optedIn),
		bursty("capped/app", optedIn, withContainer("large", amounts("", "256Mi"))),
		bursty("defaults/app", optedIn, withContainer("bare", nil)),
	)
	s.Apply(t, `
{apiVersion: v1, kind: ResourceQuota, metadata: {name: cpu, namespace: quota}, spec: {hard: {limits.cpu: 200m}}}
---
{apiVersion: v1, kind: LimitRange, metadata: {name: memory, namespace: capped}, spec: {limits: [{type: Container, max: {memory: 128Mi}}]}}
---
{apiVersion: v1, kind: LimitRange, metadata: {name: cpu, namespace: defaults}, spec: {limits: [{type: Container, default: {cpu: 100m}}]}}`)
	s.pastStartUp(t, "mesh", "defaults/app", "shop/unlisted-busy")
	scaled := s.Kubectl(t, "get", "pods", "--selector=app=scaled", "--output=jsonpath={.items[0].metadata.name}")

	for name, words := range map[string][]string{
		"mesh":         {"CPULimitRaiseVerified", "container proxy"},
		"both":         {"CPULimitRaiseVerified", "with its request"},
		"guaranteed":   {"RaiseSkipped", "Guaranteed"},
		"critical":     {"RaiseSkipped", "system-critical"},
		scaled:         {"RaiseSkipped", "an HPA scales it"},
		"preparing":    {"ResizeSkipped", "ordinary init container"},
		"spinner":      {"RaiseSkipped", "demand is unknown"},
		"whole":        {"RaiseFailed", "the pod's own CPU limit", "pod-level resources"},
		"quota/app":    {"RaiseFailed", "exceeded quota"},
		"capped/app":   {"RaiseFailed", "maximum memory usage per Container"},
		"defaults/app": {"RaiseFailed", "may not add a limit"},
	} {
		s.awaitEvent(t, name, 90*time.Second, words...)
	}
	s.awaitEvent(t, "mesh", 0, "RaiseSkipped", "Container app", "RestartContainer")
	s.checkPatches(t, 0, "guaranteed", "critical", scaled, "spinner", "whole", "shop/unlisted-busy", "quota/app", "capped/app", "defaults/app")
	if both := s.get(t, "both"); both.Status.QOSClass != corev1.PodQOSGuaranteed || !both.app().Resources.Requests.Cpu().Equal(*both.app().Resources.Limits.Cpu()) {
		t.Errorf("%s, with %+v", both.Status.QOSClass, both.app().Resources)
	}
}

func (s *site) tellsWhatItNeverResizes(t *testing.T) {
	account := s.Kubectl(t, "get", "serviceaccount", "default", "--output=jsonpath={.metadata.uid}")
	s.create(t,
		bursty("best-effort", optedIn, paused, func(p *pod) { p.app().Resources = corev1.ResourceRequirements{} }),
		bursty("sized", optedIn, paused, func(p *pod) { p.Annotations["vpaObservedContainers"] = "app" }),
		bursty("sandboxed", optedIn, paused, func(p *pod) { p.Spec.RuntimeClassName = new("gvisor") }),
		bursty("owned", optedIn, paused, func(p *pod) {
			p.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "ServiceAccount", Name: "default", UID: types.UID(account), Controller: new(true)}}
		}),
		bursty("crashed", optedIn, doing("-for=1ms"), func(p *pod) {
			p.Spec.RestartPolicy = corev1.RestartPolicyNever
			withContainer("other", nil)(p)
		}),
	)
	_, static, _ := strings.Cut(bursty("static", optedIn, paused).manifest(), "---\n")
	s.Node.Run(t, "cp "+lab.Write(t, s.Dir+"/static.json", static)+" "+lab.StaticPods)
	defer s.Node.Run(t, "rm "+lab.StaticPods+"/static.json")
	for name, reason := range map[string]string{
		"best-effort": "BestEffort", "sized": "VPA", "sandboxed": "sandbox", "owned": "ServiceAccount", "crashed": "not running", "static-node": "static",
	} {
		s.awaitEvent(t, name, 90*time.Second, "ResizeSkipped", reason)
	}
}
