//go:build e2e

// Package kernel tests the real program against the kernel that it runs on. It needs root.
// Outside a guest it makes only CPU cgroups of its own: the rest has the build tag "guest".
package kernel

import (
	"flag"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/throttle-trace/throttle-trace/pkg/cgroup"
	"github.com/throttle-trace/throttle-trace/test/lab"
)

var (
	programs = flag.String("programs", "", "a directory with throttle-trace and job (default: build them)")
	mount    *cgroup.Mount
	// emulated is set in a guest, where code runs many times slower.
	emulated bool
	// temporary is removed when the tests end.
	temporary string
)

func TestMain(m *testing.M) {
	flag.Parse()
	if os.Geteuid() != 0 {
		log.Fatal("these tests need root: use `make test-host`")
	}
	var err error
	if mount, err = cgroup.Find(cgroup.DefaultRoot, "/proc"); err != nil {
		log.Fatal(err)
	}
	if temporary, err = os.MkdirTemp("", "kernel"); err != nil {
		log.Fatal(err)
	}
	emulated = *programs != ""
	status := m.Run()
	for _, w := range watchers {
		w.stop()
	}
	if err := os.RemoveAll(temporary); err != nil {
		log.Fatal(err)
	}
	os.Exit(status)
}

func program(t *testing.T, name string) string {
	if *programs == "" {
		lab.Check(t, os.Chmod(temporary, 0o755))
		lab.Build(t, temporary, "./cmd/throttle-trace", "./test/job")
		*programs = temporary
	}
	return filepath.Join(*programs, name)
}

func shell(script string) *exec.Cmd { return exec.Command("sh", "-ec", script) }

func throttleTrace(t *testing.T, args ...string) *exec.Cmd {
	command := exec.Command(program(t, "throttle-trace"), args...)
	// Whether the tests were started by sudo should make no difference.
	command.Env = append(os.Environ(), "SUDO_UID=")
	return command
}
