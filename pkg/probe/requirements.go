package probe

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

const kernelBTF = "/sys/kernel/btf/vmlinux"

// The reasons why the programs cannot load. Each message holds its remedy.
var (
	ErrNoPrivileges = errors.New("tracing needs CAP_BPF and CAP_PERFMON: " +
		"run with sudo or, in a pod, add BPF and PERFMON to securityContext.capabilities")
	ErrNoBTF = errors.New("this kernel does not describe its types (no " + kernelBTF + "): " +
		"use Linux 5.10 or later built with CONFIG_DEBUG_INFO_BTF=y, and in a container mount /sys")
	ErrRefused = errors.New("the kernel refused BPF although the process has the capabilities: " +
		"run outside any user namespace, let seccomp and SELinux allow bpf(), and on Linux 5.10 raise `ulimit -l`")
)

// CheckPrivileges returns ErrNoPrivileges if the process may not load the programs.
func CheckPrivileges() error {
	var sets [2]unix.CapUserData
	if err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]); err != nil {
		return fmt.Errorf("read capabilities: %w", err)
	}
	has := func(capability int) bool { return sets[capability/32].Effective&(1<<(capability%32)) != 0 }
	if !has(unix.CAP_SYS_ADMIN) && (!has(unix.CAP_BPF) || !has(unix.CAP_PERFMON)) {
		return ErrNoPrivileges
	}
	return nil
}

// CheckBTF returns ErrNoBTF if the programs cannot be fitted to this kernel.
func CheckBTF() error {
	if _, err := os.Stat(kernelBTF); err != nil {
		return ErrNoBTF
	}
	return nil
}

// explainRefusal replaces the loader's message for EPERM, which blames only the memory lock limit.
func explainRefusal(err error) error {
	if errors.Is(err, unix.EPERM) {
		return ErrRefused
	}
	return fmt.Errorf("load the BPF programs, which need Linux 5.10 or later with CONFIG_CFS_BANDWIDTH, "+
		"and no lockdown=confidentiality: %w", err)
}
