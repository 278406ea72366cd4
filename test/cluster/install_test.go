//go:build e2e

package cluster

import (
	"strings"
	"testing"
	"time"

	"github.com/throttle-trace/throttle-trace/test/lab"
	"github.com/throttle-trace/throttle-trace/test/lab/guestapi"
)

const asDaemon = "--as=system:serviceaccount:throttle-trace:throttle-trace"

func (s *site) isConfined(t *testing.T) {
	rights := s.Kubectl(t, "auth", "can-i", "--list", asDaemon)
	if anyone := s.Kubectl(t, "auth", "can-i", "--list", "--as=system:serviceaccount:default:default"); rights != anyone {
		t.Errorf("the daemon may do more than any service account:\n%s", rights)
	}
	// A second daemon starts when other containers have their files mounted.
	s.Await(t, "the pods", "wait", "--for=condition=Ready", "pod", "--all")
	s.killDaemon(t, "")
	writable := s.Node.Run(t, `root=/proc/`+daemonPID+`/root
		[ -n "$(find /run/containerd -name rootfs -prune)" ]
		find $root/run/containerd -name rootfs -prune
		for mount in $(cut -d' ' -f5 ${root%/root}/mountinfo); do
			if touch $root$mount/probe 2>/dev/null; then rm $root$mount/probe; echo $mount; fi
		done | grep -v -e ^/dev -e ^/run/throttle-trace -e ^/var/lib/throttle-trace || true`)
	if writable != "" {
		t.Errorf("the daemon sees others' files, or can write to:\n%s", writable)
	}
	if page := lab.Get("http://" + s.address + ":9754/v1/history"); page != "" || s.scrape() == "" {
		t.Errorf("the pod's address gives history: %q", page)
	}
	onHost, _ := s.Node.Exec(guestapi.Request{Script: s.plugins + "/throttle-trace daemon --history-listen=127.0.0.1:9754"})
	if onHost.Status != 1 || !strings.Contains(onHost.Output, "hostNetwork") {
		t.Errorf("on the node's own network: %+v", onHost)
	}
	if boards := s.Kubectl(t, inNamespace, "get", "configmaps", "--selector=grafana_dashboard=1", "--output=name"); len(strings.Fields(boards)) != 3 {
		t.Errorf("the dashboards are %q", boards)
	}
}

func (s *site) upgradesToApply(t *testing.T) {
	s.Helm(t, "upgrade", "throttle-trace", lab.Root(t)+"/deploy/chart", inNamespace, "--reuse-values",
		"--set=resize.mode=apply,resize.maxCPU=600m,resize.maxMemory=128Mi", "--set=resize.namespaces={default,quota,capped,defaults}")
	s.awaitDaemon(t)
	s.awaitQuery(t, `throttle_trace_resizes_total{outcome="accepted"} == 0`)
}

func (s *site) leavesOnlyItsState(t *testing.T) {
	if s.Node.Run(t, s.plugins+"/programs") == s.programs {
		t.Error("the daemon's programs are not seen while it runs")
	}
	s.Helm(t, "uninstall", "throttle-trace", inNamespace)
	s.awaitNothingLeft(t)
	if state := s.Node.Run(t, "ls "+stateDir+"; ls -d /run/throttle-trace /sys/fs/bpf/* 2>/dev/null || true"); !strings.HasPrefix(state, "incidents\nresize-journal.json") || strings.Contains(state, "/") {
		t.Errorf("the node has:\n%s", state)
	}
}

func (s *site) awaitNothingLeft(t *testing.T) {
	const kinds = "all,configmaps,secrets,serviceaccounts,roles,rolebindings,podmonitors,prometheusrules,clusterroles,clusterrolebindings," +
		"priorityclasses,validatingadmissionpolicies,validatingadmissionpolicybindings"
	s.Until(t, "all to have gone", time.Minute, func() bool {
		left := s.Kubectl(t, inNamespace, "get", kinds, "--output=name")
		return !strings.Contains(left, "throttle-trace") && !strings.Contains(left, "configmap/defaults") && !strings.Contains(left, "configmap/resize")
	})
	s.Until(t, "its BPF programs to have gone", time.Minute, func() bool { return s.Node.Run(t, s.plugins+"/programs") == s.programs })
}

func (s *site) installsWithoutHelm(t *testing.T) {
	manifests := []string{"--filename=" + lab.Root(t) + "/deploy/daemonset.yaml", "--filename=" + lab.Root(t) + "/deploy/resize.yaml"}
	s.Kubectl(t, "apply", manifests[0])
	s.awaitDaemon(t)
	s.Kubectl(t, "apply", manifests[1])
	s.Kubectl(t, inNamespace, "rollout", "restart", daemonSet)
	s.awaitDaemon(t)
	s.Kubectl(t, "label", "pod", "twin", "throttle-trace/resize=enabled")
	s.awaitEvent(t, "twin", time.Minute, "CPULimitRaised", "from 130m")
	s.Kubectl(t, append([]string{"delete", "--wait=false"}, manifests...)...)
	s.awaitNothingLeft(t)
}
