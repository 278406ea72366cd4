// Package view shows events and summaries to people, as text, and to programs, as JSON.
package view

import (
	"fmt"
	"math"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/kube"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// Format is a kind of output. It is a command-line flag value.
type Format string

// The formats.
const (
	Text Format = "text"
	JSON Format = "json"
)

func (f *Format) String() string { return string(*f) }

// Type names the value in help.
func (f *Format) Type() string { return "text|json" }

// Set parses a flag.
func (f *Format) Set(value string) error {
	if Format(value) != Text && Format(value) != JSON {
		return fmt.Errorf("use %s or %s", Text, JSON)
	}
	*f = Format(value)
	return nil
}

// Milliseconds keeps the fraction.
func Milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// Duration writes a duration with about three digits.
func Duration(d time.Duration) string {
	switch {
	case d >= 2*time.Minute:
		return fmt.Sprintf("%.1f min", d.Minutes())
	case d >= 10*time.Second:
		return fmt.Sprintf("%.1f s", d.Seconds())
	case d >= time.Second:
		return fmt.Sprintf("%.2f s", d.Seconds())
	case d >= 10*time.Millisecond || d%time.Millisecond == 0:
		return fmt.Sprintf("%.0f ms", Milliseconds(d))
	}
	return fmt.Sprintf("%.1f ms", Milliseconds(d))
}

// Percent writes a share with about two digits.
func Percent(share float64) string {
	if share > 0 && share < 0.1 {
		return fmt.Sprintf("%.1f%%", share*100)
	}
	return fmt.Sprintf("%.0f%%", share*100)
}

func millicores(cores float64) int64 { return int64(math.Round(cores * 1000)) }

// CPULimit writes a limit as Kubernetes does.
func CPULimit(limit stall.Bandwidth) string {
	if !limit.Limited() {
		return "none"
	}
	return kube.CPU.Format(limit.Millicores())
}

func memoryLimit(bytes int64) string {
	if bytes == 0 {
		return "none"
	}
	if bytes > 1<<30 {
		bytes &^= 1<<20 - 1 // a node's share for pods is no round figure
	}
	return kube.Memory.Format(bytes)
}

// seconds is for JSON, where an unknown figure is absent.
func seconds(d time.Duration, known bool) *float64 {
	if !known {
		return nil
	}
	return new(d.Seconds())
}
