package kube

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Resource is one that can be resized. CPU is counted in millicores, and memory in bytes.
type Resource string

// The resources.
const (
	CPU    Resource = "cpu"
	Memory Resource = "memory"
)

// Noun is what a sentence calls it.
func (r Resource) Noun() string {
	if r == CPU {
		return "CPU"
	}
	return string(r)
}

// Format writes a value as Kubernetes would read it.
func (r Resource) Format(value int64) string {
	if r == CPU {
		return fmt.Sprintf("%dm", value)
	}
	return r.quantity(value).String()
}

func (r Resource) quantity(value int64) *resource.Quantity {
	if r == CPU {
		return resource.NewMilliQuantity(value, resource.DecimalSI)
	}
	return resource.NewQuantity(value, resource.BinarySI)
}

// Amount is a limit and a request. Zero is none.
type Amount struct {
	Limit   int64 `json:"limit"`
	Request int64 `json:"request,omitempty"`
}

// Resources are those of a container's spec, or a pod's own.
type Resources struct {
	CPU, Memory Amount
}

// Of returns one of them, to read or to set.
func (r *Resources) Of(which Resource) *Amount {
	if which == CPU {
		return &r.CPU
	}
	return &r.Memory
}

func resourceFacts(spec *corev1.ResourceRequirements) Resources {
	if spec == nil {
		return Resources{}
	}
	return Resources{
		CPU:    Amount{spec.Limits.Cpu().MilliValue(), spec.Requests.Cpu().MilliValue()},
		Memory: Amount{spec.Limits.Memory().Value(), spec.Requests.Memory().Value()},
	}
}

// Target is one resource of a container or, with no container, of the pod itself.
type Target struct {
	Container string   `json:"container,omitempty"`
	Resource  Resource `json:"resource"`
}

// String is such as "the CPU limit of container app".
func (t Target) String() string {
	if t.Container == "" {
		return "the pod's own " + t.Resource.Noun() + " limit"
	}
	return "the " + t.Resource.Noun() + " limit of container " + t.Container
}

// Change is a resize.
type Change struct {
	Target
	From Amount `json:"from"`
	To   Amount `json:"to"`
}

// MovesRequest says that it changes more than the limit.
func (c Change) MovesRequest() bool { return c.To.Request != c.From.Request }

// Reversed is the change that undoes c.
func (c Change) Reversed() Change { return Change{c.Target, c.To, c.From} }

// String is such as "the CPU limit of container app from 130m to 340m".
func (c Change) String() string {
	text := fmt.Sprintf("%s from %s to %s", c.Target, c.Resource.Format(c.From.Limit), c.Resource.Format(c.To.Limit))
	if c.MovesRequest() {
		text += ", with its request"
	}
	return text
}
