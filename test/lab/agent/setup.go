package main

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// setUp makes the root a throwaway overlay on the host's files, with an empty disk at /mnt.
// The kernel hands us its unknown arguments as environment variables.
func setUp() {
	modules, err := filepath.Glob("/modules/*")
	must(err)
	for _, module := range modules {
		image, err := os.ReadFile(module)
		must(err)
		// A driver for a CPU feature that the emulator lacks refuses to load, and is not needed.
		_ = unix.InitModule(image, "")
	}
	mount("host", "/host", "9p", unix.MS_RDONLY, "trans=virtio,version=9p2000.L,cache=loose,msize=262144")
	mount("tmpfs", "/changes", "tmpfs", 0, "")
	must(os.Mkdir("/changes/upper", 0o755))
	must(os.Mkdir("/changes/work", 0o755))
	mount("overlay", "/new", "overlay", 0, "lowerdir=/host,upperdir=/changes/upper,workdir=/changes/work")
	// A chroot alone would not do: runc pivots, which needs the root to be a mount on /.
	must(os.Chdir("/new"))
	must(unix.Mount(".", "/", "", unix.MS_MOVE, ""))
	must(unix.Chroot("."))
	must(os.Chdir("/"))

	for _, m := range [][2]string{
		{"proc", "/proc"}, {"sysfs", "/sys"}, {"devtmpfs", "/dev"}, {"devpts", "/dev/pts"}, {"tmpfs", "/dev/shm"}, {"tmpfs", "/run"},
	} {
		mount(m[0], m[1], m[0], 0, "")
	}
	mount("/dev/vda", "/mnt", "ext4", 0, "")
	mount(os.Getenv("lab_modules"), "/lib/modules", "", unix.MS_BIND, "")
	mountCgroups(os.Getenv("lab_cgroup") == "v1")
	must(unix.Mount("", "/", "", unix.MS_REC|unix.MS_SHARED, ""))
}

func mountCgroups(v1 bool) {
	const root = "/sys/fs/cgroup"
	if !v1 {
		mount("cgroup2", root, "cgroup2", 0, "")
		must(os.WriteFile(root+"/cgroup.subtree_control", []byte("+cpu +cpuset +io +memory +pids"), 0))
		return
	}
	mount("tmpfs", root, "tmpfs", 0, "")
	for _, controllers := range []string{"cpu,cpuacct", "memory"} {
		mount("cgroup", root+"/"+controllers, "cgroup", 0, controllers)
	}
	must(os.Symlink("cpu,cpuacct", root+"/cpu"))
}

func mount(source, target, kind string, flags uintptr, options string) {
	must(os.MkdirAll(target, 0o755))
	if err := unix.Mount(source, target, kind, flags, options); err != nil {
		panic(fmt.Errorf("mount %s: %w", target, err))
	}
}
