//go:build e2e

package kernel

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/throttle-trace/throttle-trace/pkg/view"
	"github.com/throttle-trace/throttle-trace/pkg/workload"
	"github.com/throttle-trace/throttle-trace/test/lab"
)

func sandboxes(t *testing.T) []string {
	found, err := filepath.Glob(mount.CPU + "/throttle-trace-run-*")
	lab.Check(t, err)
	return found
}

// leavesNoCgroup fails the test if it ends with a cgroup of `run` that was not there before.
func leavesNoCgroup(t *testing.T) {
	before := sandboxes(t)
	t.Cleanup(func() {
		for _, dir := range sandboxes(t) {
			if !slices.Contains(before, dir) {
				t.Errorf("%s was left behind", dir)
			}
		}
	})
}

// finish runs a command, and returns all that it did.
func finish(t *testing.T, command *exec.Cmd) (stdout, stderr string, status int) {
	var out, errOut bytes.Buffer
	command.Stdout, command.Stderr = &out, &errOut
	<-lab.Background(t, command)
	return out.String(), errOut.String(), command.ProcessState.ExitCode()
}

func TestRunReportsWhatTheCommandFelt(t *testing.T) {
	leavesNoCgroup(t)
	stdout, stderr, status := finish(t, throttleTrace(t, slices.Concat(
		[]string{"run", "-o", "json", "--cpu-limit", "0.2", "--", program(t, "job")}, strings.Fields(spinner))...))
	if status != 0 {
		t.Fatalf("status %d: %s", status, stderr)
	}
	var (
		result workload.Result
		lines  trace
		report view.Report
	)
	lab.Check(t, json.Unmarshal([]byte(stdout), &result))
	for text := range strings.Lines(stderr) {
		var line view.Line
		if lab.Check(t, json.Unmarshal([]byte(text), &line)); line.Event == "summary" {
			lab.Check(t, json.Unmarshal([]byte(text), &report))
		} else {
			lines = append(lines, line)
		}
	}
	if checkPlacement(t, lines, result); !emulated {
		within(t, "stall, and the job's own pauses", lines.cpuStalls().Overlap(result.Ran), paused(result), 0.05)
	}
	checkSpender(t, lines, "job/job")
	within(t, "the summary, and its lines", duration(report.CPUStallSeconds), lines.sum(cpuStall), 0.0001)
	if report.CPUStallSeconds > report.WallSeconds || report.CPULimitMillicores != 200 {
		t.Errorf("%+v", report)
	}
}

func TestRunActsAsTheCommandDoes(t *testing.T) {
	leavesNoCgroup(t)
	command := throttleTrace(t, "run", "--cpu-limit", "1", "sh", "-c", `read word; echo "$word $(id -u) $(id -G)"; sleep 600 & exit 7`)
	command.Stdin, command.Env = strings.NewReader("hello\n"), append(command.Env, "SUDO_UID=65534", "SUDO_GID=65534")
	stdout, stderr, status := finish(t, command)
	if stdout != "hello 65534 65534\n" || status != 7 || !strings.Contains(stderr, "killed what the command left running (processes: 1)") {
		t.Errorf("stdout %q, status %d, stderr:\n%s", stdout, status, stderr)
	}
}

func TestDemoEndsAtCtrlC(t *testing.T) {
	leavesNoCgroup(t)
	demo := throttleTrace(t, "demo")
	demo.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	reader, writer, err := os.Pipe()
	lab.Check(t, err)
	demo.Stdout = writer
	exited := lab.Background(t, demo)
	lab.Check(t, writer.Close())
	lab.AwaitLine(t, reader, "(own limit)") // so the lines are live
	lab.Check(t, syscall.Kill(-demo.Process.Pid, syscall.SIGINT))
	if <-exited; demo.ProcessState.ExitCode() != 130 {
		t.Errorf("ended with %s", demo.ProcessState)
	}
}

func TestOnHardwareDemo(t *testing.T) {
	leavesNoCgroup(t)
	stdout, stderr, status := finish(t, throttleTrace(t, "demo"))
	stalled := regexp.MustCompile(`(?m)^[\d:.]{12}  [·█░]{20} +[\d.]+ ms +[\d.]+ / 13.0 ms  own limit$`).FindAllString(stdout, -1)
	if status != 0 || len(stalled) < 8 || !strings.Contains(stdout, "held by its CPU limit of 130m") || !strings.Contains(stdout, "The job is healthy") {
		t.Errorf("status %d:\n%s%s", status, stdout, stderr)
	}
}

func TestRunRemovesWhatAKilledRunLeft(t *testing.T) {
	leavesNoCgroup(t)
	killed := throttleTrace(t, "run", "--cpu-limit", "1", "sh", "-c", "kill -9 $PPID")
	if <-lab.Background(t, killed); len(sandboxes(t)) == 0 {
		t.Fatal("kill -9 left no cgroup, so this shows nothing")
	}
	if _, stderr, status := finish(t, throttleTrace(t, "run", "--cpu-limit", "1", "no-such-program")); status != 127 {
		t.Errorf("status %d: %s", status, stderr)
	}
}

func checkRefusal(t *testing.T, command *exec.Cmd, remedy string) {
	t.Helper()
	stdout, stderr, status := finish(t, command)
	if status == 0 || stdout != "" || strings.Count(stderr, "\n") != 1 || !strings.Contains(stderr, remedy) {
		t.Errorf("%s: want one line with %q, and a failure; got status %d and %q", command, remedy, status, stdout+stderr)
	}
}

func TestWithoutPrivileges(t *testing.T) {
	socket := "--socket=/no-such-socket"
	for _, args := range [][]string{{"demo"}, {"daemon"}, {socket}, {"run", "--cpu-limit=1", "true"}} {
		command := throttleTrace(t, args...)
		command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		checkRefusal(t, command, "run with sudo")
	}
	t.Run("history", func(t *testing.T) {
		lab.Check(t, os.Chmod(temporary, 0o755))
		command := throttleTrace(t, "--socket="+watch(t).socket)
		command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		checkRefusal(t, command, "only root may read")
	})
}

func TestStreamAttachesByItself(t *testing.T) {
	g := newGroup(t, 0)
	g.child(t, "esc\x1b[31m\xff", 200).start(t, false, "-work 10ms")
	stdout, stderr, status := finish(t, throttleTrace(t, "--socket=/no-such-socket", "--duration=2s", "--cgroup", g.file("")))
	if status != 0 || !strings.Contains(stdout, "own limit         "+string(g)+`/esc\x1b[31m\xff`+"\n") || strings.Contains(stdout, "\x1b") {
		t.Errorf("status %d:\n%s%s", status, stdout, stderr)
	}
}
