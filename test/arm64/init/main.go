// Command init is the whole user space of the arm64 guest. It prints what throttle-trace says, and powers off.
package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"

	"golang.org/x/sys/unix"
)

func main() {
	for _, mount := range [][2]string{{"proc", "/proc"}, {"sysfs", "/sys"}, {"devtmpfs", "/dev"}, {"cgroup2", "/sys/fs/cgroup"}} {
		fmt.Println(mount[1], os.MkdirAll(mount[1], 0o755), unix.Mount(mount[0], mount[1], mount[0], 0, ""))
	}
	fmt.Println(os.WriteFile("/sys/fs/cgroup/cgroup.subtree_control", []byte("+cpu +memory"), 0))
	for _, args := range []string{"doctor", "run --quiet --cpu-limit=200m -- /job -work=10ms -for=2s"} {
		command := exec.Command("/throttle-trace", strings.Fields(args)...)
		command.Stdout, command.Stderr = os.Stdout, os.Stdout
		fmt.Println(command.Run())
	}
	fmt.Println(unix.Reboot(unix.LINUX_REBOOT_CMD_POWER_OFF))
}
