//go:build e2e && guest

package kernel

import (
	"encoding/json"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/doctor"
	"github.com/throttle-trace/throttle-trace/test/lab"
)

func examine(t *testing.T, command *exec.Cmd) (map[string]doctor.Status, int) {
	stdout, _, status := finish(t, command)
	var findings []doctor.Finding
	lab.Check(t, json.Unmarshal([]byte(stdout), &findings))
	statuses := map[string]doctor.Status{}
	for _, finding := range findings {
		if statuses[finding.Check] = finding.Status; finding.Status != doctor.OK && finding.Remedy == "" {
			t.Errorf("no remedy: %+v", finding)
		}
	}
	return statuses, status
}

func TestDoctor(t *testing.T) {
	statuses, status := examine(t, throttleTrace(t, "doctor", "-o=json"))
	unlessLimited := map[bool]doctor.Status{true: doctor.OK, false: doctor.Limited}
	want := map[string]doctor.Status{
		"cgroups": unlessLimited[mount.V2()], "PSI": unlessLimited[lab.Exists("/proc/pressure")], "runtime": doctor.Limited, "in-place resize": doctor.Unknown,
	}
	for check, got := range statuses {
		if expected, special := want[check]; got != expected && (special || got != doctor.OK) {
			t.Errorf("%s is %s", check, got)
		}
	}
	if status != 0 || len(statuses) != 13 {
		t.Errorf("status %d: %v", status, statuses)
	}
}

// Debian builds no kernel without BTF, so it is hidden from the process.
func TestWithoutBTF(t *testing.T) {
	hidden := func(args string) *exec.Cmd {
		return exec.Command("unshare", "--mount", "sh", "-ec", `mount -t tmpfs none /sys/kernel/btf; exec "$0" `+args, program(t, "throttle-trace"))
	}
	checkRefusal(t, hidden("demo"), "CONFIG_DEBUG_INFO_BTF=y")
	if statuses, status := examine(t, hidden("doctor -o json")); status != 1 || statuses["BTF"] != doctor.Failed {
		t.Errorf("status %d: %v", status, statuses)
	}
}

// This is for guests with cgroup v1, or with PSI off.
func TestOnLesserNodeWhatIsMissingIsAbsent(t *testing.T) {
	both, g := watchMemory(t), newGroup(t, 500)
	g.setMemory(t, "memory.max", 32)
	g.start(t, true, "-for 3s -memory read -file "+coldFile(t, 48)).wait(t)
	time.Sleep(2500 * time.Millisecond) // for a sample
	both["bpf"].linesOf(g).checkCauses(t, "memory-max", "refault", "own-limit")
	for source, w := range both {
		for metric, want := range map[string]bool{
			"cpu_stall_seconds_total": true, "reclaim_seconds_total": true, "memory_stall_seconds_total": source == "bpf",
			"pressure_seconds_total": false, "cpu_contention_seconds_total": false,
		} {
			if value, found := w.seconds(t, metric, g); found != want || (want && value == 0) {
				t.Errorf("%s: %s is %v (present: %v)", source, metric, value, found)
			}
		}
		if _, found := w.metric(t, "node_pressure_seconds_total"); found == mount.V2() {
			t.Errorf("%s: node pressure is present: %v", source, found)
		}
	}
}

func TestRunUnderAMemoryLimit(t *testing.T) {
	leavesNoCgroup(t)
	_, stderr, status := finish(t, throttleTrace(t, "run", "--memory-limit=32Mi", "--", program(t, "job"), "-memory=grow", "-mib=256"))
	if status != 137 || !strings.Contains(stderr, "The command was OOM-killed: job") || !strings.Contains(stderr, "own limit 32Mi") {
		t.Errorf("status %d:\n%s", status, stderr)
	}
	if left, _ := filepath.Glob(mount.Memory + "/throttle-trace-run-*"); len(left) > 0 {
		t.Errorf("%s was left behind", left)
	}
}
