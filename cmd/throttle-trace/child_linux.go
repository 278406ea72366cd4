package main

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// cannotStart returns the status that a shell would.
func cannotStart(err error) exitStatus {
	complain(err)
	if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
		return 127
	}
	return 126
}

// await passes signals on to the child until it ends, and returns its status as a shell would.
func await(child *exec.Cmd, signals <-chan os.Signal) exitStatus {
	done := make(chan struct{})
	go func() {
		_ = child.Wait() // the status is read below
		close(done)
	}()
	for {
		select {
		case received := <-signals:
			if !terminalSent(received) {
				_ = child.Process.Signal(received) // it may have ended
			}
		case <-done:
			if status := child.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
				return exitStatus(128 + status.Signal())
			}
			return exitStatus(child.ProcessState.ExitCode())
		}
	}
}

// terminalSent says whether a signal is a key press, which the child has had too.
func terminalSent(received os.Signal) bool {
	if received != syscall.SIGINT && received != syscall.SIGQUIT {
		return false
	}
	terminal, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer func() { _ = terminal.Close() }()
	foreground, err := unix.IoctlGetInt(int(terminal.Fd()), unix.TIOCGPGRP)
	return err == nil && foreground == unix.Getpgrp()
}
