//go:build e2e

package kernel

import (
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/crypto/bcrypt"

	"github.com/throttle-trace/throttle-trace/pkg/advice"
	"github.com/throttle-trace/throttle-trace/test/lab"
)

func TestOnHardwareIncidentsOutliveTheDaemonAndArePrivate(t *testing.T) {
	w, g := startWatcher(t), newGroup(t, 130)
	defer w.stop()
	g.start(t, false, "-work 40ms -every 500ms")
	cgroup, socket, state := "--cgroup="+string(g), "--socket="+w.socket, "--state-dir="+w.socket+".state"
	lab.Await(t, "an incident", 30*time.Second, w.saved)

	asNobody := func(flags ...string) {
		command := throttleTrace(t, append([]string{"explain", "--since=1h", cgroup, state}, flags...)...)
		command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		checkRefusal(t, command, "sudo")
	}
	asNobody(socket)
	asNobody("--socket=/no-such-socket")

	// The range is all on disk by the time of the kill.
	until := "--until=" + time.Now().Format(time.RFC3339Nano)
	time.Sleep(3 * time.Second)
	live := explain(t, cgroup, socket, "--since=1h", until)
	lab.Check(t, w.processes[0].Process.Kill())
	_ = w.processes[0].Wait()
	saved := explain(t, cgroup, socket, state, "--since=1h", until)
	if saved.Verdict != advice.Throttled || saved.CPUStallSeconds != live.CPUStallSeconds || saved.Periods != live.Periods || saved.Suggested != live.Suggested {
		t.Errorf("live %+v\nsaved %+v", live, saved)
	}
}

func (w *watcher) saved() bool {
	files, _ := os.ReadDir(w.socket + ".state/incidents")
	return len(files) > 0
}

func TestOnHardwareMetricsBehindTLSAndAPassword(t *testing.T) {
	// This server is only for its certificate, and for a client that trusts that.
	issuer, dir := httptest.NewTLSServer(nil), t.TempDir()
	defer issuer.Close()
	key, err := x509.MarshalPKCS8PrivateKey(issuer.TLS.Certificates[0].PrivateKey)
	lab.Check(t, err)
	hash, err := bcrypt.GenerateFromPassword([]byte("secret"), bcrypt.MinCost)
	lab.Check(t, err)
	lab.Write(t, dir+"/key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	lab.Write(t, dir+"/certificate", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issuer.Certificate().Raw})))
	config := lab.Write(t, dir+"/web.yaml", "tls_server_config: {cert_file: certificate, key_file: key}\nbasic_auth_users: {prometheus: '"+string(hash)+"'}\n")
	w := startWatcher(t, "--web-config="+config)
	defer w.stop()
	for start, want := range map[string]int{"https://prometheus:secret@": http.StatusOK, "https://prometheus:wrong@": http.StatusUnauthorized, "http://": http.StatusBadRequest} {
		response, err := issuer.Client().Get(strings.Replace(w.url, "http://", start, 1) + "/metrics")
		lab.Check(t, err)
		if lab.Check(t, response.Body.Close()); response.StatusCode != want {
			t.Errorf("%s: %s", start, response.Status)
		}
	}
	checkRefusal(t, throttleTrace(t, "daemon", "--web-config="+lab.Write(t, dir+"/typo.yaml", "tls: on")), "--web-config")
}
