//go:build e2e

package cost

import (
	"compress/gzip"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/throttle-trace/throttle-trace/test/lab"
)

// agent is the daemon or cAdvisor.
type agent struct {
	lab.Process
	name, url string
	// ready is how long it took to listen.
	ready  time.Duration
	exited <-chan struct{}
}

func startAgent(b *testing.B, name string, command *exec.Cmd) *agent {
	log, err := command.StderrPipe()
	lab.Check(b, err)
	began := time.Now()
	a := &agent{name: name, exited: lab.Background(b, command), Process: lab.Process(command.Process.Pid)}
	a.url, a.ready = "http://"+lab.AwaitLine(b, log, `listen=(\S+)`)+"/metrics", time.Since(began)
	return a
}

// startDaemon leaves it its defaults, but for where it listens and keeps its files. It returns the history socket too.
func (n *node) startDaemon(b *testing.B) (*agent, string) {
	dir := b.TempDir()
	return startAgent(b, "ours", exec.Command(program(b, "throttle-trace"), "daemon",
		"--listen=127.0.0.1:0", "--socket="+dir+"/history", "--state-dir="+dir, "--containerd-socket="+n.socket(b))), dir + "/history"
}

func (n *node) startCadvisor(b *testing.B, name string, flags ...string) *agent {
	return startAgent(b, name, exec.Command(program(b, "cadvisor"), append(flags, "-containerd="+n.socket(b))...))
}

func (a *agent) stop(b *testing.B) {
	a.Signal(b, unix.SIGTERM)
	<-a.exited
}

// scrape asks for compression, as Prometheus does. The time ends with the last byte, before unpacking.
func (a *agent) scrape(b *testing.B) (text string, took time.Duration) {
	request, err := http.NewRequestWithContext(b.Context(), http.MethodGet, a.url, nil)
	lab.Check(b, err)
	request.Header.Set("Accept-Encoding", "gzip")
	began := time.Now()
	response, err := (&http.Client{Timeout: 5 * time.Minute}).Do(request)
	lab.Check(b, err)
	packed, err := io.ReadAll(response.Body)
	took = time.Since(began)
	lab.Check(b, err)
	lab.Check(b, response.Body.Close())
	reader, err := gzip.NewReader(strings.NewReader(string(packed)))
	lab.Check(b, err)
	unpacked, err := io.ReadAll(reader)
	lab.Check(b, err)
	return string(unpacked), took
}

// spent is its CPU time so far.
type spent struct {
	process, hooks time.Duration
}

func (a *agent) spent(b *testing.B) spent { return spent{a.CPU(b), a.BPF(b).RunTime} }

func (a *agent) mebibytes(b *testing.B) float64 {
	return float64(a.Resident(b, "VmRSS")+a.BPF(b).MapBytes) / (1 << 20)
}
