// Package stats sums up what the benchmarks measure.
package stats

import (
	"math"
	"slices"
	"time"
)

// Quantile is 0 for no values.
func Quantile[T float64 | time.Duration](values []T, q float64) T {
	if len(values) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(values))[int(q*float64(len(values)))]
}

// Mean is 0 for no values.
func Mean(values []float64) (mean float64) {
	for _, value := range values {
		mean += value / float64(len(values))
	}
	return mean
}

// Margin is half of the mean's 95% confidence interval.
func Margin(values []float64) float64 {
	mean, count, variance := Mean(values), float64(len(values)), 0.0
	for _, value := range values {
		variance += (value - mean) * (value - mean) / (count - 1)
	}
	return 2 * math.Sqrt(variance/count)
}
