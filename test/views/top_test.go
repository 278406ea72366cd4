//go:build e2e

package views

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/throttle-trace/throttle-trace/test/lab"
)

// terminal is a tmux server of the test's own.
type terminal struct {
	*testing.T
	socket string
}

func openTerminal(t *testing.T, width, height int, command string) terminal {
	lab.Need(t, "tmux")
	term := terminal{t, lab.PublicDir(t) + "/tmux"}
	term.tmux("-u", "-f", os.DevNull, "new-session", "-d", "-x", fmt.Sprint(width), "-y", fmt.Sprint(height), command+"; echo status $?; sleep 600")
	t.Cleanup(func() { term.tmux("kill-server") })
	return term
}

func (t terminal) tmux(args ...string) string {
	command := exec.Command("tmux", append([]string{"-S", t.socket}, args...)...)
	command.Env = append(os.Environ(), "LANG=C.UTF-8", "TZ=UTC", "TMUX=")
	out, err := command.Output()
	lab.Check(t, err)
	return string(out)
}

// press sends keys, and returns the screen once it matches a pattern.
func (t terminal) press(keys, pattern string) string {
	t.Helper()
	if keys != "" {
		t.tmux(append([]string{"send-keys"}, strings.Fields(keys)...)...)
	}
	for deadline := time.Now().Add(10 * time.Second); ; time.Sleep(50 * time.Millisecond) {
		if screen := t.tmux("capture-pane", "-p"); regexp.MustCompile(pattern).MatchString(screen) {
			return screen
		} else if time.Now().After(deadline) {
			t.Fatalf("after %q, want %s in:\n%s", keys, pattern, screen)
		}
	}
}

func (t terminal) inColour() string { return t.tmux("capture-pane", "-p", "-e") }

func TestTopInATerminal(t *testing.T) {
	dir, throttleTrace := workDir(t), program(t)
	recording := record(t, dir+"/top.trace", 90*time.Second, shop())
	for _, size := range [][2]int{{80, 24}, {200, 50}} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			term := openTerminal(t, size[0], size[1], throttleTrace+" top --from "+recording)
			save := func(name string) { lab.Write(t, fmt.Sprintf("%s/top-%s-%d.ansi", dir, name, size[0]), term.inColour()) }
			term.press("", `03:01:0\d`)
			term.press("Right Space", `03:01:1\d +paused`)
			list := term.press("", `VERDICT *\n▸\S*api-\S+ +[\d.]+% .*[▁-█].* \d+ ms +\d+% +500m .* throttled\n(?s:.*)healthy(?s:.*)q quit`)
			save("list")
			if time.Sleep(1500 * time.Millisecond); term.press("", "paused") != list || strings.Contains(list, "…\n") {
				t.Errorf("it moves while paused, or does not fit:\n%s", list)
			}
			term.press("Enter", `It is throttled(?s:.*)03:01:\d\d .*█░(?s:.*)Remedy: raise the CPU limit`)
			save("detail")
			term.press("Down Down Down Down Down", `Spent by +java/http-worker x8 68%`)
			term.press("End", `the smallest that is safely`)
			term.press("Escape", `VERDICT`)
			term.press("s s s s", `VERDICT *\n.\S*api-.*\n.\S*cart-.*\n.\S*mailer-`)
			if screen := term.press("/ w e b Enter", `VERDICT *\n▸\S*web-.*\n.\S*web-.*\n\n`); strings.Contains(screen, "api-") {
				t.Errorf("the filter left others:\n%s", screen)
			}
			term.press("Escape", "api-")
			term.press("Right Right Right", `03:01:30(?s:.*)oom-killed`)
			term.press("q", "status 0")
		})
	}
}

func TestTopKeepsNamesAsTextAndHeedsNoColor(t *testing.T) {
	throttleTrace, recording := program(t), record(t, t.TempDir()+"/odd.trace", time.Minute, []workload{hostileWorkload()})
	term := openTerminal(t, 200, 50, "NO_COLOR=1 "+throttleTrace+" top --from "+recording)
	title := term.tmux("display", "-p", "#{pane_title}")
	term.press("", regexp.QuoteMeta(`/\x1b]0;x\x07\x1b[31m`))
	term.press("Enter", `Spent by .*java/`+regexp.QuoteMeta(`/\x1b]0;x\x07\x1b[31m`))
	if screen := term.inColour(); regexp.MustCompile(`\x1b\[(\d+;)*3\d`).MatchString(strings.ReplaceAll(screen, "\x1b[39m", "")) || term.tmux("display", "-p", "#{pane_title}") != title {
		t.Errorf("the screen has colours, or a new title:\n%q", screen)
	}
	for _, command := range []string{"top", "top -o json", "explain", "--threads", "-o json", "--since 2026-01-01"} {
		if out := lab.Run(t, "sh", "-c", throttleTrace+" "+command+" --from "+recording); strings.ContainsAny(out, "\x1b\a") || !utf8.ValidString(out) || !strings.Contains(out, `x1b]0`) {
			t.Errorf("%s printed %.500q", command, out)
		}
	}
}

func TestAClosedPipeEndsItQuietly(t *testing.T) {
	recording := record(t, t.TempDir()+"/long.trace", 10*time.Minute, shop())
	if out, err := exec.Command("sh", "-c", program(t)+" --all --from "+recording+" | head -1").CombinedOutput(); err != nil || strings.Count(string(out), "\n") != 1 {
		t.Errorf("%v\n%s", err, out)
	}
}
