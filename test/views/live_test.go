//go:build e2e

package views

import (
	"os"
	"os/exec"
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/throttle-trace/throttle-trace/test/lab"
)

// serve runs a command until the test ends, and lets it tidy up then.
func serve(t *testing.T, program string, args ...string) (stop func()) {
	command := exec.Command(program, args...)
	command.Env = append(os.Environ(), "SUDO_UID=")
	exited := lab.Background(t, command)
	stop = func() {
		_ = command.Process.Signal(syscall.SIGTERM) // it may have ended
		<-exited
	}
	t.Cleanup(stop)
	return stop
}

func TestTopAndRecordOnThisKernel(t *testing.T) {
	dir := t.TempDir()
	lab.Build(t, dir, "./cmd/throttle-trace", "./test/job")
	throttleTrace, socket := dir+"/throttle-trace", "--socket="+lab.PublicDir(t)+"/socket"
	stopDaemon := serve(t, throttleTrace, "daemon", "--listen=127.0.0.1:0", socket, "--state-dir="+dir)
	serve(t, throttleTrace, "run", "--cpu-limit=130m", "--", dir+"/job", "-work=40ms", "-every=500ms", "-name=\x1b[2J<b>\xff")
	lab.Await(t, "the daemon", time.Minute, func() bool { return exec.Command("test", "-S", socket[len("--socket="):]).Run() == nil })

	for source, flag := range map[string]string{"the kernel": "--socket=/no-such-socket", "the daemon": socket} {
		t.Run(source, func(t *testing.T) {
			term := openTerminal(t, 120, 40, throttleTrace+" top "+flag)
			term.press("", "VERDICT")
			term.press("/ r u n - Enter", `▸/throttle-trace-run-\d+ +\d+% .* 130m .* throttled`)
			term.press("Enter", `█░(?s:.*)Spent by +`+regexp.QuoteMeta(`\x1b[2J<b>\xff`))
			term.press("C-c", "status 0")
		})
	}
	recorder := openTerminal(t, 120, 10, throttleTrace+" record "+socket+" --duration=3s -w "+dir+"/live.trace")
	recorder.press("", `\ds: \d+ containers, \d+ spans of stall`)
	recorder.press("", `ends.\nSaved .*\nstatus 0`)

	term := openTerminal(t, 120, 40, throttleTrace+" top "+socket)
	term.press("", "throttled")
	stopDaemon()
	term.press("", `the daemon .* has stopped\nstatus 1`)
}
