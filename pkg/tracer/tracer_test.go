package tracer

import (
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/cgroup"
	"github.com/throttle-trace/throttle-trace/pkg/container"
	"github.com/throttle-trace/throttle-trace/pkg/probe"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// scripted is a node whose clock, kernel and runtime do what a test says. It is for timings
// and faults that the real ones, in test/, cannot be made to produce.
type scripted struct {
	*testing.T
	tracer  *Tracer
	root    string
	now     stall.Time
	records []func(probe.Handler)
	losses  stall.LossCounts
	names   map[string]container.Info

	running map[stall.ID]string
	stalled map[string]time.Duration
	periods int
	used    time.Duration
	doubts  int
}

func newScripted(t *testing.T, names map[string]container.Info) *scripted {
	s := &scripted{T: t, root: t.TempDir(), now: 1000 * ms, names: names, running: map[stall.ID]string{}, stalled: map[string]time.Duration{}}
	s.write("cgroup.controllers", "cpu")
	mount, err := cgroup.Find(s.root, s.root)
	s.check(err)
	s.tracer, err = newAt(Options{Source: s, Mount: mount, Names: s, Sink: s}, s.anchor())
	s.check(err)
	return s
}

func (s *scripted) check(err error) {
	if s.Helper(); err != nil {
		s.Fatal(err)
	}
}

func (s *scripted) anchor() stall.Anchor {
	return stall.Anchor{Mono: s.now, Wall: time.Unix(0, int64(s.now))}
}

func (s *scripted) Drain(handler probe.Handler) error {
	for _, record := range s.records {
		record(handler)
	}
	s.records = nil
	return nil
}

func (s *scripted) Inspect(map[uint64]uint64) error   { return nil }
func (s *scripted) Missing(probe.Feature) error       { return nil }
func (s *scripted) Filling() <-chan struct{}          { return nil }
func (s *scripted) Doubt()                            { s.doubts++ }
func (s *scripted) Doze() bool                        { return false }
func (s *scripted) Calibrate() error                  { return nil }
func (s *scripted) Losses() (stall.LossCounts, error) { return s.losses, nil }
func (s *scripted) Expected() bool                    { return s.names != nil }

func (s *scripted) Lookup(id string) (container.Info, bool) {
	info, found := s.names[id]
	return info, found
}

func (s *scripted) Emit(id stall.ID, event stall.Event) {
	switch e := event.(type) {
	case *stall.Start:
		if e.Kind != stall.Node {
			s.running[id] = e.String()
		}
	case *stall.End:
		delete(s.running, id)
	case *stall.Period:
		s.periods, s.used = s.periods+1, s.used+e.Used
	case *stall.Span:
		s.stalled[s.running[id]+" "+e.Cause.String()] += e.Held
	case *stall.CoarseSpan:
		s.Emit(id, &e.Span)
	}
}

func (s *scripted) write(file, text string) {
	s.check(os.WriteFile(path.Join(s.root, file), []byte(text), 0o644))
}

func (s *scripted) id(dir string) uint64 {
	info, err := os.Stat(path.Join(s.root, dir))
	s.check(err)
	return info.Sys().(*syscall.Stat_t).Ino
}

func (s *scripted) mkdir(dirs ...string) {
	for _, dir := range dirs {
		s.check(os.Mkdir(path.Join(s.root, dir), 0o755))
		s.write(dir+"/cgroup.subtree_control", "cpu")
		made := probe.Cgroup{ID: s.id(dir), Parent: s.id(path.Dir(dir)), Name: path.Base(dir), Time: s.now}
		s.records = append(s.records, func(h probe.Handler) { h.Mkdir(made) })
	}
}

func (s *scripted) rmdir(dir string) {
	removed := probe.Cgroup{ID: s.id(dir), Time: s.now}
	s.check(os.RemoveAll(path.Join(s.root, dir)))
	s.records = append(s.records, func(h probe.Handler) { h.Rmdir(removed) })
}

// throttle lets a period go by, in whose last 80 ms holder keeps waiter waiting.
func (s *scripted) throttle(holder, waiter string) {
	s.now += 100 * ms
	wait := probe.Wait{Cgroup: s.id(waiter), Holder: s.id(holder), Interval: stall.Interval{Start: s.now - 80*ms, End: s.now}}
	s.records = append(s.records, func(h probe.Handler) {
		h.Wait(wait)
		h.Period(probe.Period{Cgroup: wait.Holder, Time: wait.End, Limit: limit200m, Drawn: limit200m.Quota, Overrun: 1})
	})
}

func (s *scripted) pass(d time.Duration) {
	for end := s.now.Add(d); s.now < end; {
		s.now = s.now.Add(liveInterval)
		s.check(s.tracer.step(s.anchor()))
	}
}

func (s *scripted) wantRunning(names ...string) {
	s.Helper()
	var got []string
	for _, name := range s.running {
		got = append(got, name)
	}
	if slices.Sort(got); !slices.Equal(got, names) {
		s.Fatalf("running: %q, want %q", got, names)
	}
}

func (s *scripted) wantOneStall(nameAndCause string) {
	if s.Helper(); len(s.stalled) != 1 || s.stalled[nameAndCause] != 80*time.Millisecond {
		s.Fatalf("stalls: %v, want 80 ms for %s", s.stalled, nameAndCause)
	}
}

var (
	appID, pauseID = strings.Repeat("a", 64), strings.Repeat("b", 64)
	podDir         = "/kubepods/pod12-34"
	appDir         = podDir + "/" + appID
	appInfo        = container.Info{Namespace: "shop", Pod: "api", Container: "app"}
)

func TestContainerKeepsItsEventsUntilItIsNamed(t *testing.T) {
	s := newScripted(t, map[string]container.Info{})
	s.mkdir("/kubepods", podDir, appDir, podDir+"/"+pauseID)
	s.throttle(podDir, appDir)
	s.pass(20 * time.Second)
	s.wantRunning()
	s.names[appID], s.names[pauseID] = appInfo, container.Info{Namespace: "shop", Pod: "api", Sandbox: true}
	s.pass(time.Second)
	s.wantRunning("shop/api", "shop/api/app")
	s.wantOneStall("shop/api/app ancestor-limit")
}

func TestContainerGoesByPathUntilALateNameComes(t *testing.T) {
	s := newScripted(t, map[string]container.Info{})
	s.mkdir("/kubepods", podDir, appDir)
	s.throttle(appDir, appDir)
	s.pass(31 * time.Second)
	if s.wantOneStall(appDir + " own-limit"); s.doubts != 1 {
		t.Errorf("containerd was doubted %d times", s.doubts)
	}
	s.names[appID] = appInfo
	s.pass(11 * time.Second)
	s.wantRunning("shop/api", "shop/api/app")
}

func TestWithNoRuntimeNothingWaitsForAName(t *testing.T) {
	s := newScripted(t, nil)
	s.mkdir("/kubepods", podDir, appDir)
	s.pass(liveInterval)
	s.wantRunning(appDir)
}

func TestCgroupsInsideAContainerArePartOfIt(t *testing.T) {
	s := newScripted(t, map[string]container.Info{appID: appInfo, pauseID: {Namespace: "victim", Pod: "db", Container: "db"}})
	inner := appDir + "/kubepods/pod56/" + pauseID
	s.mkdir("/kubepods", podDir, appDir, appDir+"/kubepods", path.Dir(inner), inner)
	s.throttle(inner, inner)
	s.pass(2 * time.Second)
	s.wantRunning("shop/api", "shop/api/app")
	s.wantOneStall("shop/api/app nested-limit")
}

func TestOutsidePodsOnlyLimitedLeavesAreContainers(t *testing.T) {
	s := newScripted(t, nil)
	s.mkdir("/free", "/slice", "/memory")
	s.write("/slice/cpu.max", "20000 100000")
	s.write("/memory/memory.high", "1048576")
	s.pass(3 * time.Second)
	s.wantRunning("/memory", "/slice")
	s.mkdir("/slice/unit")
	s.pass(3 * time.Second)
	s.wantRunning("/memory", "/slice/unit")
}

func TestParentWhoseChildrenLackTheCPUControllerHasTheStall(t *testing.T) {
	s := newScripted(t, nil)
	s.mkdir("/service", "/service/worker")
	s.write("/service/cpu.max", "20000 100000")
	s.write("/service/cgroup.subtree_control", "memory")
	s.throttle("/service", "/service")
	s.pass(3 * time.Second)
	s.wantRunning("/service")
	s.wantOneStall("/service own-limit")
}

func TestCgroupThatIsGoneBeforeTheDrainKeepsItsStall(t *testing.T) {
	s := newScripted(t, nil)
	s.mkdir("/brief")
	s.throttle("/brief", "/brief")
	s.rmdir("/brief")
	s.pass(time.Second)
	s.wantRunning()
	if s.wantOneStall("/brief own-limit"); len(s.tracer.nodes) != 1 || len(s.tracer.entities) != 1 {
		t.Errorf("%d cgroups and %d entities are left", len(s.tracer.nodes), len(s.tracer.entities))
	}
}

func TestFullRingIsCountedAndTheTreeReadAgain(t *testing.T) {
	s := newScripted(t, nil)
	s.mkdir("/kubepods", podDir, appDir)
	s.pass(time.Second)
	s.mkdir(podDir + "/" + pauseID)
	s.rmdir(appDir)
	s.records, s.losses[stall.RingFull] = nil, 2
	s.pass(2 * time.Second)
	if s.wantRunning(podDir + "/" + pauseID); s.tracer.Status().Losses[stall.RingFull] != 2 {
		t.Errorf("losses: %v", s.tracer.Status().Losses)
	}
}

func TestLateTimerEndsAsManyPeriodsAsTheKernelCounts(t *testing.T) {
	s := newScripted(t, nil)
	s.mkdir("/late")
	s.pass(time.Second)
	firing := probe.Period{Cgroup: s.id("/late"), Time: s.now, Limit: limit200m, Drawn: 10 * time.Millisecond, Overrun: 3}
	s.records = append(s.records, func(h probe.Handler) { h.Period(firing) })
	if s.pass(time.Second); s.periods != 3 || s.used != firing.Drawn {
		t.Errorf("%d periods used %v", s.periods, s.used)
	}
}
