package cgroup

import "golang.org/x/sys/unix"

// descriptorsToHold leaves a quarter of the process's limit for sockets and other files.
// The kernel hands out the lowest free number, so a descriptor tells how many are taken.
func descriptorsToHold() int {
	var limit unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &limit) // fails only for an unknown resource
	return int(min(limit.Cur, 1<<30) / 4 * 3)
}

// ReserveDescriptors makes room for those of many groups in one go. The kernel pauses for tens
// of milliseconds each time that it doubles a process's table.
func ReserveDescriptors() {
	if fd, err := unix.FcntlInt(uintptr(unix.Stderr), unix.F_DUPFD_CLOEXEC, min(1<<15, descriptorsToHold())); err == nil {
		_ = unix.Close(fd)
	}
}
