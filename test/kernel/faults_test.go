//go:build e2e && guest

package kernel

import (
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/throttle-trace/throttle-trace/test/lab"
)

func (s *soak) faults(t *testing.T) {
	s.through(t, "stuck scrapers", false, s.stuckScrapers)
	s.through(t, "containerd", false, s.unsteadyContainerd)
	s.through(t, "stopped", false, func(t *testing.T) { s.stopFor(t, sized(time.Minute, 4*time.Second)) })
	s.through(t, "itself throttled", false, s.throttleDaemon)
	s.through(t, "1 ms period", true, s.shortestPeriod)
	s.through(t, "full ring", true, s.fillRing)
	for range sized(5, 1) {
		s.unplugCPU(t)
	}
	s.through(t, "stepped clock", false, s.stepClock)
	s.through(t, "node memory", false, func(t *testing.T) { runShort(t, newGroup(t, 0)) })
}

func (s *soak) stopFor(t *testing.T, length time.Duration) {
	s.daemon().Signal(t, unix.SIGSTOP)
	time.Sleep(length)
	s.daemon().Signal(t, unix.SIGCONT)
}

func (s *soak) throttleDaemon(t *testing.T) {
	before := s.own.cgroup().Throttled(t)
	s.own.limit(t, time.Millisecond, 100*time.Millisecond)
	time.Sleep(sized(20*time.Second, 4*time.Second))
	if s.own.limit(t, 200*time.Millisecond, 100*time.Millisecond); s.own.cgroup().Throttled(t)-before < time.Second {
		t.Error("the daemon was not held")
	}
}

// An emulated CPU takes a good and varying part of such a period to run again, which must be counted as lost.
func (s *soak) shortestPeriod(t *testing.T) { checkShortestPeriod(t, s.watcher, s.rapid, 0.1) }

func (s *soak) fillRing(t *testing.T) {
	began, stop := time.Now(), s.rapid.rapidly(t)
	defer stop()
	s.daemon().Signal(t, unix.SIGSTOP)
	// A period takes 64 bytes at the least.
	full := s.rapid.cgroup().Periods(t) + (1<<20)/64
	lab.Await(t, "the ring to fill", 2*time.Minute, func() bool { return s.rapid.cgroup().Periods(t) > full })
	unheardOf := s.pod.child(t, "made-meanwhile", 100)
	s.daemon().Signal(t, unix.SIGCONT)
	s.awaitMetric(t, "losses_total", "ring-full")
	unheardOf.spin(t)
	s.awaitMetric(t, "cpu_stall_seconds_total", unheardOf.label())
	lab.Await(t, "the stream to tell of the loss", time.Minute, func() bool { return len(s.linesOf(s.throttled).since(began).of("gap")) > 0 })
}

func (s *soak) awaitMetric(t *testing.T, name string, labels ...string) {
	t.Helper()
	lab.Await(t, fmt.Sprint(name, labels), 2*time.Minute, func() bool {
		value, _ := s.metric(t, name, labels...)
		return value > 0
	})
}

// unplugCPU moves the throttled loop there first: cpu.stat counts both CPUs while it moves, and wall time does not.
func (s *soak) unplugCPU(t *testing.T) {
	var second unix.CPUSet
	second.Set(1)
	lab.Check(t, unix.SchedSetaffinity(int(s.workers[0]), &second))
	s.through(t, "CPU offline", false, func(t *testing.T) {
		time.Sleep(2 * time.Second)
		set(t, "/sys/devices/system/cpu/cpu1/online", "0")
		time.Sleep(3 * time.Second)
	})
}

func (s *soak) stepClock(t *testing.T) {
	for _, step := range []time.Duration{time.Hour, -2 * time.Hour, time.Hour} {
		lab.Check(t, unix.Settimeofday(new(unix.NsecToTimeval(time.Now().Add(step).UnixNano()))))
		time.Sleep(2 * time.Second)
		if lines := s.trace(s.throttled).of("period"); time.Since(lines[len(lines)-1].Time).Abs() > 2*time.Second {
			t.Errorf("after a step of %v, the last line is of %v", step, lines[len(lines)-1].Time)
		}
	}
	if report := explain(t, "--cgroup="+string(s.throttled), "--socket="+s.socket, "--since=10s"); !report.Verdict.Throttling() || report.WallSeconds > 10.5 || report.StallRatio < 0.5 {
		t.Errorf("the last 10 s: %s in %v s", report.Verdict, report.WallSeconds)
	}
}

// stuckScrapers ask, and never read. With small buffers their answers stay with the daemon.
func (s *soak) stuckScrapers(t *testing.T) {
	set(t, "/proc/sys/net/ipv4/tcp_wmem", "4096 4096 4096")
	set(t, "/proc/sys/net/ipv4/tcp_rmem", "4096 4096 4096")
	before := s.daemon().Resident(t, "RssAnon")
	for range 100 {
		connection, err := net.Dial("tcp", strings.TrimPrefix(s.url, "http://"))
		lab.Check(t, err)
		t.Cleanup(func() { lab.Check(t, connection.Close()) })
		_, err = io.WriteString(connection, "GET /metrics HTTP/1.1\r\nHost: daemon\r\n\r\n")
		lab.Check(t, err)
	}
	for range 3 {
		s.checkCounters(t)
	}
	grown := s.daemon().Resident(t, "RssAnon") - before
	if t.Logf("it grew by %d MiB", grown>>20); grown > 32<<20 {
		t.Fail()
	}
}

func (s *soak) unsteadyContainerd(t *testing.T) {
	stalling := func(digit string) (string, group) {
		id := strings.Repeat(digit, 64)
		g := s.pod.child(t, id, 50)
		g.spin(t)
		return id, g
	}
	name := func(id, pod string, g group) {
		s.runtime.Create(t, id, pod, string(g))
		s.awaitMetric(t, "cpu_stall_seconds_total", `pod="`+pod+`"`)
	}
	awaitDisconnection := func() {
		lab.Await(t, "the daemon to miss containerd", 2*time.Minute, func() bool { return s.scrape(t)["runtime_connected"] == 0 })
	}

	id, g := stalling("a")
	s.awaitMetric(t, "cpu_stall_seconds_total", g.label())
	s.runtime.Start(t)
	name(id, "late", g)

	s.runtime.Signal(t, unix.SIGKILL)
	s.runtime.AwaitExit()
	awaitDisconnection()
	id, g = stalling("b")
	s.runtime.Start(t)
	name(id, "restarted", g)
	if !*inFull {
		return
	}

	s.runtime.Signal(t, unix.SIGSTOP)
	id, g = stalling("c")
	s.awaitMetric(t, "cpu_stall_seconds_total", g.label())
	kept, _ := s.seconds(t, "cpu_stall_seconds_total", g)
	within(t, "stall while it waited for its name, and cpu.stat", kept, g.cgroup().Throttled(t), 0.05)
	awaitDisconnection()
	s.runtime.Signal(t, unix.SIGCONT)
	name(id, "hung", g)
}
