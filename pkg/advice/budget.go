package advice

import (
	"fmt"
	"strconv"
	"strings"
)

// ParseBudget reads a share of wall time, such as 2% or 0.02.
func ParseBudget(text string) (float64, error) {
	number, isPercent := strings.CutSuffix(strings.TrimSpace(text), "%")
	budget, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if isPercent {
		budget /= 100
	}
	if valid := budget > 0 && budget < 1; err != nil || !valid {
		return 0, fmt.Errorf("%q is not a share of time: write one such as 2%% or 0.02", text)
	}
	return budget, nil
}
