//go:build e2e

package kernel

import (
	"bufio"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
	"github.com/throttle-trace/throttle-trace/pkg/view"
	"github.com/throttle-trace/throttle-trace/test/lab"
)

// watcher is a daemon, and a JSON stream from it. Starting one takes long under emulation,
// so the tests share it.
type watcher struct {
	processes []*exec.Cmd
	socket    string
	url       string
	ready     bool

	mu    sync.Mutex
	lines []view.Line
}

var shared *watcher

func watch(t *testing.T) *watcher {
	if shared != nil {
		if !shared.ready {
			t.Fatal("the daemon did not start")
		}
		return shared
	}
	w := &watcher{socket: temporary + "/history.sock"}
	shared = w
	if emulated {
		lab.Run(t, "ip", "link", "set", "lo", "up")
	}
	daemon := throttleTrace(t, "daemon", "--listen=127.0.0.1:0", "--socket="+w.socket, "--containerd-socket="+temporary+"/none")
	w.url = "http://" + w.start(t, daemon, `listen=(\S+)`)
	stream := throttleTrace(t, "--all", "-o", "json", "--socket="+w.socket)
	out, err := stream.StdoutPipe()
	lab.Check(t, err)
	w.start(t, stream, "through the (daemon)")
	go w.collect(out)
	w.ready = true
	return w
}

// start returns when the command's stderr has matched ready, with the match.
func (w *watcher) start(t *testing.T, command *exec.Cmd, ready string) string {
	stderr, err := command.StderrPipe()
	lab.Check(t, err)
	command.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	lab.Check(t, command.Start())
	w.processes = append(w.processes, command)
	return awaitLine(t, stderr, ready)
}

// awaitLine returns the first group of the first line that matches, and discards the rest.
func awaitLine(t *testing.T, r io.Reader, pattern string) string {
	t.Helper()
	var said strings.Builder
	for lines := bufio.NewScanner(r); lines.Scan(); {
		if match := regexp.MustCompile(pattern).FindStringSubmatch(lines.Text()); match != nil {
			go func() { _, _ = io.Copy(io.Discard, r) }()
			return match[1]
		}
		said.WriteString(lines.Text() + "\n")
	}
	t.Fatalf("no line matched %q in:\n%s", pattern, &said)
	return ""
}

func stopDaemon() {
	if shared == nil {
		return
	}
	for _, process := range slices.Backward(shared.processes) {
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

// trace is the stream's lines for one container.
type trace []view.Line

// trace returns a container's lines, once all that has happened so far is final.
func (w *watcher) trace(g group) trace {
	time.Sleep(time.Second)
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(w.lines), func(line view.Line) bool { return line.Cgroup != string(g) })
}

// stalls returns the spans whose cause has the given suffix.
func (lines trace) stalls(cause string) (set stall.Set) {
	for _, line := range lines {
		for _, span := range line.Stalls {
			if strings.HasSuffix(span.Cause, cause) {
				set.Add(stall.Interval{Start: epoch(span.Start), End: epoch(span.End)})
			}
		}
	}
	return set
}

func (lines trace) cpuStalls() stall.Set { return lines.stalls("-limit") }

func (lines trace) sum(field func(view.Line) *float64) (total time.Duration) {
	for _, line := range lines {
		if seconds := field(line); seconds != nil {
			total += time.Duration(*seconds * float64(time.Second))
		}
	}
	return total
}

func cpuStall(line view.Line) *float64     { return line.CPUStallSeconds }
func cpuThrottled(line view.Line) *float64 { return line.CPUThrottledSeconds }
func cpuUsed(line view.Line) *float64      { return line.CPUUsedSeconds }

// metric sums the series of a metric whose labels contain all the given texts.
func (w *watcher) metric(t *testing.T, name string, labels ...string) (sum float64, found bool) {
	for line := range strings.Lines(lab.Get(w.url + "/metrics")) {
		if strings.HasPrefix(line, "throttle_trace_"+name+"{") && !slices.ContainsFunc(labels, func(label string) bool { return !strings.Contains(line, label) }) {
			value, err := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndex(line, " "):]), 64)
			lab.Check(t, err)
			sum, found = sum+value, true
		}
	}
	return sum, found
}

func (w *watcher) seconds(t *testing.T, name string, g group, labels ...string) (time.Duration, bool) {
	sum, found := w.metric(t, name, append(labels, g.label())...)
	return time.Duration(sum * float64(time.Second)), found
}

func (g group) label() string { return "cgroup=" + strconv.Quote(string(g)) }
