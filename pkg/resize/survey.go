package resize

import (
	"slices"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/advice"
	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/pkg/kube"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// survey is the node's running containers at one moment.
type survey struct {
	now      stall.Anchor
	families history.Families
	// byPod has them by the UID of their pod.
	byPod map[string][]*history.Subject
}

func takeSurvey(h *history.History, now stall.Anchor) *survey {
	s := &survey{now: now, byPod: map[string][]*history.Subject{}}
	var running []*history.Subject
	for _, subject := range h.SubjectsAfter(stall.Filter{}, stall.Never) {
		if subject.ContainerID != "" {
			subject = subject.LastRun()
			running, s.byPod[subject.PodUID] = append(running, subject), append(s.byPod[subject.PodUID], subject)
		}
	}
	s.families = history.NewFamilies(running)
	return s
}

// subject returns nil for a container that is not traced.
func (s *survey) subject(pod *kube.Pod, container *kube.Container) *history.Subject {
	family := s.byPod[pod.NodeUID()]
	if i := slices.IndexFunc(family, func(subject *history.Subject) bool { return subject.ContainerID == container.ID }); i >= 0 {
		return family[i]
	}
	return nil
}

// evidence returns nil for a container that is not traced.
func (s *survey) evidence(pod *kube.Pod, container *kube.Container, budget float64) *evidence {
	if container == nil {
		return nil
	}
	subject := s.subject(pod, container)
	if subject == nil {
		return nil
	}
	return &evidence{
		Case:   advice.CaseOf(subject, s.families, stall.From(0), advice.Case{Now: s.now, Budget: budget}),
		kernel: subject.Limits,
		since:  max(subject.Limits.Time, s.now.MonoTime(container.Started.Add(advice.StartUp))),
	}
}

func (s *survey) stalledLately(subject *history.Subject) bool {
	return subject.Stalled != 0 && s.now.Mono.Sub(subject.Stalled) < advice.Window
}

// pressed looks at causes, since the node's PSI also counts stalls at a container's own limit.
func (s *survey) pressed() bool {
	const lately = 30 * time.Second
	for _, family := range s.byPod {
		for _, subject := range family {
			if !s.stalledLately(subject) {
				continue
			}
			judged := advice.Assess(advice.Case{Events: subject.Replay, Now: s.now}, s.now.Mono.Add(-lately))
			if judged.OfWall(judged.Held[stall.NodeMemory]) > advice.DefaultBudget {
				return true
			}
		}
	}
	return false
}
