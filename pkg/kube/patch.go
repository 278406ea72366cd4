package kube

import (
	"encoding/json"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Patch is a change to one container in a workload's template.
type Patch struct {
	Namespace string
	// Owner is empty where it is not known, and for a Bare pod.
	Owner     Owner
	Bare      bool
	Container string
	Sidecar   bool
	// PodLevel puts the resources on the pod as a whole.
	PodLevel bool

	Limits, Requests Amounts
	RemoveCPULimit   bool
	// Threads sets GOMAXPROCS, unless it is 0.
	Threads int
}

// Amounts are left as they are where they are 0.
type Amounts struct {
	Millicores, Bytes int64
}

func (a Amounts) list() map[corev1.ResourceName]*resource.Quantity {
	list := map[corev1.ResourceName]*resource.Quantity{}
	if a.Millicores > 0 {
		list[corev1.ResourceCPU] = CPU.quantity(a.Millicores)
	}
	if a.Bytes > 0 {
		list[corev1.ResourceMemory] = Memory.quantity(a.Bytes)
	}
	return list
}

type resourcesPatch struct {
	Limits   map[corev1.ResourceName]*resource.Quantity `json:"limits,omitempty"`
	Requests map[corev1.ResourceName]*resource.Quantity `json:"requests,omitempty"`
}

type containerPatch struct {
	Name      string          `json:"name"`
	Env       []corev1.EnvVar `json:"env,omitempty"`
	Resources *resourcesPatch `json:"resources,omitempty"`
}

// specPatch serves for every level: a workload's spec, a job's, and a pod's.
type specPatch struct {
	JobTemplate    *objectPatch     `json:"jobTemplate,omitempty"`
	Template       *objectPatch     `json:"template,omitempty"`
	Resources      *resourcesPatch  `json:"resources,omitempty"`
	InitContainers []containerPatch `json:"initContainers,omitempty"`
	Containers     []containerPatch `json:"containers,omitempty"`
}

type objectPatch struct {
	Spec specPatch `json:"spec"`
}

// JSON gives a strategic merge patch.
func (p *Patch) JSON() []byte {
	resources := &resourcesPatch{p.Limits.list(), p.Requests.list()}
	if p.RemoveCPULimit {
		resources.Limits[corev1.ResourceCPU] = nil
	}
	container := containerPatch{Name: p.Container, Resources: resources}
	if p.Threads > 0 {
		container.Env, container.Resources = []corev1.EnvVar{{Name: "GOMAXPROCS", Value: strconv.Itoa(p.Threads)}}, nil
	}
	object := &objectPatch{}
	switch {
	case p.PodLevel:
		object.Spec.Resources = resources
	case p.Sidecar:
		object.Spec.InitContainers = []containerPatch{container}
	default:
		object.Spec.Containers = []containerPatch{container}
	}
	if !p.Bare {
		object = &objectPatch{specPatch{Template: object}}
	}
	if p.Owner.Kind == "CronJob" {
		object = &objectPatch{specPatch{JobTemplate: object}}
	}
	text, _ := json.Marshal(object) // it holds only strings and quantities
	return text
}
