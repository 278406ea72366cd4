//go:build e2e

package kernel

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/view"
	"github.com/throttle-trace/throttle-trace/test/lab"
)

// watcher is a daemon, and a JSON stream from it.
type watcher struct {
	processes []*exec.Cmd
	socket    string
	url       string

	mu    sync.Mutex
	lines []view.Line
}

// watchers are shared by the tests, by the daemon's flags: starting one takes long under emulation.
var watchers = map[string]*watcher{}

func watch(t *testing.T, flags ...string) *watcher {
	key := strings.Join(flags, " ")
	if watchers[key] == nil {
		watchers[key] = startWatcher(t, flags...)
	}
	return watchers[key]
}

func startWatcher(t *testing.T, flags ...string) *watcher { return startWatcherAfter(t, "", flags...) }

// startWatcherAfter has a shell prepare the daemon's process.
func startWatcherAfter(t *testing.T, script string, flags ...string) *watcher {
	w := &watcher{socket: fmt.Sprint(temporary, "/history-", time.Now().UnixNano())}
	if emulated {
		lab.Run(t, "ip", "link", "set", "lo", "up")
	}
	daemon := throttleTrace(t, append([]string{"daemon", "--listen=127.0.0.1:0", "--socket=" + w.socket, "--containerd-socket=" + temporary + "/none", "--state-dir=" + w.socket + ".state"}, flags...)...)
	daemon.Path, daemon.Args = "/bin/sh", append([]string{"sh", "-ec", script + "\n" + `exec "$@"`, "sh"}, daemon.Args...)
	w.url = "http://" + w.start(t, daemon, `listen=(\S+)`)
	w.follow(t, "--all")
	return w
}

// ask returns a second stream from the daemon, with other flags, that ends with the test.
func (w *watcher) ask(t *testing.T, flags ...string) *watcher {
	viewer := &watcher{socket: w.socket}
	t.Cleanup(viewer.stop)
	viewer.follow(t, flags...)
	return viewer
}

func (w *watcher) follow(t *testing.T, flags ...string) {
	stream := throttleTrace(t, append(flags, "-o", "json", "--socket="+w.socket)...)
	out, err := stream.StdoutPipe()
	lab.Check(t, err)
	w.start(t, stream, "through the (daemon)")
	go w.collect(out)
}

// start returns when the command's stderr has matched ready, with the match.
func (w *watcher) start(t *testing.T, command *exec.Cmd, ready string) string {
	stderr, err := command.StderrPipe()
	lab.Check(t, err)
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	lab.Check(t, command.Start())
	w.processes = append(w.processes, command)
	return lab.AwaitLine(t, stderr, ready)
}

func (w *watcher) stop() {
	for _, process := range slices.Backward(w.processes) {
		_ = process.Process.Signal(os.Interrupt)
		_ = process.Wait()
	}
}

func (w *watcher) collect(out io.Reader) {
	for decoder := json.NewDecoder(out); ; {
		var line view.Line
		if decoder.Decode(&line) != nil {
			return
		}
		w.mu.Lock()
		w.lines = append(w.lines, line)
		w.mu.Unlock()
	}
}

// linesOf returns a container's lines so far, or with "" the node's.
func (w *watcher) linesOf(g group) trace { return w.where(func(of group) bool { return of == g }) }

func (w *watcher) where(wanted func(group) bool) (lines trace) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for i := range w.lines {
		if wanted(group(w.lines[i].Cgroup)) {
			lines = append(lines, w.lines[i])
		}
	}
	return lines
}

// trace returns a container's lines, once its periods so far are final.
func (w *watcher) trace(g group) trace {
	time.Sleep(800 * time.Millisecond)
	return w.linesOf(g)
}

func (w *watcher) scrape(t *testing.T) lab.Scrape {
	return lab.ParseScrape(t, lab.Get(w.url+"/metrics"))
}

func (w *watcher) metric(t *testing.T, name string, labels ...string) (sum float64, found bool) {
	return w.scrape(t).Sum(name, labels...)
}

func (w *watcher) seconds(t *testing.T, name string, g group, labels ...string) (time.Duration, bool) {
	sum, found := w.metric(t, name, append(labels, g.label())...)
	return duration(sum), found
}

func (g group) label() string { return "cgroup=" + strconv.Quote(string(g)) }
