package resize

import (
	"fmt"
	"strconv"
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
	budgetAnnotation = "throttle-trace/stall-budget"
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
	if text, set := pod.Annotations[budgetAnnotation]; set {
		number, isPercent := strings.CutSuffix(strings.TrimSpace(text), "%")
		budget, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
		if isPercent {
			budget /= 100
		}
		if valid := budget > 0 && budget < 1; err != nil || !valid {
			return s, fmt.Errorf("%s: %q is not a share of time: write one such as 2%% or 0.02", budgetAnnotation, text)
		}
		s.budget = budget
	}
	for word := range strings.SplitSeq(pod.Annotations[allowAnnotation], ",") {
		s.allowSaturated = s.allowSaturated || strings.EqualFold(strings.TrimSpace(word), "saturated")
	}
	return s, nil
}
