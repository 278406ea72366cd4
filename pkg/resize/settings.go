package resize

import (
	"errors"
	"fmt"
	"strings"

	"github.com/throttle-trace/throttle-trace/pkg/advice"
	"github.com/throttle-trace/throttle-trace/pkg/kube"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

const (
	optInLabel, optInValue = "throttle-trace/resize", "enabled"
	// OptInSelector selects the pods that may be resized.
	OptInSelector = optInLabel + "=" + optInValue

	// The name of a resource follows.
	ceilingAnnotation = "throttle-trace/max-"
	allowAnnotation   = "throttle-trace/allow"
)

// settings are what a pod's owner has asked for.
type settings struct {
	// ceilings has 0 for a resource that is never raised.
	ceilings                      map[kube.Resource]int64
	budget                        float64
	allowSaturated, allowRequests bool
	// unreadable stops every raise: a mistyped ceiling must not become no ceiling.
	unreadable error
}

func (p Policy) settingsOf(pod *kube.Pod) settings {
	s := settings{ceilings: map[kube.Resource]int64{kube.CPU: p.MaxMillicores, kube.Memory: p.MaxBytes}, budget: advice.DefaultBudget}
	read := func(annotation string, parse func(string) error) {
		if text, set := pod.Annotations[annotation]; set {
			if err := parse(text); err != nil {
				s.unreadable = errors.Join(s.unreadable, fmt.Errorf("%s: %w", annotation, err))
			}
		}
	}
	tighten := func(resource kube.Resource, parse func(string) (int64, error)) {
		read(ceilingAnnotation+string(resource), func(text string) error {
			own, err := parse(text)
			s.ceilings[resource] = min(s.ceilings[resource], own)
			return err
		})
	}
	tighten(kube.CPU, kube.ParseCPU)
	tighten(kube.Memory, kube.ParseMemory)
	read(stall.BudgetAnnotation, func(text string) error {
		budget, err := advice.ParseBudget(text)
		if err == nil {
			s.budget = budget
		}
		return err
	})
	for _, word := range strings.FieldsFunc(strings.ToLower(pod.Annotations[allowAnnotation]), func(r rune) bool { return strings.ContainsRune(",; \n", r) }) {
		s.allowSaturated, s.allowRequests = s.allowSaturated || word == "saturated", s.allowRequests || word == "requests"
	}
	return s
}
