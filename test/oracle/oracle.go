// Package oracle measures CPU stall in another way than the product does. It needs fentry.
package oracle

//go:generate go tool bpf2go -cc clang-19 -strip llvm-strip-19 -target bpfel bpf oracle.bpf.c -- -mcpu=v2 -Wall -Werror

import (
	"errors"
	"testing"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
	"github.com/cilium/ebpf/rlimit"
	"golang.org/x/sys/unix"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
	"github.com/throttle-trace/throttle-trace/test/lab"
)

// Oracle notes every hold of every cgroup, until the process ends.
type Oracle struct {
	objects bpfObjects
	links   []link.Link
	holds   map[uint64]stall.Set
	// toEpoch turns the monotonic clock into nanoseconds since the Unix epoch.
	toEpoch stall.Time
}

// Attach starts an oracle.
func Attach(t testing.TB) *Oracle {
	o := &Oracle{holds: map[uint64]stall.Set{}}
	lab.Check(t, errors.Join(rlimit.RemoveMemlock(), loadBpfObjects(&o.objects, nil)))
	for _, program := range []*ebpf.Program{o.objects.OnRelease, o.objects.OnThrottle, o.objects.OnEnqueue} {
		attached, err := link.AttachTracing(link.TracingOptions{Program: program})
		lab.Check(t, err)
		o.links = append(o.links, attached)
	}
	var now unix.Timespec
	lab.Check(t, unix.ClockGettime(unix.CLOCK_MONOTONIC, &now))
	o.toEpoch = stall.Time(time.Now().UnixNano() - now.Nano())
	return o
}

// Stalls returns when the cgroup at a directory was held, in nanoseconds since the Unix epoch.
func (o *Oracle) Stalls(t testing.TB, dir string) stall.Set {
	for {
		var hold bpfHold
		err := o.objects.Holds.LookupAndDelete(nil, &hold)
		if errors.Is(err, ebpf.ErrKeyNotExist) {
			break
		}
		lab.Check(t, err)
		set := o.holds[hold.Cgroup]
		set.Add(stall.Interval{Start: stall.Time(hold.Start) + o.toEpoch, End: stall.Time(hold.End) + o.toEpoch})
		o.holds[hold.Cgroup] = set
	}
	var info unix.Stat_t
	lab.Check(t, unix.Stat(dir, &info))
	return o.holds[info.Ino]
}
