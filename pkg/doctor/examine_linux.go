package doctor

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/throttle-trace/throttle-trace/pkg/cgroup"
	"github.com/throttle-trace/throttle-trace/pkg/container"
	"github.com/throttle-trace/throttle-trace/pkg/kube"
	"github.com/throttle-trace/throttle-trace/pkg/probe"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// Subject says where to look.
type Subject struct {
	CgroupRoot        string
	NoFentry          bool
	ContainerdSockets []string
	Kubeconfig        string
	// Missing, if set, has the outcomes of a daemon's hooks, and nothing is attached.
	Missing func(probe.Feature) error
}

// Examine makes every check. It attaches the programs for a moment, and changes nothing.
func Examine(ctx context.Context, subject Subject) []Finding {
	mount, err := cgroup.Find(subject.CgroupRoot, "/proc")
	var system unix.Utsname
	_ = unix.Uname(&system) // fails only for a bad pointer
	findings := []Finding{
		required("BTF", fmt.Sprintf("Linux %s on %s", unix.ByteSliceToString(system.Release[:]), unix.ByteSliceToString(system.Machine[:])), probe.CheckBTF()),
		required("capabilities", "CAP_BPF and CAP_PERFMON", probe.CheckPrivileges()),
	}
	if err != nil {
		findings = append(findings, required("cgroups", "", err))
	} else {
		findings = append(findings, cgroups(mount), pressure(mount))
	}
	if AnyFailed(findings) {
		findings = append(findings, Finding{Check: "hooks", Status: Unknown, Found: "not tried", Remedy: "mend what failed above"})
	} else {
		findings = append(findings, hooks(mount, subject)...)
	}
	findings = append(findings, runtime(ctx, subject.ContainerdSockets), cluster(ctx, subject.Kubeconfig))
	for i := range findings {
		findings[i].Found = stall.Printable(findings[i].Found) // servers have had a say in it
	}
	return findings
}

// required reports on something that tracing cannot do without. Its errors read "problem: remedy".
func required(check, found string, err error) Finding {
	if err == nil {
		return Finding{Check: check, Status: OK, Found: found}
	}
	problem, remedy, _ := strings.Cut(err.Error(), ": ")
	return Finding{check, Failed, problem, "everything", remedy}
}

func cgroups(mount *cgroup.Mount) Finding {
	if mount.V2() {
		return Finding{Check: "cgroups", Status: OK, Found: "v2 at " + mount.CPU}
	}
	return Finding{
		"cgroups", Limited, "v1 at " + mount.CPU,
		"pressure and contention of containers and pods; without fentry, memory stall too",
		"boot with systemd.unified_cgroup_hierarchy=1",
	}
}

func pressure(mount *cgroup.Mount) Finding {
	if mount.PSI() {
		return Finding{Check: "PSI", Status: OK, Found: "on"}
	}
	return Finding{"PSI", Limited, "off", "all pressure, and contention; without fentry, memory stall too", "boot with psi=1, on a kernel built with CONFIG_PSI"}
}

func runtime(ctx context.Context, sockets []string) Finding {
	const check, lost = "runtime", "names, so containers go by their cgroup paths; and resizing"
	found, err := container.Identify(ctx, sockets)
	switch {
	case errors.Is(err, container.ErrNoSocket):
		return Finding{check, Limited, err.Error(), lost, "on a Kubernetes node, name the socket with --containerd-socket; in a pod, mount its folder"}
	case err != nil:
		return Finding{check, Limited, err.Error(), lost, "run as root, and see that containerd is running"}
	}
	return Finding{Check: check, Status: OK, Found: fmt.Sprintf("containerd %s at %s; Kubernetes containers: %d", found.Version, found.Socket, found.Containers)}
}

func cluster(ctx context.Context, kubeconfig string) Finding {
	const check = "in-place resize"
	server, err := kube.Discover(ctx, kube.Access{Kubeconfig: kubeconfig})
	switch {
	case err != nil:
		return Finding{check, Unknown, err.Error(), "nothing, unless you want --resize", "give a --kubeconfig that works, or run this in the daemon's pod"}
	case !server.Resizes:
		return Finding{check, Limited, "Kubernetes " + server.Version + " has no pods/resize", "--resize apply", "upgrade to 1.33 or later, with InPlacePodVerticalScaling on"}
	}
	return Finding{Check: check, Status: OK, Found: "Kubernetes " + server.Version + " has pods/resize"}
}
