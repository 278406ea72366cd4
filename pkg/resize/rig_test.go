package resize

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/pkg/kube"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
	"github.com/throttle-trace/throttle-trace/test/sim"
)

const mebibyte = 1 << 20

var (
	noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	cpu  = kube.Target{Container: "app", Resource: kube.CPU}
	// errKilled unwinds the actuator, as kill -9 would end it.
	errKilled = errors.New("killed")
)

// rig is a node with a scripted API, kubelet and clock: for faults and spans of time that the
// real cluster in test/ cannot give.
type rig struct {
	*testing.T
	*subject
	policy   Policy
	actuator *Actuator
	dir      string
	history  *history.History
	elapsed  time.Duration
	subjects []*subject
	node     Headroom
	scaler   *kube.Autoscaler
	// fault is called at "rehearse", "send" and "answer".
	fault   func(step string) error
	patches []kube.Change
	notices []kube.Notice
}

// subject is a pod, with a simulated first container.
type subject struct {
	pod      kube.Pod
	app      *kube.Container
	kernel   *sim.Container
	limits   stall.Limits
	optedOut bool
	// watched is what the watch shows while it lags, or nil.
	watched *kube.Pod
	// kubelet is called each round while the cgroups differ from the spec.
	kubelet func()
	// work is the CPU time of a job each second, and thrash the share of time lost at the memory limit.
	work   func() time.Duration
	thrash func() float64
	sample func(*stall.Sample)
}

func always[T time.Duration | float64](value T) func() T { return func() T { return value } }

// newRig has one pod past start-up, with 30 ms of work a second under 130m. changes come before it starts.
func newRig(t *testing.T, changes ...func(*rig)) *rig {
	r := &rig{
		T: t, dir: t.TempDir(), history: history.New(history.DefaultBytes), fault: func(string) error { return nil },
		node:   Headroom{Known: true, Idle: 0.5, Total: 4096 * mebibyte, Available: 2048 * mebibyte},
		policy: Policy{Rule: Predict, Namespaces: []string{"shop"}, OwnerKinds: DefaultOwnerKinds(), MaxMillicores: 4000, MaxBytes: 1024 * mebibyte, PerMinute: DefaultPerMinute},
	}
	r.history.Emit(0, &stall.Start{Instant: stall.Instant{Time: sim.Epoch}, Identity: stall.Identity{Kind: stall.Node}})
	r.addPod("api", changes...)
	if err := r.restart(); err != nil {
		t.Fatal(err)
	}
	return r
}

// addPod makes the new pod the rig's subject.
func (r *rig) addPod(name string, changes ...func(*rig)) {
	s := &subject{work: always(30 * time.Millisecond), thrash: always(0.0), sample: func(*stall.Sample) {}, pod: kube.Pod{
		Namespace: "shop", Name: name, UID: name + "-uid", Generation: 1, QoS: "Burstable",
		Labels: map[string]string{optInLabel: optInValue}, Annotations: map[string]string{},
		Containers: append(make([]kube.Container, 0, 4), kube.Container{
			Name: "app", ID: name + "-id", Ready: true, Started: noon.Add(-time.Hour),
			Resources: kube.Resources{CPU: kube.Amount{Limit: 130, Request: 50}, Memory: kube.Amount{Limit: 64 * mebibyte, Request: 32 * mebibyte}},
		}),
	}}
	s.app, s.kubelet = &s.pod.Containers[0], s.applySpec
	r.subject, r.subjects = s, append(r.subjects, s)
	s.kernel = &sim.Container{ID: stall.ID(len(r.subjects)), Sink: r.history, Threads: 1, Phase: 37 * time.Millisecond}
	for _, change := range changes {
		change(r)
	}
	s.kernel.Start(stall.Identity{Name: nameOf(&s.pod, "app"), PodUID: s.pod.UID, ContainerID: name + "-id", Path: "/" + name + "/app"})
	s.kernel.Run(r.elapsed)
	s.applySpec()
}

func (s *subject) wanted() (own, pod stall.Limit) {
	limit := func(of func(kube.Resource) int64) stall.Limit {
		return stall.Limit{CPU: sim.Bandwidth((of(kube.CPU) + 9) / 10 * 10), MemoryMax: of(kube.Memory)} // as systemd rounds
	}
	return limit(func(r kube.Resource) int64 { return cmp.Or(s.app.Of(r).Limit, s.pod.Own.Of(r).Limit) }),
		limit(func(r kube.Resource) int64 { return cmp.Or(s.pod.Own.Of(r).Limit, s.pod.Total(r).Limit) })
}

func (s *subject) setCgroups(own, pod stall.Limit) {
	if own != s.limits.Own || pod != s.limits.Ancestors {
		s.limits.Own, s.limits.Ancestors = own, pod
		s.kernel.SetLimits(own, pod)
	}
}

func (s *subject) applySpec() { s.setCgroups(s.wanted()) }

// reports makes the kubelet apply nothing, and give a state.
func (s *subject) reports(state kube.ResizeState) { s.kubelet = func() { s.pod.Resize = state } }

func (s *subject) setSpec(target kube.Target, amount kube.Amount) {
	resources := &s.pod.Own
	if container := s.pod.Container(target.Container); container != nil {
		resources = &container.Resources
	}
	*resources.Of(target.Resource) = amount
	s.pod.Generation++
}

func (s *subject) snapshot() *kube.Pod {
	pod := s.pod
	pod.Containers = slices.Clone(pod.Containers)
	return &pod
}

