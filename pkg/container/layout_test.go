package container

import (
	"path"
	"strings"
	"testing"
)

func TestLayouts(t *testing.T) {
	id := strings.Repeat("0f", 32)
	for cgroup, want := range map[string]Role{
		"kubepods/burstable":            Pods,
		"kubepods/besteffort/pod1-2":    Pod,
		"kubepods/burstable/pod1-2/ID":  Member,
		"kubepods/pod0123456789abcd/ID": Member,
		"kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod1_2.slice":                         Pod,
		"kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod1_2.slice/cri-containerd-ID.scope": Member,
		"kubepods.slice/kubepods-pod1_2.slice/cri-containerd-ID.scope":                                    Member,
		"kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-pod1_2.slice/cri-containerd-ID.scope":      Member,
		"system.slice/containerd.service/kubepods-burstable-pod1_2.slice:cri-containerd:ID":               Member,
		"system.slice/docker-ID.scope": Other,
		"system.slice/podman.service":  Other,
		"burstable/pod1/ID":            Other,
	} {
		cgroup = strings.ReplaceAll(cgroup, "ID", id)
		role := Other
		for name := range strings.SplitSeq(cgroup, "/") {
			role = RoleOf(name, role)
		}
		if role != want || (role == Member && IDOf(path.Base(cgroup)) != id) {
			t.Errorf("%s: role %d, id %q", cgroup, role, IDOf(path.Base(cgroup)))
		}
	}
}
