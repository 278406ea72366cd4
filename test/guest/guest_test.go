//go:build e2e

// Package guest runs the tests of test/kernel on each kernel.
package guest

import (
	"errors"
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/throttle-trace/throttle-trace/test/lab"
	"github.com/throttle-trace/throttle-trace/test/lab/guestapi"
)

var (
	kernels = flag.String("kernels", "6.12", "Debian kernel series, with spaces between")
	only    = flag.String("only", "", "a pattern for the tests to run inside the guests")
)

func TestKernels(t *testing.T) {
	programs := lab.PublicDir(t)
	lab.Build(t, programs, "./cmd/throttle-trace", "./test/job")
	lab.BuildTest(t, programs+"/kernel.test", "./test/kernel")
	script := fmt.Sprintf("cd %s; ./kernel.test -test.v -test.timeout=15m -test.run=%q -programs=%[1]s", programs, *only)

	series := strings.Fields(*kernels)
	for _, kernel := range series {
		t.Run(kernel, func(t *testing.T) { runIn(t, lab.Machine{Kernel: kernel}, script) })
	}
	// The nodes that still have cgroup v1 have old kernels.
	t.Run(series[0]+"-v1", func(t *testing.T) { runIn(t, lab.Machine{Kernel: series[0], CgroupV1: true}, script) })
}

func runIn(t *testing.T, machine lab.Machine, script string) {
	for attempt := 1; attempt <= lab.Attempts; attempt++ {
		var err error
		t.Run(fmt.Sprint("boot", attempt), func(t *testing.T) {
			var reply guestapi.Reply
			if reply, err = lab.Boot(t, machine).Exec(guestapi.Request{Script: script}); err != nil {
				t.Log(err)
				return
			}
			t.Log("\n" + reply.Output)
			if reply.Status != 0 || !strings.Contains(reply.Output, "--- PASS") {
				t.Errorf("the tests ended with status %d", reply.Status)
			}
		})
		if !errors.Is(err, lab.ErrGuestDied) {
			return
		}
	}
	t.Errorf("%v, %d times", lab.ErrGuestDied, lab.Attempts)
}
