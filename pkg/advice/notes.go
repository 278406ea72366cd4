package advice

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/kube"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// podNotes says what follows from the pod's spec, for the stalls and for the remedy.
func (e *Explanation) podNotes(c *Case) []string {
	pod := c.Pod
	notes := []string{evictionNote(pod, c.WorkingSets)}
	if container := e.spec(pod); container != nil {
		notes = append(notes, e.probeNotes(c, container)...)
		notes = append(notes, e.requestNotes(pod, container)...)
		notes = append(notes, e.heapNotes(container)...)
	}
	if len(pod.Unread) > 0 {
		notes = append(notes, "Not checked, for want of access: "+strings.Join(pod.Unread, "; ")+".")
	}
	return notes
}

// evictionNote ranks as the kubelet does: use over the request first, then lower priority,
// then the larger excess. The QoS class is no part of that.
func evictionNote(pod *kube.Surroundings, workingSets map[string]int64) string {
	class := "The pod is " + pod.QoS
	excess := func(p *kube.Pod) int64 {
		_, request := p.Requests()
		return workingSets[p.UID] - request
	}
	over := func(p *kube.Pod) int64 { return min(1, max(0, excess(p))) }
	if pod.Critical() {
		return class + ", and is critical, so the kubelet never evicts it."
	} else if _, known := workingSets[pod.UID]; !known || pod.Node == nil {
		return class + "."
	}
	place, of := 1, 0
	for i := range pod.Node.Pods {
		if other := &pod.Node.Pods[i]; !other.Critical() {
			if of++; cmp.Or(cmp.Compare(over(&pod.Pod), over(other)), cmp.Compare(other.Priority, pod.Priority), cmp.Compare(excess(&pod.Pod), excess(other))) < 0 {
				place++
			}
		}
	}
	relation := "within"
	if over(&pod.Pod) > 0 {
		relation = "over"
	}
	return fmt.Sprintf("%s. If the node runs short of memory it is number %d of %d to be evicted: it uses %dMi, %s its request, at priority %d.",
		class, place, of, workingSets[pod.UID]>>20, relation, pod.Priority)
}

func (e *Explanation) probeNotes(c *Case, container *kube.Container) (notes []string) {
	stalls := collectStalls(c.Events)
	// An answer waits behind all the work that has piled up, and not just for one stall.
	delay := max(e.Longest, e.LongestBacklog)
	for _, kind := range slices.Sorted(maps.Keys(container.ProbeTimeouts)) {
		timeout, failed, inStalls := container.ProbeTimeouts[kind], 0, 0
		if delay >= timeout/2 {
			notes = append(notes, fmt.Sprintf("Its %s probe times out after %v, and stalls have held work up for %v.", kind, timeout, delay.Round(10*time.Millisecond)))
		}
		for _, failure := range c.Pod.ProbeFailures {
			at := c.Now.MonoTime(failure.Time)
			if failure.Container != container.Name || failure.Kind != kind || at < e.Whole.Range.Start {
				continue
			}
			if failed++; stalls.within(stall.Interval{Start: at.Add(-timeout), End: at.Add(time.Second)}) >= timeout/2 {
				inStalls++
			}
		}
		if failed > 0 {
			notes = append(notes, fmt.Sprintf("%d of the %d failures of its %s probe that Kubernetes has kept fell in stalls.", inStalls, failed, kind))
		}
	}
	return notes
}

func (e *Explanation) requestNotes(pod *kube.Surroundings, container *kube.Container) (notes []string) {
	if e.Remedy.Patch == nil || e.Remedy.Patch.Requests == (kube.Amounts{}) {
		return nil
	}
	cpu, memory := pod.Requests()
	asked := e.Remedy.Patch.Requests
	newCPU := cpu + cmp.Or(asked.Millicores, container.CPU.Request) - container.CPU.Request
	newMemory := memory + cmp.Or(asked.Bytes, container.Memory.Request) - container.Memory.Request
	if hpa := pod.Autoscaler; hpa != nil && newCPU != cpu {
		notes = append(notes, fmt.Sprintf("HPA %s aims for %d%% of the request: %dm now, and %dm with the new one. A target of %d%% keeps it where it is.",
			hpa.Name, hpa.Percent, hpa.Percent*cpu/100, hpa.Percent*newCPU/100, max(1, hpa.Percent*cpu/newCPU)))
	}
	if pod.Node == nil {
		return notes
	}
	freeCPU, freeMemory := pod.Node.Millicores, pod.Node.Memory
	for i := range pod.Node.Pods {
		takenCPU, takenMemory := pod.Node.Pods[i].Requests()
		freeCPU, freeMemory = freeCPU-takenCPU, freeMemory-takenMemory
	}
	fits := "does not fit on"
	if newCPU <= freeCPU && newMemory <= freeMemory {
		fits = "fits, with a rollout's surge pod beside the old one, on"
	} else if newCPU <= freeCPU+cpu && newMemory <= freeMemory+memory {
		fits = "fits only once the old pod has gone, so a rollout's surge pod does not, on"
	}
	return append(notes, fmt.Sprintf("The new request %s node %s, which has %dm and %dMi unrequested.", fits, pod.Node.Name, freeCPU, freeMemory>>20))
}

func (e *Explanation) heapNotes(container *kube.Container) []string {
	if e.Remedy.Action != RaiseMemoryLimit || container.FixedHeap == "" {
		return nil
	}
	return []string{"Its heap is capped by " + container.FixedHeap + ", and will not grow into a higher limit: that helps only memory outside the heap, and the page cache."}
}
