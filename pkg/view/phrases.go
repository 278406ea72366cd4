package view

import (
	"fmt"
	"strings"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/kube"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

func ancestorName(inPod bool) string {
	if inPod {
		return "pod"
	}
	return "parent"
}

// CauseName is a cause in a word or two.
func CauseName(cause stall.Cause, inPod bool) string {
	switch cause {
	case stall.AncestorLimit:
		return ancestorName(inPod) + " limit"
	case stall.MemoryMax:
		return "memory limit"
	case stall.AncestorMemoryMax:
		return ancestorName(inPod) + " memory"
	case stall.MemoryHigh:
		return "memory.high"
	default:
		return strings.ReplaceAll(cause.String(), "-", " ")
	}
}

// DescribeKill names the victim, and the limit that it met.
func DescribeKill(kill *stall.OOM, inPod bool) string {
	victim := fmt.Sprintf("%s (pid %d)", kill.Process, kill.PID)
	if kill.Cause == stall.NodeMemory {
		return fmt.Sprintf("%s; the node ran out, with %s used here", victim, mebibytes(kill.Usage))
	}
	whose := "own"
	if kill.Cause == stall.AncestorMemoryMax {
		whose = ancestorName(inPod)
	}
	return fmt.Sprintf("%s at %s of %s limit %s", victim, mebibytes(kill.Usage), whose, memoryLimit(kill.Limit))
}

// DescribeResize says which limit was to go from what to what.
func DescribeResize(resize *stall.Resize) string {
	if resize.ToBytes != 0 {
		return fmt.Sprintf("memory limit %s -> %s", memoryLimit(resize.FromBytes), memoryLimit(resize.ToBytes))
	}
	return fmt.Sprintf("CPU limit %s -> %s", kube.CPU.Format(resize.FromMillicores), kube.CPU.Format(resize.ToMillicores))
}

func mebibytes(bytes int64) string { return fmt.Sprintf("%.0fMi", float64(bytes)/(1<<20)) }

// spenderList names the first few with their share of total, or with their time if that is 0.
func spenderList(spenders []stall.Spender, total time.Duration) string {
	const shown = 3
	var parts []string
	for _, spender := range spenders[:min(shown, len(spenders))] {
		name := spender.Process
		if spender.Thread != spender.Process {
			name += "/" + spender.Thread
		}
		if spender.Count > 1 {
			name += fmt.Sprint(" x", spender.Count)
		}
		amount := Duration(spender.Used)
		if total > 0 {
			amount = Percent(float64(spender.Used) / float64(total))
		}
		parts = append(parts, name+" "+amount)
	}
	return strings.Join(parts, ", ")
}

func contentionFacts(c *stall.Contention, inPod bool) string {
	var facts []string
	if c.Weight > 0 {
		facts = append(facts, fmt.Sprint("weight ", c.Weight))
	}
	if c.ParentWeight > 0 {
		facts = append(facts, fmt.Sprint(ancestorName(inPod), " weight ", c.ParentWeight))
	}
	for _, other := range c.Neighbours {
		facts = append(facts, fmt.Sprint(other.Name, " used ", kube.CPU.Format(millicores(float64(other.Used)/float64(c.Length())))))
	}
	return strings.Join(facts, ", ")
}
