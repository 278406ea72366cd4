package lab

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/rpc"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/throttle-trace/throttle-trace/test/lab/guestapi"
)

// ErrGuestDied says that a guest panicked or hung, which says nothing about the code under
// test: emulators have faults of their own.
var ErrGuestDied = errors.New("the guest died")

const (
	heartbeat = 10 * time.Second
	hungAfter = 90 * time.Second
	// Attempts is how often a test is tried while its guest keeps dying.
	Attempts = 3
)

// Machine describes a guest.
type Machine struct {
	// Kernel is a Debian series, such as 6.12.
	Kernel   string
	CgroupV1 bool
	NoPSI    bool
	// MemoryGiB defaults to 2.
	MemoryGiB int
	// tap is a network device to connect it to.
	tap string
}

// Guest is an emulated machine with two CPUs. It sees the host's files as they were at first
// sight, keeps its changes to itself, and has an empty ext4 disk at /mnt.
type Guest struct {
	agent   *rpc.Client
	console string
	dead    chan struct{}
}

// Boot starts a guest that lives until the test ends.
func Boot(t testing.TB, machine Machine) *Guest {
	kernel, work := kernelDir(t, machine.Kernel, "amd64"), PublicDir(t)
	Run(t, "mkfs.ext4", "-q", "-O", "^has_journal", work+"/disk", "8G")
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: work + "/agent"})
	Check(t, err)
	defer func() { Check(t, listener.Close()) }()

	g := &Guest{console: Write(t, work+"/console", ""), dead: make(chan struct{})}
	network := "none"
	if machine.tap != "" {
		network = "tap,model=virtio-net-pci,script=no,downscript=no,ifname=" + machine.tap
	}
	qemu := emulator(t, "x86_64", "-nodefaults", "-no-reboot", "-display", "none",
		"-accel", "tcg,thread=multi", "-cpu", "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt,+cx16",
		"-smp", "2", "-m", strconv.Itoa(cmp.Or(machine.MemoryGiB, 2))+"G",
		"-kernel", kernel+"/vmlinuz", "-initrd", initramfs(t, kernel, work), "-append", machine.arguments(kernel),
		"-virtfs", "local,path=/,mount_tag=host,readonly=on,security_model=none,multidevs=remap",
		"-drive", "if=virtio,format=raw,cache=unsafe,file="+work+"/disk", "-nic", network, "-serial", "file:"+g.console,
		"-chardev", "socket,id=agent,path="+work+"/agent", "-device", "virtio-serial-pci", "-device", "virtserialport,chardev=agent")
	qemu.Stderr = os.Stderr
	exited := Background(t, qemu)
	Check(t, listener.SetDeadline(time.Now().Add(hungAfter)))
	connection, err := listener.Accept()
	Check(t, err)
	g.agent = rpc.NewClient(connection)
	go g.watch(exited)
	return g
}

func (m Machine) arguments(kernel string) string {
	psi, cgroups := "1", "v2"
	if m.NoPSI {
		psi = "0"
	}
	if m.CgroupV1 {
		cgroups = "v1"
	}
	return strings.Join([]string{
		"rdinit=/agent console=ttyS0 quiet panic=-1 oops=panic mitigations=off cryptomgr.notests tsc=reliable clocksource=tsc",
		"psi=" + psi, "lab_cgroup=" + cgroups, "lab_modules=" + kernel + "/lib/modules",
	}, " ")
}

// watch notices a guest that has ended, or has stopped answering.
func (g *Guest) watch(exited <-chan struct{}) {
	defer close(g.dead)
	for {
		// Naming no method makes the agent answer without starting a process.
		ping := g.agent.Go("Agent.Ping", guestapi.Request{}, &guestapi.Reply{}, nil)
		select {
		case <-ping.Done:
		case <-exited:
			return
		case <-time.After(hungAfter):
			return
		}
		select {
		case <-exited:
			return
		case <-time.After(heartbeat):
		}
	}
}

// Died says whether the guest has panicked or hung.
func (g *Guest) Died() bool {
	select {
	case <-g.dead:
		return true
	default:
		return false
	}
}

// Exec runs a shell script as root. The error is ErrGuestDied, and never the script's.
func (g *Guest) Exec(request guestapi.Request) (guestapi.Reply, error) {
	var reply guestapi.Reply
	call := g.agent.Go(guestapi.Exec, request, &reply, nil)
	select {
	case <-call.Done:
		if call.Error == nil {
			return reply, nil
		}
		select {
		case <-g.dead:
		case <-time.After(heartbeat):
			return guestapi.Reply{Output: call.Error.Error(), Status: -1}, nil
		}
	case <-g.dead:
	}
	return guestapi.Reply{}, g.death()
}

func (g *Guest) death() error {
	console, _ := os.ReadFile(g.console)
	return fmt.Errorf("%w; its console ends:\n%s", ErrGuestDied, tail(string(console), 60))
}

// Run runs a script that must succeed, and returns its output without outer space.
func (g *Guest) Run(t testing.TB, script string) string {
	t.Helper()
	reply, err := g.Exec(guestapi.Request{Script: script})
	Check(t, err)
	if reply.Status != 0 {
		t.Fatalf("%s\nexited with %d in the guest:\n%s", script, reply.Status, reply.Output)
	}
	return strings.TrimSpace(reply.Output)
}
