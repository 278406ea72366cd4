// Command agent is the init process of a guest. It sets up the machine, and then runs the
// harness's scripts. If it fails the kernel panics, which the harness sees as a dead guest.
package main

import (
	"bytes"
	"fmt"
	"net/rpc"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/throttle-trace/throttle-trace/test/lab/guestapi"
)

func main() {
	if os.Getpid() == 1 {
		setUp()
		reap()
	}
	server := rpc.NewServer()
	must(server.Register(Agent{}))
	server.ServeConn(openPort())
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

// reap leaves serving to a child, since init must wait for every orphan and os/exec for its own.
func reap() {
	server := exec.Command("/proc/self/exe")
	server.Stdout, server.Stderr = os.Stdout, os.Stderr
	server.Env = []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME=/root"}
	must(server.Start())
	for {
		if pid, _ := unix.Wait4(-1, nil, 0, nil); pid == server.Process.Pid {
			panic("the agent ended")
		}
	}
}

func openPort() *os.File {
	for {
		if ports, _ := filepath.Glob("/dev/vport*"); len(ports) > 0 {
			// The harness is connected from the start, but the port learns of it a little later.
			for {
				port, err := os.OpenFile(ports[0], os.O_RDWR, 0)
				must(err)
				state := []unix.PollFd{{Fd: int32(port.Fd()), Events: unix.POLLIN}}
				if _, err := unix.Poll(state, 100); err == nil && state[0].Revents == unix.POLLIN {
					return port
				}
				must(port.Close())
				time.Sleep(20 * time.Millisecond)
			}
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// Agent runs scripts.
type Agent struct{}

// Exec waits for the script, and for nothing that it leaves in the background.
func (Agent) Exec(request guestapi.Request, reply *guestapi.Reply) error {
	shell := exec.Command("/bin/sh", "-ec", request.Script)
	shell.Stdin, shell.WaitDelay = bytes.NewReader(request.Stdin), 5*time.Second
	output, err := shell.CombinedOutput()
	if shell.ProcessState == nil {
		return fmt.Errorf("start a shell: %w", err)
	}
	*reply = guestapi.Reply{Output: string(output), Status: shell.ProcessState.ExitCode()}
	return nil
}
