package resize

import (
	"fmt"
	"strings"

	"github.com/throttle-trace/throttle-trace/pkg/advice"
	"github.com/throttle-trace/throttle-trace/pkg/kube"
)

const (
	optInLabel, optInValue = "throttle-trace/resize", "enabled"
	// OptInSelector selects the pods that may be resized.
	OptInSelector = optInLabel + "=" + optInValue

	ignoreLabel      = "throttle-trace/ignore"
	maxCPUAnnotation = "throttle-trace/max-cpu"
	allowAnnotation  = "throttle-trace/allow"
)

// settings are what a pod's owner has asked for.
type settings struct {
	ceiling        int64
	budget         float64
	allowSaturated bool
}

// settingsOf refuses what it cannot read: a mistyped ceiling must not become no ceiling.
func settingsOf(pod *kube.Pod, ceiling int64) (settings, error) {
	s := settings{ceiling: ceiling, budget: advice.DefaultBudget}
	if text, set := pod.Annotations[maxCPUAnnotation]; set {
		own, err := kube.ParseCPU(text)
		if err != nil {
			return s, fmt.Errorf("%s: %w", maxCPUAnnotation, err)
		}
		s.ceiling = min(ceiling, own)
	}
	if text, set := pod.Annotations[advice.BudgetAnnotation]; set {
		budget, err := advice.ParseBudget(text)
		if err != nil {
			return s, fmt.Errorf("%s: %w", advice.BudgetAnnotation, err)
		}
		s.budget = budget
	}
	for word := range strings.SplitSeq(pod.Annotations[allowAnnotation], ",") {
		s.allowSaturated = s.allowSaturated || strings.EqualFold(strings.TrimSpace(word), "saturated")
	}
	return s, nil
}
