// Package container tells which cgroups are pods and containers, and gets their names from containerd.
package container

import (
	"regexp"
	"strings"
)

// Role is what a cgroup is in the kubelet's layout.
type Role uint8

const (
	// Other is a cgroup that the kubelet did not make.
	Other Role = iota
	// Pods holds pods: the top cgroup of the kubelet, or that of a QoS class.
	Pods
	// Pod is the cgroup of a pod.
	Pod
	// Member is the cgroup of a pod's container or sandbox.
	Member
)

var (
	// kubepods, kubepods.slice, and kind's kubelet-kubepods.slice
	topName = regexp.MustCompile(`^(.+-)?kubepods(\.slice)?$`)
	qosName = regexp.MustCompile(`^(.*kubepods-)?(burstable|besteffort)(\.slice)?$`)
	// The UID of a static pod is a hash, with no dashes.
	podName = regexp.MustCompile(`^(.*kubepods-.*)?pod[^.:]+(\.slice)?$`)
	// ID, cri-containerd-ID.scope, and SLICE:cri-containerd:ID
	memberName = regexp.MustCompile(`(?:^|[-:])([0-9a-f]{64})(?:\.scope)?$`)
)

// RoleOf returns the role of a cgroup from its name and its parent's role, in the systemd
// and the cgroupfs layout.
func RoleOf(name string, parent Role) Role {
	switch {
	case parent == Pod:
		return Member
	case parent == Pods && qosName.MatchString(name):
		return Pods
	case parent == Pods && podName.MatchString(name):
		return Pod
	case parent != Other || !strings.Contains(name, "kubepods"):
		return Other
	case topName.MatchString(name):
		return Pods
	case strings.Contains(name, ":cri-containerd:"):
		// With a systemd kubelet and a cgroupfs containerd, containers lie outside their pod.
		return Member
	}
	return Other
}

// IDOf returns the container id in the name of a Member, or "".
func IDOf(name string) string {
	if match := memberName.FindStringSubmatch(name); match != nil {
		return match[1]
	}
	return ""
}
