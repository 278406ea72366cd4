package probe

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// MaxInspected is how many cgroups Inspect takes.
const MaxInspected = 1024

// Spend is the CPU time of one thread in one period.
type Spend struct {
	Container uint64
	stall.Interval
	stall.Spender
}

// Inspect sets the cgroups whose threads are accounted, each with the cgroup of its container.
// The hook is on every context switch, and is attached only while there are any.
// Where the kernel lacks it this does nothing.
func (p *Probe) Inspect(containers map[uint64]uint64) (err error) {
	h, inspected := &p.hooks[Spenders], p.shared.Maps[bpfMapInspected]
	for cgroup := range p.inspected {
		if _, kept := containers[cgroup]; !kept {
			err = errors.Join(err, inspected.Delete(cgroup))
			delete(p.inspected, cgroup)
		}
	}
	for cgroup, container := range containers {
		if p.inspected[cgroup] != container {
			err = errors.Join(err, inspected.Put(cgroup, container))
			p.inspected[cgroup] = container
		}
	}
	if len(containers) == 0 {
		return errors.Join(err, h.detach())
	}
	if h.links == nil {
		h.attach()
		p.spending = true
	}
	return err
}

// collectSpends hands on, and removes, the entries of periods that have ended.
func (p *Probe) collectSpends(handler Handler) error {
	if !p.spending {
		return nil
	}
	var (
		key     bpfSpendKey
		spend   bpfSpend
		ended   []bpfSpendKey
		pending bool
	)
	spends, now := p.shared.Maps[bpfMapSpends], Now()
	entries := spends.Iterate()
	for entries.Next(&key, &spend) {
		end := toTime(key.PeriodEnd)
		if end >= now {
			pending = true
			continue
		}
		ended = append(ended, key)
		handler.Spend(Spend{key.Container, stall.Interval{Start: end.Add(-time.Duration(spend.PeriodLength)), End: end}, stall.Spender{
			Process: text(spend.Process[:]), Thread: text(spend.Name[:]), PID: int64(spend.Pid), TID: int64(key.Thread),
			Count: 1, Used: time.Duration(spend.Used).Truncate(time.Microsecond),
		}})
	}
	p.spending = pending || p.hooks[Spenders].links != nil
	err := entries.Err()
	if err == nil && len(ended) > 0 {
		_, err = spends.BatchDelete(ended, nil)
	}
	if err != nil {
		return fmt.Errorf("read CPU time by thread: %w", err)
	}
	return nil
}

// text reads a name that a workload chose.
func text(name []byte) string { return stall.Printable(unix.ByteSliceToString(name)) }
