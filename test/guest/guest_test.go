//go:build e2e

// Package guest runs the tests of test/kernel on each kernel.
package guest

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"strings"
	"testing"

	"github.com/throttle-trace/throttle-trace/test/lab"
	"github.com/throttle-trace/throttle-trace/test/lab/guestapi"
)

var (
	kernels  = flag.String("kernels", "6.12", "Debian kernel series, with spaces between")
	lesser   = flag.String("lesser", "", "series to run with PSI off, and with cgroup v1 where they have it")
	verdicts = flag.String("verdicts", "6.12", "the one series that also gets the soak, the table of verdicts and the full disk, which are slow and the same on all")
	fullSoak = flag.Bool("full-soak", false, "give each fault its whole length, and wait for history to expire")
	only     = flag.String("only", "", "a pattern for the tests to run inside the guests")
)

func build(t *testing.T) (programs string) {
	programs = lab.PublicDir(t)
	lab.Build(t, programs, "./cmd/throttle-trace", "./test/job")
	lab.BuildTest(t, programs+"/kernel.test", "./test/kernel")
	return programs
}

func TestSoak(t *testing.T) {
	runIn(t, lab.Machine{Kernel: *verdicts}, fmt.Sprintf("%s/kernel.test -test.v -test.timeout=25m -test.run=Soak -programs=%[1]s -full=%v -containerd=%s",
		build(t), *fullSoak, lab.ContainerdPrograms(t, "sid")))
}

func TestKernels(t *testing.T) {
	programs := build(t)
	lab.BuildTest(t, programs+"/probe.test", "./pkg/probe")
	lab.Need(t, "default-jdk-headless")
	lab.Run(t, "javac", "--release", "11", "-d", programs, "testdata/Churn.java")
	script := func(run, skip string) string {
		return fmt.Sprintf("cd %s; ./kernel.test -test.v -test.timeout=15m -test.run='%s' -test.skip='%s' -programs=%[1]s", programs, cmp.Or(*only, run), skip)
	}
	for kernel := range strings.FieldsSeq(*kernels) {
		skip := "OnHardware|OnLesserNode|Soak"
		if kernel != *verdicts {
			skip += "|Verdicts|FullDisk"
		}
		t.Run(kernel, func(t *testing.T) {
			runIn(t, lab.Machine{Kernel: kernel}, script("", skip)+"; ./probe.test -test.v -test.run=CutWalk")
		})
	}
	const withoutPSI = "OnLesserNode|Doctor|LimitOnThePodAlone|ExecProbe|RunActs|RunUnder"
	for kernel := range strings.FieldsSeq(*lesser) {
		t.Run(kernel+"-psi-off", func(t *testing.T) { runIn(t, lab.Machine{Kernel: kernel, NoPSI: true}, script(withoutPSI, "")) })
		// Debian's later kernels have no memory controller on v1.
		if kernel == "5.10" || kernel == "6.1" {
			t.Run(kernel+"-cgroup-v1", func(t *testing.T) { runIn(t, lab.Machine{Kernel: kernel, CgroupV1: true}, script(withoutPSI, "")) })
		}
	}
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
