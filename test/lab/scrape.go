package lab

import (
	"slices"
	"strconv"
	"strings"
	"testing"
)

// Scrape holds the value of each series, by its name and labels as they are written.
type Scrape map[string]float64

// ParseScrape reads the daemon's own series from Prometheus's text format, without their prefix.
func ParseScrape(t testing.TB, text string) Scrape {
	scrape := Scrape{}
	for line := range strings.Lines(text) {
		if rest, ours := strings.CutPrefix(strings.TrimSpace(line), "throttle_trace_"); ours {
			split := strings.LastIndex(rest, " ")
			value, err := strconv.ParseFloat(rest[split+1:], 64)
			Check(t, err)
			scrape[rest[:split]] = value
		}
	}
	return scrape
}

// Sum adds up the series of a metric whose labels contain all the given texts.
func (s Scrape) Sum(metric string, labels ...string) (sum float64, found bool) {
	for series, value := range s {
		if name, _, _ := strings.Cut(series, "{"); name == metric && !slices.ContainsFunc(labels, func(label string) bool { return !strings.Contains(series, label) }) {
			sum, found = sum+value, true
		}
	}
	return sum, found
}
