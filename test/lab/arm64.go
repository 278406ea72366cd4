package lab

import (
	"bytes"
	"testing"
	"time"
)

// RunOnARM64 boots a kernel whose only files are the given programs of the checkout, one of
// them called init, and returns the console once it has powered off.
func RunOnARM64(t *testing.T, series string, packages ...string) string {
	kernel, tree := kernelDir(t, series, "arm64"), t.TempDir()+"/root"
	t.Setenv("GOARCH", "arm64")
	Build(t, tree, packages...)
	var console bytes.Buffer
	qemu := emulator(t, "aarch64", "-machine", "virt", "-cpu", "cortex-a72", "-smp", "2", "-m", "1G", "-nodefaults", "-no-reboot", "-display", "none",
		"-serial", "stdio", "-kernel", kernel+"/vmlinuz", "-initrd", pack(t, tree), "-append", "console=ttyAMA0 quiet panic=-1 psi=1 cryptomgr.notests")
	qemu.Stdout, qemu.Stderr = &console, &console
	select {
	case <-Background(t, qemu):
	case <-time.After(StartTimeout):
		t.Fatal(ErrGuestDied)
	}
	return console.String()
}
