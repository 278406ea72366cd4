package lab

import (
	"os/exec"
	"strings"
	"testing"
)

// emulator returns a QEMU command for x86_64 or aarch64. Before 8.1, a guest with two CPUs
// often panics while its kernel patches a tracepoint in, so Debian 12 gets its backport.
func emulator(t testing.TB, architecture string, args ...string) *exec.Cmd {
	program, pkg := "qemu-system-"+architecture, "qemu-system-x86"
	if architecture == "aarch64" {
		pkg = "qemu-system-arm"
	}
	Need(t, pkg)
	if !strings.Contains(Run(t, "dpkg-query", "--show", "--showformat=${Version}", pkg), "deb12") {
		return exec.Command(program, args...)
	}
	dir := Unpacked(t, "bookworm-backports", pkg, "qemu-system-common", "qemu-system-data")
	command := exec.Command(dir+"/usr/bin/"+program, append(args, "-L", dir+"/usr/share/qemu", "-L", "/usr/share/seabios", "-L", "/usr/share/qemu")...)
	command.Env = append(command.Environ(), "QEMU_MODULE_DIR="+dir+"/usr/lib/x86_64-linux-gnu/qemu")
	return command
}
