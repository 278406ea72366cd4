package advice

import (
	"strings"
	"testing"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/pkg/kube"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

// story writes the history of one pod's container, from its creation.
type story struct {
	*history.History
	now   stall.Time
	quota time.Duration
}

const dawn = stall.Time(time.Hour)

func newStory(millicores int64) *story {
	s := &story{History: history.NewArchive(), now: dawn}
	s.Emit(1, &stall.Start{Instant: stall.Instant{Time: dawn}, Created: dawn, MemoryTraced: true,
		Identity: stall.Identity{Name: stall.Name{Namespace: "shop", Pod: "api", Container: "app"}}})
	return s.limit(millicores)
}

func (s *story) limit(millicores int64) *story {
	s.quota = time.Duration(millicores) * 100 * time.Microsecond
	s.Emit(1, &stall.Limits{Instant: stall.Instant{Time: s.now}, Own: stall.Limit{CPU: stall.Bandwidth{Quota: s.quota, Period: 100 * time.Millisecond}, MemoryMax: 64 << 20}})
	return s
}

// bursts does so many milliseconds of work at the start of each second.
func (s *story) bursts(seconds int, work stall.Time) *story {
	for range seconds {
		for left, start := time.Duration(work*ms), s.now; left > 0 && start < s.now+1000*ms; start += 100 * ms {
			p := stall.Period{Interval: stall.Interval{Start: start, End: start + 100*ms}, Quota: s.quota, Used: min(left, s.quota)}
			if left -= p.Used; left > 0 {
				held := stall.Interval{Start: start.Add(p.Used), End: p.End}
				p.Throttled = held.Length()
				s.Emit(1, &stall.Span{Interval: held, Held: held.Length()})
			}
			s.Emit(1, &p)
		}
		s.now += 1000 * ms
	}
	return s
}

func (s *story) explain(c Case) *Explanation {
	c.Events, c.Now = s.Subjects(stall.Filter{})[0].Replay, stall.Anchor{Mono: s.now, Wall: noon.Add(s.now.Sub(dawn))}
	return Explain(c)
}

func TestStartUpIsKeptApart(t *testing.T) {
	s := newStory(130).bursts(50, 100)
	if e := s.explain(Case{}); e.Verdict != Throttled || !e.InStartUp || e.WhatIf != nil || e.Remedy.Action != Wait {
		t.Errorf("during start-up: %s, %+v", e.Verdict, e.Forecast)
	}
	if e := s.bursts(40, 5).explain(Case{}); e.Verdict != Healthy || e.LeftOut != Starting || e.Wall() != 30*time.Second || e.Suggested() != 0 {
		t.Errorf("after it: %s over %v", e.Verdict, e.Wall())
	}
}

func TestNeverSuggestsLessThanThePodBeganWith(t *testing.T) {
	roomy := newStory(2000).bursts(120, 30).explain(Case{})
	if roomy.Suggested() != 0 || roomy.Remedy.Action != Nothing || roomy.Smallest > 400 || roomy.WhatIf[1].Millicores != 1000 {
		t.Errorf("%+v, %+v", roomy.Remedy, roomy.Forecast)
	}
	resized := newStory(130).bursts(90, 30).limit(600).bursts(60, 30).explain(Case{})
	if resized.Verdict != Healthy || resized.LeftOut != EarlierLimit || resized.Suggested() < 280 || resized.Suggested() > 340 {
		t.Errorf("after a resize: %s, %+v", resized.Verdict, resized.Remedy)
	}
}

func TestNothingIsPredictedWithoutGrounds(t *testing.T) {
	for refusal, s := range map[string]*story{
		"all of its limit": newStory(130).bursts(80, 500),
		"too few times":    newStory(130).bursts(60, 1).bursts(3, 100).bursts(20, 1),
	} {
		if e := s.explain(Case{}); !strings.Contains(e.Refusal, refusal) || e.WhatIf != nil || e.Suggested() != 0 {
			t.Errorf("%s: %+v", refusal, e.Forecast)
		}
	}
}

func surroundings() *kube.Surroundings {
	pod := kube.Pod{UID: "api", QoS: "Guaranteed", Containers: []kube.Container{{
		Name: "app", ID: "id", Ready: true, Started: noon, Resources: kube.Resources{CPU: kube.Amount{Limit: 130, Request: 130}, Memory: kube.Amount{Request: 64 << 20}},
		FixedHeap: "-Xmx48m", ProbeTimeouts: map[string]time.Duration{"liveness": time.Second, "readiness": 5 * time.Second},
	}}}
	other := func(uid string, priority int32) kube.Pod {
		return kube.Pod{UID: uid, Priority: priority, Containers: []kube.Container{{Resources: kube.Resources{CPU: kube.Amount{Request: 300}, Memory: kube.Amount{Request: 10 << 20}}}}}
	}
	return &kube.Surroundings{
		Pod: pod, Owner: kube.Owner{Kind: "Deployment", Name: "api"}, Autoscaler: &kube.Autoscaler{Name: "api", Percent: 80},
		ProbeFailures: []kube.ProbeFailure{
			{Container: "app", Kind: "liveness", Time: noon.Add(80 * time.Second)}, {Container: "app", Kind: "liveness", Time: noon.Add(5 * time.Second)},
		},
		Node: &kube.Node{Name: "n", Millicores: 1900, Memory: 1 << 30, Pods: []kube.Pod{pod, other("over", 100), other("lowly", -1), other("lofty", 100)}},
	}
}

func TestWhatFollowsFromTheSpec(t *testing.T) {
	s := newStory(130).bursts(30, 1).bursts(60, 90)
	c := Case{Pod: surroundings(), WorkingSets: map[string]int64{"api": 50 << 20, "over": 11 << 20, "lowly": 1 << 20, "lofty": 9 << 20}}
	e := s.explain(c)
	said := strings.Join(e.Notes, "\n") + string(e.Remedy.Patch.JSON())
	s.Emit(1, &stall.OOM{Instant: stall.Instant{Time: s.now}, Cause: stall.MemoryMax, Limit: 64 << 20})
	killed := s.explain(c)
	said += strings.Join(killed.Notes, "\n")
	for _, want := range []string{
		"Guaranteed. If the node runs short of memory it is number 3 of 4", "liveness probe times out after 1s", "1 of the 2 failures of its liveness probe",
		"HPA api aims for 80% of the request: 104m now", "surge pod does not", `"requests":{"cpu":"`, "capped by -Xmx48m",
	} {
		if !strings.Contains(said, want) {
			t.Errorf("no %q in:\n%s", want, said)
		}
	}
	if strings.Contains(said, "readiness") || killed.Verdict != OOMKilled || killed.Remedy.Bytes != 96<<20 {
		t.Errorf("%s, %+v:\n%s", killed.Verdict, killed.Remedy, said)
	}
}

func TestSlowRequestsFellInStalls(t *testing.T) {
	s := newStory(130).bursts(100, 30)
	for _, stamp := range []Stamp{AtStart, AtEnd} {
		log := &RequestLog{}
		for second := range time.Duration(100) {
			for n := range time.Duration(10) {
				// The first waits out two stalls of 87 ms; the rest come after them.
				request := Request{noon.Add(second*time.Second + (n+2)*80*time.Millisecond), time.Millisecond}
				if n == 0 {
					request = Request{noon.Add(second * time.Second), 204 * time.Millisecond}
				}
				if stamp == AtEnd {
					request.Time = request.Time.Add(request.Duration)
				}
				log.Requests = append(log.Requests, request)
			}
		}
		got := s.explain(Case{Requests: log}).Requests
		if got.Stamp != stamp || got.Count != 1000 || got.Percentiles[0].Stalled != 0 || got.Percentiles[2] != (Percentile{99, 204 * time.Millisecond, 174 * time.Millisecond}) {
			t.Errorf("%s: %+v", stamp, got)
		}
	}
}

func BenchmarkExplainTenMinutes(b *testing.B) {
	s := newStory(130).bursts(600, 110)
	for b.Loop() {
		s.explain(Case{})
	}
}
