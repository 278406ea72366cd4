//go:build e2e

package kernel

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
	"github.com/throttle-trace/throttle-trace/pkg/workload"
	"github.com/throttle-trace/throttle-trace/test/lab"
)

// group is the path of a cgroup that a test made.
type group string

// groups counts them, to keep their paths apart.
var groups int

// newGroup makes a cgroup, under a parent of its own, that is removed when the test ends.
// millicores is 0 for no limit.
func newGroup(t *testing.T, millicores int) group {
	groups++
	return group("").child(t, fmt.Sprint("throttle-trace-test-", os.Getpid(), "-", groups), 0).child(t, path.Base(t.Name()), millicores)
}

// newPod makes a cgroup that is named as a kubelet would, so that each child is a container.
func newPod(t *testing.T) group {
	return newGroup(t, 0).child(t, "kubepods", 0).child(t, "pod1", 0)
}

func (g group) child(t *testing.T, name string, millicores int) group {
	if g != "" && mount.V2() {
		g.write(t, "cgroup.subtree_control", "+cpu")
	}
	child := group(path.Join("/", string(g), name))
	lab.MakeCgroup(t, child.file(""))
	if millicores > 0 {
		child.limit(t, time.Duration(millicores)*100*time.Microsecond, 100*time.Millisecond)
	}
	return child
}

func (g group) file(name string) string { return path.Join(mount.CPU, string(g), name) }

func (g group) cgroup() lab.Cgroup { return lab.Cgroup(g.file("")) }

func (g group) write(t *testing.T, name, value string) { g.cgroup().Set(t, name, value) }

func (g group) limit(t *testing.T, quota, period time.Duration) { g.cgroup().Limit(t, quota, period) }

// job is a running test/job.
type job struct {
	command *exec.Cmd
	output  bytes.Buffer
	exited  <-chan struct{}
}

// enter is how a shell script begins that is to run in the cgroup.
func (g group) enter() string {
	script := "echo $$ >'" + g.file("cgroup.procs") + "'; "
	if memory := path.Join(mount.Memory, string(g), "cgroup.procs"); !mount.V2() && lab.Exists(memory) {
		script += "echo $$ >'" + memory + "'; "
	}
	return script
}

// start runs test/job in the cgroup. With pinned, it and all like it share one CPU.
func (g group) start(t *testing.T, pinned bool, args string) *job {
	return startJob(t, g.enter(), pinned, args)
}

// startThreads puts only the job's working threads into the cgroup. The Go runtime's own
// threads would be throttled too, and the job's clock cannot vouch for those.
func (g group) startThreads(t *testing.T, pinned bool, args string) *job {
	if !mount.V2() {
		return startJob(t, "", pinned, args+" -join '"+g.file("tasks")+"'")
	}
	// On v2 the process goes into a domain, and each cgroup on the way down must be threaded.
	way := g
	for path.Dir(string(way)) != "/" {
		way = group(path.Dir(string(way)))
	}
	domain := way
	for name := range strings.SplitSeq(strings.TrimPrefix(string(g), string(domain)+"/"), "/") {
		way = group(path.Join(string(way), name))
		way.write(t, "cgroup.type", "threaded")
	}
	return domain.start(t, pinned, args+" -join '"+g.file("cgroup.threads")+"'")
}

func startJob(t *testing.T, script string, pinned bool, args string) *job {
	script += "exec "
	if pinned {
		script += "taskset 1 "
	}
	j := &job{command: shell(script + program(t, "job") + " " + args)}
	j.command.Stdout, j.command.Stderr = &j.output, os.Stderr
	j.exited = lab.Background(t, j.command)
	return j
}

func (j *job) wait(t *testing.T) {
	if <-j.exited; !j.command.ProcessState.Success() {
		t.Fatalf("the job ended with %s", j.command.ProcessState)
	}
}

// result waits for a job that works, and returns what it saw by its own clock.
func (j *job) result(t *testing.T) (result workload.Result) {
	j.wait(t)
	lab.Check(t, json.Unmarshal(j.output.Bytes(), &result))
	return result
}

func paused(result workload.Result) time.Duration { return result.Pauses.Overlap(result.Ran) }

func epoch(wall time.Time) stall.Time { return stall.Time(wall.UnixNano()) }

// within checks a figure against the truth, and logs both.
func within(t *testing.T, what string, got, truth time.Duration, tolerance float64) {
	t.Helper()
	off := float64(got-truth) / float64(truth)
	report := t.Logf
	if ok := off >= -tolerance && off <= tolerance; !ok {
		report = t.Errorf
	}
	report("%s: %v against %v (%+.2f%%, allowed %g%%)", what, got.Round(10*time.Microsecond), truth.Round(10*time.Microsecond), 100*off, 100*tolerance)
}
