package monitor

import (
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// A look at the threads of harmed containers lets history say who spent the quota, although nobody
// asked at the time. It puts a hook on every context switch of the node, so it is bounded to 5 s in 5 minutes.
const (
	// lookLength leaves the tracer time to detach.
	lookLength = 4500 * time.Millisecond
	restLength = 5 * time.Minute
)

func (m *Monitor) look(now stall.Time, cgroups []string) {
	if len(cgroups) == 0 || now < m.nextLook {
		return
	}
	m.nextLook = now.Add(lookLength + restLength)
	for _, path := range cgroups {
		time.AfterFunc(lookLength, m.Inspect(stall.Filter{Cgroup: path}))
	}
}
