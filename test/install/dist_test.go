//go:build e2e

package install

import (
	"os/exec"
	"runtime"
	"strings"
	"testing"

	"github.com/throttle-trace/throttle-trace/test/lab"
)

// dpkg installs into a root of the test's own, which leaves this machine's packages alone.
func TestPackagesRunTheDemo(t *testing.T) {
	dist, unpacked, root := t.TempDir(), t.TempDir(), t.TempDir()
	lab.Run(t, lab.Root(t)+"/scripts/dist", "1.2.3", dist, "linux/"+runtime.GOARCH)
	lab.Run(t, "sh", "-c", "cd "+dist+" && sha256sum --check checksums_1.2.3.txt")
	lab.Run(t, "tar", "--extract", "--file", dist+"/throttle-trace_1.2.3_linux_"+runtime.GOARCH+".tar.gz", "--directory", unpacked)
	lab.Write(t, root+"/var/lib/dpkg/status", "")
	lab.Run(t, "dpkg", "--root="+root, "--log=/dev/null", "--force-script-chrootless", "--install", dist+"/throttle-trace_1.2.3_"+runtime.GOARCH+".deb")
	for _, dir := range []string{unpacked, root + "/usr/bin"} {
		demo := exec.Command(dir+"/throttle-trace", "demo")
		demo.Dir = "/"
		if said := lab.Output(t, demo); !strings.Contains(said, "The job is throttled") || !strings.Contains(said, "Now the same job") {
			t.Errorf("%s", said)
		}
		if said := lab.Run(t, dir+"/kubectl-throttle_trace", "--version"); said != "kubectl throttle-trace version v1.2.3" {
			t.Errorf("--version says %q", said)
		}
	}
	if unit := lab.Read(t, root+"/lib/systemd/system/throttle-trace.service"); !strings.Contains(unit, "ExecStart=/usr/bin/throttle-trace daemon") {
		t.Error(unit)
	}
	if chart := lab.Run(t, lab.Root(t)+"/scripts/helm", "template", dist+"/throttle-trace-1.2.3.tgz", "--kube-version=1.34.0"); !strings.Contains(chart, "throttle-trace:1.2.3") {
		t.Error(chart)
	}
}
