//go:build e2e && guest

package kernel

import (
	"strings"
	"testing"
	"time"

	"github.com/throttle-trace/throttle-trace/test/lab"
)

func TestFullDiskCostsOnlyHistory(t *testing.T) {
	disk := t.TempDir()
	lab.Output(t, shell("mount -t tmpfs -o size=64k none "+disk+"; head -c 65536 /dev/zero >"+disk+"/filler"))
	defer lab.Output(t, shell("umount --lazy "+disk))
	w, g := startWatcher(t, "--state-dir="+disk), newGroup(t, 130)
	defer w.stop()
	g.start(t, false, "-work 40ms -every 500ms")
	lab.Await(t, "a failure to be counted", time.Minute, func() bool {
		return strings.Contains(lab.Get(w.url+"/metrics"), "throttle_trace_incident_write_failures_total 1")
	})
	before, _ := w.seconds(t, "cpu_stall_seconds_total", g)
	stdout, stderr, status := finish(t, throttleTrace(t, "explain", "--since=1h", "--cgroup="+string(g), "--socket="+w.socket))
	if status != 0 || !strings.Contains(stdout, "stood still") || !strings.Contains(stderr, "no space left on device") {
		t.Errorf("status %d:\n%s%s", status, stderr, stdout)
	}
	lab.Await(t, "more stall", time.Minute, func() bool {
		now, _ := w.seconds(t, "cpu_stall_seconds_total", g)
		return now > before
	})
}