func (r *rig) restart() error {
	if r.actuator != nil {
		_ = r.actuator.Journal.Close()
	}
	journal, err := OpenJournal(r.dir, r.now().Wall)
	r.actuator = &Actuator{
		Policy: r.policy, Cluster: r, History: r.history, Journal: journal, Log: slog.New(slog.DiscardHandler),
		Meter: func() (Headroom, error) { return r.node, nil }, Resized: func(stall.ID, stall.Resize) {},
	}
	return err
}

func (r *rig) now() stall.Anchor {
	return stall.Anchor{Mono: sim.Epoch.Add(r.elapsed), Wall: noon.Add(r.elapsed)}
}

func (r *rig) Pods() (pods []kube.Pod, listed bool) {
	for _, s := range r.subjects {
		if !s.optedOut {
			pods = append(pods, *cmp.Or(s.watched, s.snapshot()))
		}
	}
	return pods, true
}

// find makes the checks that a patch carries.
func (r *rig) find(pod *kube.Pod, change kube.Change) (*subject, error) {
	i := slices.IndexFunc(r.subjects, func(s *subject) bool { return s.pod.UID == pod.UID })
	if i < 0 || r.subjects[i].pod.Amount(change.Target) != change.From {
		return nil, kube.ErrConflict
	}
	return r.subjects[i], nil
}

func (r *rig) Rehearse(_ context.Context, pod *kube.Pod, change kube.Change) error {
	_, err := r.find(pod, change)
	return cmp.Or(r.fault("rehearse"), err)
}

func (r *rig) Resize(_ context.Context, pod *kube.Pod, change kube.Change) error {
	if err := r.fault("send"); err != nil {
		return err
	}
	s, err := r.find(pod, change)
	if err != nil {
		return err
	}
	s.setSpec(change.Target, change.To)
	s.pod.ResizedByDaemon, r.patches = r.now().Wall, append(r.patches, change)
	return r.fault("answer")
}

func (r *rig) Autoscaler(context.Context, *kube.Pod, kube.Resource) (*kube.Autoscaler, error) {
	return r.scaler, r.fault("hpa")
}

func (r *rig) Notify(_ context.Context, _ *kube.Pod, notice kube.Notice) error {
	r.notices = append(r.notices, notice)
	return nil
}

// failAt makes one step fail until the test says otherwise.
func (r *rig) failAt(step string, err error) {
	r.fault = func(at string) error {
		if at != step {
			return nil
		} else if errors.Is(err, errKilled) {
			r.failAt("", nil)
			panic(err)
		}
		return err
	}
}

func (s *subject) live(from time.Duration) {
	own, pod := s.wanted()
	if s.pod.Resize = kube.Settled; own != s.limits.Own || pod != s.limits.Ancestors {
		s.kubelet()
	}
	for at := from; at < from+Interval && s.work() > 0; at += time.Second {
		s.kernel.Jobs = append(s.kernel.Jobs, sim.Job{At: at, Cost: s.work()})
	}
	s.kernel.Run(Interval)
	sample := &stall.Sample{Interval: stall.Interval{Start: sim.Epoch.Add(from), End: s.kernel.Now()}, Throttled: true}
	sample.Set(stall.MemoryUsage, s.limits.Binding().MemoryMax)
	if lost := time.Duration(s.thrash() * float64(Interval)).Truncate(time.Microsecond); lost > 0 {
		s.kernel.Sink.Emit(s.kernel.ID, &stall.Span{Interval: sample.Interval, Cause: stall.AncestorMemoryMax, Held: lost})
		sample.Set(stall.Refaults, 5000)
	}
	s.sample(sample)
	s.kernel.Sink.Emit(s.kernel.ID, sample)
}

func (r *rig) judge() {
	defer func() {
		if fault := recover(); fault != nil {
			if err, _ := fault.(error); !errors.Is(err, errKilled) || r.restart() != nil {
				panic(fault)
			}
		}
	}()
	r.actuator.Judge(r.Context(), r.now())
}

// pass lets time go by, and returns the limits of all patches so far.
func (r *rig) pass(d time.Duration) (limits []int64) {
	for range d / Interval {
		for _, s := range r.subjects {
			s.live(r.elapsed)
		}
		r.elapsed += Interval
		r.judge()
	}
	for _, patch := range r.patches {
		limits = append(limits, patch.To.Limit)
	}
	return limits
}

// expect lets time go by, and then checks the number of all patches so far.
func (r *rig) expect(d time.Duration, patches int) {
	r.Helper()
	if got := r.pass(d); len(got) != patches {
		r.Fatalf("after %v the patches are %v, want %d; Events: %+v", r.elapsed, got, patches, r.notices)
	}
}

// wantEvents checks all Events so far. Each is given as the end of its reason, and after a colon a part of its message.
func (r *rig) wantEvents(want ...string) {
	r.Helper()
	if !slices.EqualFunc(r.notices, want, func(notice kube.Notice, want string) bool {
		reason, words, _ := strings.Cut(want, ": ")
		return strings.HasSuffix(notice.Reason, reason) && strings.Contains(notice.Message, words)
	}) {
		r.Errorf("Events: %+v\nwant %q", r.notices, want)
	}
}

// Changes for newRig.

func annotated(key, value string) func(*rig) { return func(r *rig) { r.pod.Annotations[key] = value } }

func working(d time.Duration) func(*rig) { return func(r *rig) { r.work = always(d) } }

func stepping(r *rig) { r.policy.Rule, r.work = Step, always(100*time.Millisecond) }

func thrashing(r *rig) { r.work, r.thrash = always(time.Duration(0)), always(0.3) }

func guaranteed(r *rig) {
	r.pod.QoS, r.app.CPU.Request, r.app.Memory.Request = "Guaranteed", r.app.CPU.Limit, r.app.Memory.Limit
}
