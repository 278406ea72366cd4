package view

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/throttle-trace/throttle-trace/pkg/advice"
	"github.com/throttle-trace/throttle-trace/pkg/kube"
)

func (p *page) whatIf() {
	if p.Refusal != "" && p.Stalls > 0 {
		p.WriteString("\n")
		p.paragraph("", "Nothing is predicted for other CPU limits: "+p.Refusal+".")
	}
	if len(p.WhatIf) == 0 {
		return
	}
	heading := "CPU LIMIT"
	if p.OfPod {
		heading = strings.ToUpper(ancestorName(p.inPod())) + " LIMIT"
	}
	p.WriteString("\n")
	p.paragraph("", fmt.Sprintf("Replaying these %s under other limits, the time in stalls of %s or more would be:", Duration(p.Wall()), Duration(advice.LongStall)))
	fmt.Fprintf(&p.Builder, "  %12s  %6s  %s\n", heading, "STALL", "RANGE")
	for _, row := range p.WhatIf {
		var remarks []string
		if row.Millicores == p.Millicores {
			remarks = append(remarks, fmt.Sprintf("now, and measured at %.1f%%", 100*p.StallRatio()))
		}
		if row.Millicores == p.Smallest {
			remarks = append(remarks, "the smallest that is safely within the budget of "+Percent(p.Budget))
		}
		line := fmt.Sprintf("  %12s  %5.1f%%  %-14s  %s", kube.CPU.Format(row.Millicores), 100*row.Likely,
			fmt.Sprintf("%.1f to %.1f%%", 100*row.Low, 100*row.High), strings.Join(remarks, "; "))
		p.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	if p.LongestBacklog > advice.LongBacklog {
		p.paragraph("", fmt.Sprintf("Work piled up for as long as %s, which hides when it arrived, so less may do: look again after a raise.", Duration(p.LongestBacklog)))
	}
}

func (p *page) remedy() {
	p.WriteString("\n")
	p.paragraph("Remedy: ", remedyText(p.Explanation))
	if change, command := howToPatch(p.Remedy.Patch); change != "" {
		fmt.Fprintf(&p.Builder, "  %s\n  %s\n", change, command)
	}
}

func howToPatch(patch *kube.Patch) (change, command string) {
	switch {
	case patch == nil:
		return "", ""
	case patch.Bare:
		return "The pod has no workload, so merge this into its manifest:", string(patch.JSON())
	}
	return "A resize is lost with its pod, so change the template:",
		fmt.Sprintf("kubectl -n %s patch %s --patch %s", shellWord(patch.Namespace), shellWord(target(patch)), shellWord(string(patch.JSON())))
}

func target(patch *kube.Patch) string {
	return strings.ToLower(cmp.Or(patch.Owner.Kind, "deployment")) + "/" + cmp.Or(patch.Owner.Name, "NAME")
}

func shellWord(word string) string {
	if strings.Trim(word, "abcdefghijklmnopqrstuvwxyzNAME0123456789-./") == "" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

func remedyText(e *advice.Explanation) string {
	r, inPod := e.Remedy, e.Pod != ""
	// Outside Kubernetes the same things go by the names of cgroup files.
	either := func(kubernetes, cgroup string) string {
		if inPod {
			return kubernetes
		}
		return cgroup
	}
	switch r.Action {
	case advice.RaiseCPULimit:
		if e.Verdict == advice.Healthy {
			return fmt.Sprintf("keep a CPU limit of %s: it began with %s, which would not do.", kube.CPU.Format(r.Millicores), kube.CPU.Format(e.CreatedMillicores))
		}
		whose := "the"
		if e.OfPod {
			whose = "the " + ancestorName(inPod) + "'s"
		}
		return fmt.Sprintf("raise %s CPU limit from %s to %s. Unused quota is not saved up, so the limit must fit the bursts and not the average.",
			whose, kube.CPU.Format(e.Millicores), kube.CPU.Format(r.Millicores))
	case advice.RemoveCPULimit:
		return fmt.Sprintf("remove the CPU limit. It would take %s, most of what its threads can use, and no LimitRange or quota asks for one.", kube.CPU.Format(e.Suggested()))
	case advice.FewerThreads:
		return fmt.Sprintf("run at most %d busy threads (GOMAXPROCS, -XX:ActiveProcessorCount or the size of a pool). More drain the quota early, and then all stand still. "+
			"Bursts will take as long; to shorten them, raise the limit to %s.", r.Threads, kube.CPU.Format(e.Suggested()))
	case advice.AllowBurst:
		return fmt.Sprintf("let it save up one quota, by writing %d to cpu.max.burst (Linux 5.14 or later). A limit of %s would do too.",
			e.Limits.Own.CPU.Quota.Microseconds(), kube.CPU.Format(e.Suggested()))
	case advice.RaiseCPURequest:
		return either("raise the CPU request to "+kube.CPU.Format(r.Millicores), "raise its cpu.weight") + ", for a larger share of the busy CPUs. A higher limit would not help."
	case advice.AddReplicas:
		return "add replicas, to share the work. If it is meant to be capped, there is nothing to do."
	case advice.ScaleEarlier:
		return fmt.Sprintf("lower the HPA's CPU target to %d%%. The limit stops its use before it reaches the present target, so it scales late or never.", r.Percent)
	case advice.FasterCode:
		return "make the code faster, or try a much higher limit and look again. If it is meant to be capped, there is nothing to do."
	case advice.RaiseMemoryLimit:
		what := "the memory limit"
		if e.Verdict == advice.MemoryHigh && e.Limits.Binding().MemoryMax == 0 {
			what = "memory.high"
		}
		return fmt.Sprintf("raise %s to %s, and look again: that is an estimate, and a leak would fill any limit.", what, memoryLimit(r.Bytes))
	case advice.RaiseMemoryRequest:
		return either("raise the memory request to ", "free memory on the node, or set memory.low to ") + memoryLimit(r.Bytes) + ", so that there is room for it."
	case advice.Wait:
		return "none yet. Watch it for longer."
	case advice.Nothing:
	}
	switch e.Verdict {
	case advice.MemoryLimit:
		return "nothing to do. It does not read the same pages again, so more memory would not help."
	case advice.IOBound:
		return "nothing to do about its limits: look at the disk."
	default:
		return "nothing to do."
	}
}
