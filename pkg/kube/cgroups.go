package kube

import (
	"cmp"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// In returns the resource's part of a cgroup's limits, or 0 for none.
func (r Resource) In(limit stall.Limit) int64 {
	if r == CPU {
		return limit.CPU.Millicores()
	}
	return limit.MemoryMax
}

// near allows for systemd, which rounds CPU up to 10m, and for the kernel, which rounds memory down to a page.
func (r Resource) near(inKernel, inSpec int64) bool {
	const largestPage = 64 << 10
	if r == CPU {
		return (inKernel+9)/10 == (inSpec+9)/10
	}
	return inKernel <= inSpec && inSpec-inKernel < largestPage
}

// InContainer says whether a container's own cgroup has the limit that the spec asks for.
// The kubelet hands a pod's own limit down to a container with none.
func (p *Pod) InContainer(container string, resource Resource, kernel stall.Limits) bool {
	return resource.near(resource.In(kernel.Own), cmp.Or(p.Amount(Target{container, resource}).Limit, p.Own.Of(resource).Limit))
}

// InKernel says whether the pod's cgroup has room for that too. The API's status is no proof of either.
func (p *Pod) InKernel(container string, resource Resource, kernel stall.Limits) bool {
	above, want := resource.In(kernel.Ancestors), cmp.Or(p.Own.Of(resource).Limit, p.Total(resource).Limit)
	return p.InContainer(container, resource, kernel) && (above == 0 || above >= want || resource.near(above, want))
}
