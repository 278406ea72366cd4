//go:build e2e

package cluster

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/throttle-trace/throttle-trace/pkg/advice"
)

func reading(how string, mebibytes int) option {
	return func(p *pod) {
		p.Spec.Volumes = []corev1.Volume{{Name: "data", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
		p.app().VolumeMounts = []corev1.VolumeMount{{Name: "data", MountPath: "/data"}}
		p.app().Args, p.app().Resources.Limits = []string{"-paused", "-memory=" + how, "-file=/data/file", fmt.Sprint("-mib=", mebibytes)}, amounts("", "32Mi")
	}
}

// memoryPressure is the kernel's own count over the next while.
func (s *site) memoryPressure(t *testing.T, p *pod, over time.Duration) float64 {
	total := func() (microseconds float64) {
		_, after, _ := strings.Cut(s.read(t, p, "memory.pressure"), "total=")
		if _, err := fmt.Sscan(after, &microseconds); err != nil {
			t.Fatal(err)
		}
		return microseconds
	}
	before := total()
	time.Sleep(over)
	return (total() - before) / float64(over.Microseconds())
}

func (s *site) raisesMemory(t *testing.T) {
	s.create(t, bursty("thrash", optedIn, reading("thrash", 29)), bursty("scan", optedIn, reading("scan", 1<<16)),
		bursty("leak", optedIn, reading("leak", 18), annotated("max-memory", "38Mi")))
	pods := s.pastStartUp(t, "thrash", "scan", "leak")
	s.begin(t, pods...)
	time.Sleep(20 * time.Second)
	before, scanning := s.memoryPressure(t, pods[0], 15*time.Second), s.memoryPressure(t, pods[1], 15*time.Second)
	s.awaitEvent(t, "thrash", 90*time.Second, "MemoryLimitRaised", "from 32Mi to 40Mi")
	s.awaitEvent(t, "leak", time.Minute, "MemoryLimitRaised", "from 32Mi to 38Mi")
	time.Sleep(20 * time.Second)
	after := s.memoryPressure(t, pods[0], 20*time.Second)
	t.Logf("memory pressure: %.1f%% before the raise and %.2f%% after; the one-pass reader has %.1f%%", 100*before, 100*after, 100*scanning)
	if after > before/10 || s.read(t, pods[0], "memory.max") != fmt.Sprint(40<<20) {
		t.Error("want a tenth of the stall, at 40Mi")
	}
	s.awaitEvent(t, "thrash", time.Minute, "MemoryLimitRaiseVerified")
	s.awaitEvent(t, "leak", 2*time.Minute, "MemoryLimitRaiseSkipped", "ceiling of 38Mi")
	s.awaitQuery(t, `throttle_trace_resize_blocked{pod="leak",resource="memory",reason="ceiling"}`)
	s.checkPatches(t, 0, "scan")
	if scanning <= advice.DefaultBudget {
		t.Error("the one-pass reader hardly stalls, so nothing tempts the daemon")
	}

	// Its page cache now fills more than the old limit.
	if said, err := s.plugin("restore", "thrash").CombinedOutput(); err == nil || !strings.Contains(string(said), "with its page cache") {
		t.Errorf("%v\n%s", err, said)
	}
	s.checkPatches(t, 1, "thrash", "leak")
}

func (s *site) leavesABusyNodeAlone(t *testing.T) {
	requesting := func(cpu string) option { return func(p *pod) { p.app().Resources.Requests = amounts(cpu, "16Mi") } }
	s.create(t, bursty("crowded", optedIn, paused, doing("-work=50ms", "-every=200ms"), limited("400m", "64Mi")),
		bursty("favoured", optedIn, paused, doing("-work=60ms"), requesting("130m")),
		bursty("hog", paused, doing("-threads=2", "-every=0", "-log=false", "-for=45s"), limited("", "64Mi"), requesting("300m")))
	pods := s.pastStartUp(t, "crowded", "favoured", "hog")
	s.begin(t, pods[2])
	time.Sleep(5 * time.Second)
	s.begin(t, pods[:2]...)
	time.Sleep(30 * time.Second)
	if verdict := s.explain(t, "crowded", "--since=25s")[0].Verdict; verdict != advice.Contended {
		t.Errorf("the crowded pod is %s", verdict)
	}
	s.awaitEvent(t, "favoured", 0, "RaiseSkipped")
	s.checkPatches(t, 0, "crowded", "favoured")
}
