package sandbox

import (
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
)

// Start starts a command inside the cgroup, so that it is limited from its first instruction.
// Under sudo it runs as the user who called sudo.
func (s *Sandbox) Start(command *exec.Cmd) error {
	command.SysProcAttr = &syscall.SysProcAttr{}
	if err := dropToCaller(command); err != nil {
		return err
	}
	if s.mount.V2() {
		command.SysProcAttr.UseCgroupFD, command.SysProcAttr.CgroupFD = true, int(s.dirs[0].Fd())
		return command.Start()
	}
	// On v1 a child starts in the cgroups of the thread that forks it.
	return onDisposableThread(func() error {
		for _, dir := range s.dirs {
			if err := os.WriteFile(filepath.Join(dir.Name(), "tasks"), []byte("0"), 0); err != nil {
				return err
			}
		}
		return command.Start()
	})
}

// onDisposableThread calls f on a thread that ends afterwards.
func onDisposableThread(f func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		if syscall.Gettid() != os.Getpid() {
			result <- f()
			return
		}
		// The main thread never ends. Hold it, so that the next goroutine gets another.
		defer runtime.UnlockOSThread()
		result <- onDisposableThread(f)
	}()
	return <-result
}

// Caller returns the user who called sudo, or nil if that is root or nobody did.
func Caller() (*syscall.Credential, error) {
	uidText, gidText := os.Getenv("SUDO_UID"), os.Getenv("SUDO_GID")
	if uidText == "" || uidText == "0" || os.Geteuid() != 0 {
		return nil, nil
	}
	uid, uidErr := strconv.ParseUint(uidText, 10, 32)
	gid, gidErr := strconv.ParseUint(gidText, 10, 32)
	if uidErr != nil || gidErr != nil {
		return nil, fmt.Errorf("SUDO_UID=%q and SUDO_GID=%q do not name a user: unset them to run the command as root", uidText, gidText)
	}
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, nil
}

func dropToCaller(command *exec.Cmd) error {
	credential, err := Caller()
	if credential == nil {
		return err
	}
	command.SysProcAttr.Credential = credential
	// A user from a directory service is in no local file, and gets the primary group alone.
	if caller, err := user.LookupId(strconv.Itoa(int(credential.Uid))); err == nil {
		command.Env = append(command.Environ(), "HOME="+caller.HomeDir, "USER="+caller.Username, "LOGNAME="+caller.Username)
		groups, _ := caller.GroupIds()
		for _, group := range groups {
			if id, err := strconv.ParseUint(group, 10, 32); err == nil {
				credential.Groups = append(credential.Groups, uint32(id))
			}
		}
	}
	return nil
}
