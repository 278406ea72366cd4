package lab

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

// archive is apt with an index of its own over several Debian suites. The machine's sources stay as they are.
type archive struct {
	t            testing.TB
	architecture string
	options      []string
}

func openArchive(t testing.TB, architecture string) archive {
	a := archive{t: t, architecture: architecture}
	// Unstable drops packages within days, so the index is renewed daily.
	name := "apt-" + architecture + "/" + time.Now().Format(time.DateOnly)
	a.use(cached(t, name, func(dir string) {
		Check(t, os.RemoveAll(filepath.Dir(dir)))
		Need(t, "debian-archive-keyring")
		var sources strings.Builder
		mirror := debianMirror(t)
		for _, suite := range []string{"bullseye", "bookworm", "bookworm-backports", "trixie", "trixie-backports", "sid"} {
			fmt.Fprintf(&sources, "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] %s %s main\n", mirror, suite)
		}
		Write(t, dir+"/sources.list", sources.String())
		Check(t, os.MkdirAll(dir+"/lists/partial", 0o755))
		a.use(dir)
		Output(t, a.command("apt-get", "update"))
	}))
	return a
}

// debianMirror is the machine's own or, on Ubuntu, the one that debootstrap would use.
func debianMirror(t testing.TB) string {
	if own := strings.Fields(Run(t, "apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian")); len(own) > 0 {
		return own[0]
	}
	Need(t, "debootstrap")
	match := regexp.MustCompile(`(?m)^DEF_MIRROR="(.+)"`).FindStringSubmatch(Read(t, "/usr/sbin/debootstrap"))
	if match == nil {
		t.Fatal("found no Debian mirror, in apt's sources or in debootstrap")
	}
	return match[1]
}

func (a *archive) use(dir string) {
	a.options = []string{"-qq"}
	for _, option := range []string{
		"Dir::Etc::SourceList=" + dir + "/sources.list", "Dir::Etc::SourceParts=" + dir + "/none", "Dir::State::Lists=" + dir + "/lists",
		"Dir::Cache=" + dir, "Dir::Cache::pkgcache=pkgcache.bin", "Dir::Cache::srcpkgcache=srcpkgcache.bin",
		"APT::Architecture=" + a.architecture, "APT::Architectures=" + a.architecture, "Acquire::Languages=none", "APT::Sandbox::User=root",
	} {
		a.options = append(a.options, "-o", option)
	}
}

func (a archive) command(program string, args ...string) *exec.Cmd {
	return exec.Command(program, slices.Concat(a.options, args)...)
}

// names lists the packages that begin with prefix.
func (a archive) names(prefix string) []string {
	return strings.Fields(Output(a.t, a.command("apt-cache", "pkgnames", prefix)))
}

// unpack puts the files of packages into dir, without installing them.
func (a archive) unpack(dir string, packages ...string) {
	download := a.command("apt-get", append([]string{"download"}, packages...)...)
	download.Dir = a.t.TempDir()
	Output(a.t, download)
	debs, err := filepath.Glob(download.Dir + "/*.deb")
	Check(a.t, err)
	for _, deb := range debs {
		Run(a.t, "dpkg-deb", "--extract", deb, dir)
	}
}

// Unpacked returns a directory that holds the files of packages from a Debian suite.
func Unpacked(t testing.TB, suite string, packages ...string) string {
	return cached(t, packages[0]+"-"+suite, func(dir string) {
		var pinned []string
		for _, name := range packages {
			pinned = append(pinned, name+"/"+suite)
		}
		openArchive(t, "amd64").unpack(dir, pinned...)
	})
}
