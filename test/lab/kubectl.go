package lab

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

// Command returns a kubectl command with the administrator's rights.
func (c *Cluster) Command(args ...string) *exec.Cmd {
	return exec.Command(c.programs["kubectl"], append([]string{"--kubeconfig=" + c.kubeconfig(), "--cache-dir=" + c.Dir + "/kubectl"}, args...)...)
}

// Helm runs a command that must succeed.
func (c *Cluster) Helm(t *testing.T, args ...string) string {
	t.Helper()
	command := exec.Command(Root(t)+"/scripts/helm", append([]string{"--kubeconfig=" + c.kubeconfig()}, args...)...)
	command.Env = append(os.Environ(), "HELM_CACHE_HOME="+c.Dir+"/helm")
	return Output(t, command)
}

// Plugin returns a command that kubectl hands to a plugin in dir, with the administrator's kubeconfig.
func (c *Cluster) Plugin(dir string, args ...string) *exec.Cmd {
	command := exec.Command(c.programs["kubectl"], args...)
	command.Env = append(os.Environ(), "PATH="+dir, "KUBECONFIG="+c.kubeconfig())
	return command
}

// Kubectl runs a command that must succeed.
func (c *Cluster) Kubectl(t *testing.T, args ...string) string {
	t.Helper()
	return Output(t, c.Command(args...))
}

// Apply applies a manifest.
func (c *Cluster) Apply(t *testing.T, manifest string) {
	t.Helper()
	apply := c.Command("apply", "--filename=-")
	apply.Stdin = strings.NewReader(manifest)
	Output(t, apply)
}

// Await waits until a kubectl command succeeds.
func (c *Cluster) Await(t *testing.T, what string, args ...string) {
	t.Helper()
	c.Until(t, what, StartTimeout, func() bool { return c.Command(args...).Run() == nil })
}

// Until waits until done is true, and gives up at once if the node dies.
func (c *Cluster) Until(t *testing.T, what string, timeout time.Duration, done func() bool) {
	t.Helper()
	Await(t, what, timeout, func() bool {
		if c.Node != nil && c.Node.Died() {
			t.Fatal(c.Node.death())
		}
		return done()
	})
}

// PatchAs sends a JSON patch with a token's rights, and returns the status and body of the answer.
func (c *Cluster) PatchAs(t *testing.T, token, path, patch string) string {
	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM([]byte(Read(t, c.authority())))
	request, err := http.NewRequest(http.MethodPatch, "https://"+hostAddress+path, strings.NewReader(patch))
	Check(t, err)
	request.Header = http.Header{"Authorization": {"Bearer " + token}, "Content-Type": {"application/json-patch+json"}}
	response, err := (&http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}}).RoundTrip(request)
	Check(t, err)
	defer func() { Check(t, response.Body.Close()) }()
	body, err := io.ReadAll(response.Body)
	Check(t, err)
	return response.Status + " " + string(body)
}
