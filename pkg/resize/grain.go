package resize

import (
	"github.com/throttle-trace/throttle-trace/pkg/kube"
	"github.com/throttle-trace/throttle-trace/pkg/whatif"
)

// grain is what a new limit is a multiple of, so that it reaches the kernel as it is.
func grain(resource kube.Resource) int64 {
	if resource == kube.CPU {
		return whatif.Step
	}
	return 1 << 20
}

func roundDown(resource kube.Resource, value int64) int64 {
	return value / grain(resource) * grain(resource)
}

func roundUp(resource kube.Resource, value int64) int64 {
	return roundDown(resource, value+grain(resource)-1)
}
