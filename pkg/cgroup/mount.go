// Package cgroup reads the cgroup tree, its limits, counters and pressure, on v2 and v1.
// It writes nothing.
package cgroup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// DefaultRoot is where cgroups are usually mounted.
const DefaultRoot = "/sys/fs/cgroup"

// Mount is a node's cgroup tree. On v1 it follows the cpu hierarchy, and expects a cgroup
// to have the same path in the memory hierarchy.
type Mount struct {
	// CPU and Memory are the top directories of those controllers. On v2 they are the same.
	CPU, Memory string
	// Hierarchy is the kernel's id for the cpu hierarchy, which is 0 on v2.
	Hierarchy int
	proc      string
	// heldBelow is the first descriptor that is closed after each read.
	heldBelow int
}

// V2 says whether the cpu controller is on cgroup v2.
func (m *Mount) V2() bool { return m.Hierarchy == 0 }

// PSI says whether the kernel accounts pressure. Some have the files, and fail to read them.
func (m *Mount) PSI() bool {
	_, err := os.ReadFile(filepath.Join(m.proc, "pressure/memory"))
	return err == nil
}

// Find looks for the cpu controller under root, with procfs at proc.
func Find(root, proc string) (*Mount, error) {
	if controllers, err := os.ReadFile(filepath.Join(root, "cgroup.controllers")); err == nil {
		if !lists(controllers, "cpu") {
			return nil, fmt.Errorf("the cgroup tree at %s has no cpu controller: "+
				"mount the node's whole tree there, or name it with --cgroup-root", root)
		}
		return &Mount{CPU: root, Memory: root, proc: proc, heldBelow: descriptorsToHold()}, nil
	}
	cpu, err := filepath.EvalSymlinks(filepath.Join(root, "cpu"))
	if err != nil {
		return nil, fmt.Errorf("no cgroup tree with a cpu controller at %s: mount the node's there, or name it with --cgroup-root", root)
	}
	memberships, err := os.ReadFile(filepath.Join(proc, "self/cgroup"))
	if err != nil {
		return nil, err
	}
	for line := range strings.Lines(string(memberships)) {
		fields := strings.SplitN(line, ":", 3)
		if len(fields) == 3 && slices.Contains(strings.Split(fields[1], ","), "cpu") {
			id, err := strconv.Atoi(fields[0])
			return &Mount{CPU: cpu, Memory: filepath.Join(root, "memory"), Hierarchy: id, proc: proc, heldBelow: descriptorsToHold()}, err
		}
	}
	return nil, fmt.Errorf("%s is not the kernel's cpu hierarchy: name the cgroup mount with --cgroup-root", cpu)
}

// Entry is a cgroup found by Walk.
type Entry struct {
	ID, Parent uint64
	Name       string
}

// Walk visits every cgroup, parents first. The top one has no parent and no name.
func (m *Mount) Walk(visit func(Entry)) error {
	info, err := os.Stat(m.CPU)
	if err != nil {
		return err
	}
	return walk(m.CPU, info, 0, "", visit)
}

func walk(dir string, info fs.FileInfo, parent uint64, name string, visit func(Entry)) error {
	stat := info.Sys().(*syscall.Stat_t)
	// Each child adds a link, so a leaf's many files need not be listed.
	if visit(Entry{stat.Ino, parent, name}); stat.Nlink == 2 {
		return nil
	}
	children, err := os.ReadDir(dir)
	// A workload can nest its own cgroups beyond the longest path. They count as their ancestor.
	if err != nil && !Gone(err) && !errors.Is(err, syscall.ENAMETOOLONG) && !errors.Is(err, fs.ErrPermission) {
		return err
	}
	for _, child := range children {
		if !child.IsDir() {
			continue
		}
		info, err := child.Info()
		if err != nil {
			continue
		}
		if err := walk(filepath.Join(dir, child.Name()), info, stat.Ino, child.Name(), visit); err != nil {
			return err
		}
	}
	return nil
}

// Relative returns the path below the mount of a cgroup that a user named, with or
// without the mount in front.
func (m *Mount) Relative(name string) string {
	name = path.Join("/", name)
	for _, top := range []string{m.CPU, filepath.Join(filepath.Dir(m.Memory), "cpu"), m.Memory} {
		if rest, found := strings.CutPrefix(name+"/", top+"/"); found {
			return path.Join("/", rest)
		}
	}
	return name
}

// Gone says whether an error means that a cgroup or one of its files does not exist.
func Gone(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENODEV)
}

func lists(words []byte, word string) bool {
	return slices.Contains(strings.Fields(string(words)), word)
}
