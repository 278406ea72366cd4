//go:build e2e

// Package install builds the committed source as a user would, on a machine with Go and no clang.
package install

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/throttle-trace/throttle-trace/test/lab"
)

const module = "github.com/throttle-trace/throttle-trace"

// goAlone runs go with no other program on PATH, so with no C compiler.
func goAlone(t *testing.T, dir string, env []string, args ...string) {
	command := exec.Command("go", args...)
	command.Dir = dir
	command.Env = append(append(os.Environ(), "PATH=/nowhere", "CGO_ENABLED="), env...)
	lab.Output(t, command)
}

func checkTraces(t *testing.T, binary string) {
	command := exec.Command(binary, "run", "--cpu-limit=100m", "--", "timeout", "1", "sh", "-c", "while :; do :; done")
	report, _ := command.CombinedOutput()
	if !strings.Contains(string(report), "/ 10.0 ms  own limit") {
		t.Errorf("%s", report)
	}
}

// git trusts the checkout although the tests run as root.
func git(t *testing.T, args ...string) {
	config := lab.Write(t, t.TempDir()+"/config", "[safe]\ndirectory = *\n")
	command := exec.Command("git", args...)
	command.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+config)
	lab.Output(t, command)
}

func TestFromAClone(t *testing.T) {
	dir := t.TempDir()
	git(t, "clone", "--quiet", "file://"+lab.Root(t), dir+"/clone")
	goAlone(t, dir+"/clone", []string{"GOBIN=" + dir}, "install", "-buildvcs=false", "./cmd/throttle-trace")
	checkTraces(t, dir+"/throttle-trace")
}

// The commit is published on a module proxy made of files. The module cache serves the rest.
func TestGoInstallAtAVersion(t *testing.T) {
	dir, version := t.TempDir(), fmt.Sprintf("v0.0.%d", time.Now().Unix())
	published := filepath.Join(dir, "proxy", module, "@v", version)
	lab.Write(t, filepath.Dir(published)+"/list", version+"\n")
	lab.Write(t, published+".info", fmt.Sprintf(`{"Version": %q}`, version))
	lab.Write(t, published+".mod", lab.Read(t, lab.Root(t)+"/go.mod"))
	git(t, "-C", lab.Root(t), "archive", "--format=zip", "--prefix="+module+"@"+version+"/", "--output="+published+".zip", "HEAD", ":!bench") // a module of its own

	lab.Run(t, "go", "mod", "download")
	cache := lab.Run(t, "go", "env", "GOMODCACHE")
	t.Cleanup(func() {
		copies, _ := filepath.Glob(filepath.Join(cache, "cache/download", module, "@v", version+".*"))
		for _, path := range append(copies, filepath.Join(cache, module+"@"+version)) {
			lab.Check(t, os.RemoveAll(path))
		}
	})
	// The checksum database knows nothing of this version, and go.sum has vouched for the rest.
	proxies := "file://" + dir + "/proxy,file://" + cache + "/cache/download"
	goAlone(t, dir, []string{"GOBIN=" + dir, "GOPROXY=" + proxies, "GOSUMDB=off"}, "install", module+"/cmd/throttle-trace@"+version)
	checkTraces(t, dir+"/throttle-trace")
	if said := lab.Run(t, dir+"/throttle-trace", "--version"); !strings.HasSuffix(said, version) {
		t.Errorf("--version says %q", said)
	}
}
