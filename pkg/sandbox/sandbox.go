// Package sandbox makes the cgroup in which `run` starts a command, and removes it.
package sandbox

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/throttle-trace/throttle-trace/pkg/cgroup"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

const (
	namePrefix    = "throttle-trace-run-"
	removeTimeout = 10 * time.Second
)

// Sandbox is a cgroup of our own.
type Sandbox struct {
	// Path is below the mount.
	Path  string
	mount *cgroup.Mount
	// dirs has one directory on v2, and one for each limited controller on v1. Each is
	// locked while we live, which tells it from one that a killed run left.
	dirs []*os.File
}

// Create makes a cgroup with the given limits.
func Create(mount *cgroup.Mount, limit stall.Limit) (*Sandbox, error) {
	s := &Sandbox{mount: mount}
	if err := s.create(limit); err != nil {
		if errors.Is(err, fs.ErrPermission) || errors.Is(err, unix.EROFS) {
			err = fmt.Errorf("%w: run with sudo, on a machine whose cgroups are writable", err)
		}
		_, removeErr := s.Remove()
		return nil, errors.Join(fmt.Errorf("make a cgroup for the command: %w", err), removeErr)
	}
	return s, nil
}

func (s *Sandbox) create(limit stall.Limit) error {
	m := s.mount
	if err := s.mkdir(m.CPU); err != nil {
		return err
	}
	quota, period := limit.CPU.Quota.Microseconds(), limit.CPU.Period.Microseconds()
	var err error
	switch {
	case !limit.CPU.Limited():
	case m.V2():
		err = s.write(m.CPU, "cpu.max", fmt.Sprintf("%d %d", quota, period))
	default:
		err = errors.Join(s.write(m.CPU, "cpu.cfs_period_us", strconv.FormatInt(period, 10)),
			s.write(m.CPU, "cpu.cfs_quota_us", strconv.FormatInt(quota, 10)))
	}
	if err != nil || limit.MemoryMax == 0 {
		return err
	}
	bytes := strconv.FormatInt(limit.MemoryMax, 10)
	if m.V2() {
		return s.write(m.Memory, "memory.max", bytes)
	}
	if err := s.mkdir(m.Memory); err != nil {
		return err
	}
	return s.write(m.Memory, "memory.limit_in_bytes", bytes)
}

func (s *Sandbox) mkdir(top string) error {
	// Holding the parent keeps another run from sweeping our directory before it is locked.
	parent, err := lock(top, 0)
	if err != nil {
		return err
	}
	defer func() { _ = parent.Close() }()
	sweep(top)
	dir := filepath.Join(top, s.Path)
	if s.Path == "" {
		dir, err = os.MkdirTemp(top, namePrefix)
		s.Path = "/" + filepath.Base(dir)
	} else {
		err = os.Mkdir(dir, 0o700)
	}
	if err != nil {
		return err
	}
	locked, err := lock(dir, 0)
	if err != nil {
		return errors.Join(err, os.Remove(dir))
	}
	s.dirs = append(s.dirs, locked)
	return locked.Chmod(0o755) // runtimes read their own limits
}

func lock(dir string, flags int) (*os.File, error) {
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(file.Fd()), unix.LOCK_EX|flags); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// sweep removes the empty cgroups of runs that were killed.
func sweep(top string) {
	stale, _ := filepath.Glob(filepath.Join(top, namePrefix+"*"))
	for _, dir := range stale {
		if locked, err := lock(dir, unix.LOCK_NB); err == nil {
			_ = unix.Rmdir(dir) // it may still have processes
			_ = locked.Close()
		}
	}
}

func (s *Sandbox) write(top, name, value string) error {
	file := filepath.Join(top, s.Path, name)
	if _, err := os.Stat(file); errors.Is(err, fs.ErrNotExist) && s.mount.V2() {
		controller, _, _ := strings.Cut(name, ".")
		return fmt.Errorf("the %s controller is not enabled: run `echo +%[1]s | sudo tee %s/cgroup.subtree_control`", controller, top)
	}
	return os.WriteFile(file, []byte(value), 0)
}

// Remove kills what is still running in the cgroup, and removes it with any cgroups that the
// command made inside. It returns the number of processes killed.
func (s *Sandbox) Remove() (killed int, err error) {
	victims := map[int]bool{}
	for _, dir := range s.dirs {
		removeErr := removeTree(dir.Name(), victims)
		for deadline := time.Now().Add(removeTimeout); errors.Is(removeErr, unix.EBUSY) && time.Now().Before(deadline); {
			time.Sleep(10 * time.Millisecond)
			removeErr = removeTree(dir.Name(), victims)
		}
		err = errors.Join(err, removeErr, dir.Close())
	}
	s.dirs = nil
	return len(victims), err
}

func removeTree(top string, victims map[int]bool) error {
	var dirs []string
	_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			dirs = append(dirs, path)
		}
		return nil
	})
	var err error
	for _, dir := range slices.Backward(dirs) {
		members, _ := os.ReadFile(filepath.Join(dir, "cgroup.procs"))
		for member := range strings.FieldsSeq(string(members)) {
			// 0 stands for a process in another pid namespace. On v1 the thread of ours that
			// started the command may not have left yet.
			if pid, _ := strconv.Atoi(member); pid > 0 && pid != os.Getpid() && unix.Kill(pid, unix.SIGKILL) == nil {
				victims[pid] = true
			}
		}
		err = os.Remove(dir)
	}
	return err
}
