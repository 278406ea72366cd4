//go:build e2e

package cost

import (
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/throttle-trace/throttle-trace/bench/stats"
	"github.com/throttle-trace/throttle-trace/pkg/view"
	"github.com/throttle-trace/throttle-trace/test/lab"
)

// timeCommands reports the median of three runs of each command, start to end, on what a daemon has gathered.
func timeCommands(b *testing.B, socket string, one lab.Cgroup) {
	saved := b.TempDir() + "/saved"
	command := func(line string) *exec.Cmd {
		return exec.Command(program(b, "throttle-trace"), strings.Fields(strings.NewReplacer(
			"DAEMON", "--socket="+socket, "ONE", "--cgroup="+string(one), "SAVED", saved, "NEW", b.TempDir()+"/new").Replace(line))...)
	}
	lab.Output(b, command("record DAEMON --since=10m -w SAVED"))
	for name, line := range map[string]string{
		"version": "--version", "doctor": "doctor", "run": "run --cpu-limit=1 -- true",
		"top": "top DAEMON", "explain-one": "explain DAEMON ONE", "explain-all": "explain DAEMON",
		"stream-past": "DAEMON --since=10m", "record-past": "record DAEMON --since=10m -w NEW", "report": "report DAEMON -w NEW",
		"replay": "--from=SAVED -o=json", "top-from": "top --from=SAVED", "explain-one-from": "explain --from=SAVED ONE",
	} {
		var runs []time.Duration
		for range 3 {
			run, began := command(line), time.Now()
			lab.Check(b, run.Run())
			runs = append(runs, time.Since(began))
		}
		b.ReportMetric(view.Milliseconds(stats.Quantile(runs, 0.5)), "command:"+name+"-ms")
	}
}
