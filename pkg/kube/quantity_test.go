package kube

import (
	"strings"
	"testing"
)

func TestQuantities(t *testing.T) {
	for _, c := range []struct {
		parse  func(string) (int64, error)
		good   map[string]int64
		bad    []string
		remedy string
	}{
		{
			ParseCPU, map[string]int64{"500m": 500, "0.5": 500, ".5": 500, "2": 2000, "10m": 10},
			[]string{"", "500M", "500Mi", "500mi", "0,5", "50%", "2 cores", "0", "-1", "9m", "1e999999999", "1e-999999999"}, "500m",
		},
		{
			ParseMemory, map[string]int64{"256Mi": 256 << 20, "1G": 1e9, "1.5Gi": 3 << 29, "1e9": 1e9},
			[]string{"", "256m", "256", "256MB", "256mi", "256 Mi", "-1Gi", "9Ei", "1e999999999"}, "256Mi",
		},
	} {
		for text, want := range c.good {
			if got, err := c.parse(text); got != want || err != nil {
				t.Errorf("%q: %d, %v", text, got, err)
			}
		}
		for _, text := range c.bad {
			if got, err := c.parse(text); err == nil || !strings.Contains(err.Error(), c.remedy) {
				t.Errorf("%q: %d, %v", text, got, err)
			}
		}
	}
}
