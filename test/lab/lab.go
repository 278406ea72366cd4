// Package lab gives tests real kernels in QEMU guests, and a real one-node Kubernetes cluster.
// It fetches what it needs into the user's cache, and fails the test if it cannot.
package lab

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Check fails the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Output runs a command to its end, and returns its standard output without outer space.
func Output(t testing.TB, command *exec.Cmd) string {
	t.Helper()
	output, err := command.Output()
	if failure, ok := errors.AsType[*exec.ExitError](err); ok {
		t.Fatalf("%s: %v\n%s%s", command, err, output, failure.Stderr)
	}
	Check(t, err)
	return strings.TrimSpace(string(output))
}

// Run is Output for a program and its arguments.
func Run(t testing.TB, program string, args ...string) string {
	t.Helper()
	return Output(t, exec.Command(program, args...))
}

// Background starts a command that is killed when the test ends, however it ends. The channel
// is closed when the command has exited.
func Background(t testing.TB, command *exec.Cmd) <-chan struct{} {
	t.Helper()
	if command.SysProcAttr == nil {
		command.SysProcAttr = &syscall.SysProcAttr{}
	}
	command.SysProcAttr.Pdeathsig = syscall.SIGKILL
	Check(t, command.Start())
	exited := make(chan struct{})
	go func() {
		_ = command.Wait() // callers read ProcessState
		close(exited)
	}()
	t.Cleanup(func() {
		_ = command.Process.Kill() // it may have ended
		<-exited
	})
	return exited
}

// Await waits until done is true.
func Await(t testing.TB, what string, timeout time.Duration, done func() bool) {
	t.Helper()
	start := time.Now()
	for !done() {
		if time.Since(start) > timeout {
			t.Fatalf("waited %s for %s", timeout, what)
		}
		time.Sleep(min(time.Second, 20*time.Millisecond+time.Since(start)/10))
	}
}

// Root returns the top of the checkout.
func Root(t testing.TB) string {
	return filepath.Dir(Run(t, "go", "env", "GOMOD"))
}

// PublicDir returns a temporary directory that every user can read.
func PublicDir(t testing.TB) string {
	dir, err := os.MkdirTemp("", "lab")
	Check(t, err)
	t.Cleanup(func() { Check(t, os.RemoveAll(dir)) })
	Check(t, os.Chmod(dir, 0o755))
	return dir
}

// Build compiles packages of the checkout, such as ./test/job, into dir as static programs.
func Build(t testing.TB, dir string, packages ...string) {
	goCommand(t, append([]string{"build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", dir + "/"}, packages...)...)
}

// BuildTest compiles the tests of a package, with those that only a guest may run, into a program.
func BuildTest(t testing.TB, program, pkg string) {
	goCommand(t, "test", "-c", "-trimpath", "-buildvcs=false", "-tags=e2e,guest", "-o", program, pkg)
}

func goCommand(t testing.TB, args ...string) {
	command := exec.Command("go", args...)
	command.Dir, command.Env = Root(t), append(os.Environ(), "CGO_ENABLED=0")
	Output(t, command)
}

// Need installs packages on this machine, if they are missing.
func Need(t testing.TB, packages ...string) {
	Run(t, filepath.Join(Root(t), "scripts/need"), packages...)
}

// cached returns a directory of the cache, which fill makes the first time.
func cached(t testing.TB, name string, fill func(dir string)) string {
	t.Helper()
	cache, err := os.UserCacheDir()
	Check(t, err)
	dir := filepath.Join(cache, "throttle-trace", name)
	complete := filepath.Join(dir, ".complete")
	if !Exists(complete) {
		t.Logf("fetching %s", name)
		Check(t, os.RemoveAll(dir))
		Check(t, os.MkdirAll(filepath.Dir(dir), 0o755))
		fill(dir)
		Write(t, complete, "")
	}
	return dir
}

// Write makes a file, with any directories above it.
func Write(t testing.TB, path, contents string) string {
	t.Helper()
	Check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	Check(t, os.WriteFile(path, []byte(contents), 0o644))
	return path
}

// Read returns the contents of a file.
func Read(t testing.TB, path string) string {
	t.Helper()
	contents, err := os.ReadFile(path)
	Check(t, err)
	return string(contents)
}

func tail(text string, lines int) string {
	all := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(all[max(0, len(all)-lines):], "\n")
}
