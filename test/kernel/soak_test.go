//go:build e2e && guest

package kernel

import (
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/test/lab"
)

var (
	containerd = flag.String("containerd", "", "the folder with containerd's programs")
	inFull     = flag.Bool("full", false, "give each fault its whole length, and wait for history to expire")
)

// soak is one daemon that goes through every fault, beside two containers that run all along.
type soak struct {
	*watcher
	runtime *lab.Containerd
	// own is the daemon's cgroup. rapid and pod are for the faults.
	own, throttled, calm, rapid, pod group
	workers                          []lab.Process
	last                             lab.Scrape
}

// sized picks between the full and the brief soak.
func sized[T int | time.Duration](full, brief T) T {
	if *inFull {
		return full
	}
	return brief
}

func TestSoak(t *testing.T) {
	s := &soak{runtime: lab.NewContainerd(t, *containerd), own: newGroup(t, 2000), throttled: newGroup(t, 100), calm: newGroup(t, 1000), rapid: newGroup(t, 1000), pod: newPod(t)}
	s.watcher = startWatcher(t, "--containerd-socket="+s.runtime.Socket)
	defer s.stop()
	s.own.write(t, "cgroup.procs", fmt.Sprint(s.daemon()))
	// perl, since the job goes by the wall clock.
	calm := shell(s.calm.enter() + `exec perl -e 'while (1) { select undef, undef, undef, 0.05; for (1..3000) {} }'`)
	lab.Background(t, calm)
	s.workers = []lab.Process{s.throttled.spin(t), lab.Process(calm.Process.Pid)}
	s.through(t, "nothing", false, func(*testing.T) { time.Sleep(sized(30*time.Second, 3*time.Second)) })
	began, held, series, memory := time.Now(), s.holdings(t), s.series(), s.memory(t)

	t.Run("churn", func(t *testing.T) { churn(t, s.watcher, sized(10_000, 500)) })
	churned := time.Now()
	s.awaitHoldings(t, held)
	s.faults(t)
	if !*inFull {
		return
	}

	s.through(t, "the rest", false, func(*testing.T) {
		for time.Since(churned) < history.Retention+30*time.Second {
			time.Sleep(15 * time.Second)
			s.checkCounters(t)
		}
	})
	t.Run("holdings", func(t *testing.T) { s.awaitHoldings(t, held) })
	// What the later faults made may linger still.
	if added := slices.DeleteFunc(s.series(), func(name string) bool {
		return slices.Contains(series, name) || !strings.Contains(name, "/churn/")
	}); len(added) > 0 {
		t.Errorf("%d series are left, such as %s", len(added), added[0])
	}
	after := s.memory(t)
	if t.Logf("after %v: memory beside history %d KiB, and %d before; %d series, and %d before", time.Since(began), after>>10, memory>>10, len(s.last), len(series)); after > memory+(4<<20) {
		t.Error("memory was not given back:\n" + lab.Read(t, fmt.Sprint("/proc/", s.daemon(), "/smaps_rollup")))
	}
}

func (s *soak) series() []string { return slices.Collect(maps.Keys(s.last)) }

// memory leaves out the history of what still runs.
func (s *soak) memory(t *testing.T) int64 {
	return s.daemon().Resident(t, "RssAnon") - int64(s.last["history_bytes"])
}

func (s *soak) checkCounters(t *testing.T) {
	now := s.scrape(t)
	if len(now) == 0 {
		t.Fatal("the daemon does not answer")
	}
	for series, value := range now {
		if name, _, _ := strings.Cut(series, "{"); strings.HasSuffix(name, "_total") && value < s.last[series] {
			t.Errorf("%s went back from %v to %v", series, s.last[series], value)
		}
	}
	s.last = now
}

// account is the daemon's totals and the kernel's, for the containers that run all along.
type account struct {
	seen, missed, counted float64
	stalled, throttled    map[group]time.Duration
}

// settleAccount holds the workers still, so that both sides can be read at the same point.
func (s *soak) settleAccount(t *testing.T) account {
	signal := func(signal unix.Signal) {
		for _, worker := range s.workers {
			worker.Signal(t, signal)
		}
	}
	signal(unix.SIGSTOP)
	defer signal(unix.SIGCONT)
	time.Sleep(2 * time.Second)
	s.checkCounters(t)
	a := account{stalled: map[group]time.Duration{}, throttled: map[group]time.Duration{}}
	a.missed, _ = s.last.Sum("losses_total", "missed-period")
	for _, g := range []group{s.throttled, s.calm, s.rapid} {
		seen, _ := s.last.Sum("cpu_periods_total", g.label())
		placed, _ := s.last.Sum("cpu_stall_seconds_total", g.label())
		unseen, _ := s.last.Sum("cpu_stall_unseen_seconds_total", g.label())
		a.seen, a.counted = a.seen+seen, a.counted+float64(g.cgroup().Periods(t))
		a.stalled[g], a.throttled[g] = duration(placed+unseen), g.cgroup().Throttled(t)
	}
	return a
}

// through checks that over a fault, what the daemon saw and what it counted as lost make up the kernel's totals.
func (s *soak) through(t *testing.T, name string, lossy bool, fault func(*testing.T)) {
	t.Run(name, func(t *testing.T) {
		before := s.settleAccount(t)
		fault(t)
		time.Sleep(time.Second) // a loss shows at the next firing
		after := s.settleAccount(t)
		seen, missed, counted := after.seen-before.seen, after.missed-before.missed, after.counted-before.counted
		// Missed periods are counted for the whole node.
		if t.Logf("saw %v periods of %v, and counted %v as missed", seen, counted, missed); seen > counted || seen+missed < counted || (seen < counted && !lossy) {
			t.Error("the periods do not add up")
		}
		within(t, "stall with losses, and cpu.stat", after.stalled[s.throttled]-before.stalled[s.throttled], after.throttled[s.throttled]-before.throttled[s.throttled], 0.02)
		if stalled := after.stalled[s.calm] - before.stalled[s.calm]; stalled > after.throttled[s.calm]-before.throttled[s.calm] {
			t.Errorf("the calm container stalled for %v", stalled)
		}
	})
}
