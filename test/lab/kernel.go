package lab

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// kernelDir returns the newest Debian kernel of a series, such as 6.12. The directory holds
// vmlinuz, lib/modules, and in early/ the modules that reach the root, in loading order.
func kernelDir(t testing.TB, series, architecture string) string {
	Need(t, "cpio", "kmod", "e2fsprogs", "xz-utils", "iproute2")
	return cached(t, "kernel-"+series+"-"+architecture, func(dir string) {
		apt := openArchive(t, architecture)
		release := newestRelease(t, apt, series)
		if slices.Contains(apt.names("linux-binary-"+release), "linux-binary-"+release) {
			apt.unpack(dir, "linux-binary-"+release, "linux-modules-"+release)
		} else {
			apt.unpack(dir, "linux-image-"+release)
		}
		if _, err := os.Stat(dir + "/lib"); err != nil {
			Check(t, os.Symlink("usr/lib", dir+"/lib"))
		}
		images := strings.Fields(Run(t, "find", dir, "-type", "f", "-name", "vmlinuz*"))
		if len(images) == 0 {
			t.Fatalf("the packages of %s hold no kernel image", release)
		}
		Check(t, os.Link(images[0], dir+"/vmlinuz"))
		Run(t, "depmod", "--basedir", dir, release)
		gatherEarlyModules(t, dir, release)
	})
}

func newestRelease(t testing.TB, apt archive, series string) string {
	pattern := regexp.MustCompile(`^linux-image-(` + regexp.QuoteMeta(series) + `\.(\d+)(?:-(\d+)|\+deb1[23])-` + apt.architecture + `)$`)
	newest, newestRank := "", -1
	for _, name := range apt.names("linux-image-" + series + ".") {
		if match := pattern.FindStringSubmatch(name); match != nil {
			patch, _ := strconv.Atoi(match[2])
			abi, _ := strconv.Atoi(match[3])
			if rank := patch*1000 + abi; rank > newestRank {
				newest, newestRank = match[1], rank
			}
		}
	}
	if newest == "" {
		t.Fatalf("Debian's archive has no kernel of series %s", series)
	}
	return newest
}

func gatherEarlyModules(t testing.TB, dir, release string) {
	var files []string
	for _, module := range []string{"virtio_pci", "virtio_console", "virtio_blk", "virtio_net", "9pnet_virtio", "9p", "crc32c_generic", "ext4", "overlay"} {
		// A module that a kernel has built in, or has dropped, gives no line.
		lines, _ := exec.Command("modprobe", "--dirname", dir, "--set-version", release, "--show-depends", module).Output()
		for line := range strings.Lines(string(lines)) {
			if words := strings.Fields(line); len(words) > 1 && words[0] == "insmod" && !slices.Contains(files, words[1]) {
				files = append(files, words[1])
			}
		}
	}
	for order, file := range files {
		image, err := exec.Command("xz", "--decompress", "--force", "--stdout", file).Output() // a plain file passes through
		Check(t, err)
		Write(t, filepath.Join(dir, "early", fmt.Sprintf("%02d.ko", order)), string(image))
	}
}

// initramfs packs the agent and a kernel's early modules.
func initramfs(t testing.TB, kernel, work string) string {
	tree := filepath.Join(work, "initramfs")
	Check(t, os.CopyFS(tree+"/modules", os.DirFS(kernel+"/early")))
	Build(t, tree, "./test/lab/agent")
	return pack(t, tree)
}

func pack(t testing.TB, tree string) string {
	Run(t, "sh", "-ec", `cd "$0"; find . | cpio --create --format=newc --quiet >"$0.cpio"`, tree)
	return tree + ".cpio"
}
