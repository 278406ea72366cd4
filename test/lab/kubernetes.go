package lab

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const (
	kubernetesVersion = "1.34.3"
	officialRelease   = "https://dl.k8s.io/release/v" + kubernetesVersion + "/bin/linux/amd64"
)

// kubernetesPrograms returns the path of each program: from PATH if all are there, else from
// conda-forge, else from the official release.
func kubernetesPrograms(t testing.TB) map[string]string {
	names := []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kubectl"}
	paths := map[string]string{}
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			paths[name] = path
		}
	}
	if len(paths) == len(names) {
		return paths
	}
	dir := cached(t, "kubernetes-"+kubernetesVersion, func(dir string) {
		if _, err := exec.LookPath("micromamba"); err == nil {
			pin := "=" + kubernetesVersion
			Run(t, "micromamba", "create", "--quiet", "--yes", "--prefix", dir, "--channel", "conda-forge",
				"kubernetes-server"+pin, "kubernetes-node"+pin, "kubernetes-client"+pin)
			return
		}
		for _, name := range names {
			Check(t, download(officialRelease+"/"+name, filepath.Join(dir, "bin", name)))
		}
	})
	for _, name := range names {
		paths[name] = filepath.Join(dir, "bin", name)
	}
	return paths
}

// download saves a program only if it matches the checksum published beside it.
func download(url, path string) error {
	checksum, err := fetch(url + ".sha256")
	if err != nil {
		return err
	}
	program, err := fetch(url)
	if err != nil {
		return err
	}
	sum := sha256.Sum256(program)
	if want, _, _ := strings.Cut(strings.TrimSpace(string(checksum)), " "); want != hex.EncodeToString(sum[:]) {
		return fmt.Errorf("%s does not match its checksum", url)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, program, 0o755)
}

func fetch(url string) ([]byte, error) {
	response, err := http.Get(url)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", url, response.Status)
	}
	return io.ReadAll(response.Body)
}

// Get returns the body of a page, or "" if there is none.
func Get(url string) string {
	body, _ := fetch(url)
	return string(body)
}
