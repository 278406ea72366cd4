//go:build e2e && guest

package kernel

import (
	"os/exec"
	"testing"
)

// Debian builds no kernel without BTF, so it is hidden from the process.
func TestWithoutBTF(t *testing.T) {
	hidden := exec.Command("unshare", "--mount", "sh", "-ec", `mount -t tmpfs none /sys/kernel/btf; exec "$0" demo`, program(t, "throttle-trace"))
	checkRefusal(t, hidden, "CONFIG_DEBUG_INFO_BTF=y")
}
