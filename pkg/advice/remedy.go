package advice

import (
	"cmp"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/kube"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
	"github.com/throttle-trace/throttle-trace/pkg/whatif"
)

// Action is a kind of remedy.
type Action string

// The actions.
const (
	Nothing            Action = "none"
	Wait               Action = "watch-longer"
	RaiseCPULimit      Action = "raise-cpu-limit"
	RemoveCPULimit     Action = "remove-cpu-limit"
	FewerThreads       Action = "fewer-threads"
	AllowBurst         Action = "allow-burst"
	RaiseCPURequest    Action = "raise-cpu-request"
	AddReplicas        Action = "add-replicas"
	ScaleEarlier       Action = "scale-earlier"
	FasterCode         Action = "faster-code"
	RaiseMemoryLimit   Action = "raise-memory-limit"
	RaiseMemoryRequest Action = "raise-memory-request"
)

// Remedy is the one change to make. Which figure it has depends on the action.
type Remedy struct {
	Action     Action
	Millicores int64
	Bytes      int64
	Threads    int
	// Percent is a new target for the HPA.
	Percent int64
	// Patch is the change to the workload, or nil where a template cannot hold it.
	Patch *kube.Patch
}

func (e *Explanation) remedy(model *whatif.Model, pod *kube.Surroundings) Remedy {
	var r Remedy
	switch e.Verdict {
	case Throttled, PodThrottled:
		r = e.throttlingRemedy(model, pod)
	case SaturatedCPU:
		r = e.saturationRemedy(pod)
	case Contended:
		r = e.contentionRemedy(pod)
	case OOMKilled, MemoryLimit, MemoryHigh, NodeMemory:
		r = e.memoryRemedy(pod)
	case TooLittleData:
		r.Action = Wait
	case Healthy:
		// It is well because it was resized, and its next pod will not be.
		if r.Action = Nothing; e.Smallest > e.CreatedMillicores && e.Millicores > e.CreatedMillicores && e.Pod != "" {
			r = Remedy{Action: RaiseCPULimit, Millicores: min(e.Smallest, e.Millicores)}
		}
	case IOBound:
		r.Action = Nothing
	}
	if e.Pod != "" {
		r.Patch = e.patch(r, pod)
	}
	return r
}

// Suggested returns the CPU limit that would end the harm, or 0. It is never a cut below the
// limit that the container began with.
func (e *Explanation) Suggested() int64 {
	switch {
	case e.Remedy.Action == RaiseCPULimit:
		return e.Remedy.Millicores
	case e.Smallest == 0 || (e.Verdict != Throttled && e.Verdict != PodThrottled):
		return 0
	}
	return max(e.Smallest, whatif.RoundUp(e.Millicores*11/10))
}

func (e *Explanation) throttlingRemedy(model *whatif.Model, pod *kube.Surroundings) Remedy {
	needed := e.Suggested()
	if needed == 0 {
		return Remedy{Action: Wait}
	}
	// No more threads than whole cores can never outrun the quota.
	cores := int(e.Millicores / 1000)
	mayDrop := !e.OfPod && pod != nil && pod.LimitOptional && !pod.Guaranteed()
	switch speed := model.Parallelism(); {
	case !e.OfPod && cores >= 1 && speed >= 1.4*float64(e.Millicores)/1000 && model.Meets(whatif.Change{Threads: cores}, e.Budget):
		return Remedy{Action: FewerThreads, Threads: cores}
	case e.Pod == "" && !e.OfPod && e.Limits.Burst == 0 && model.Meets(whatif.Change{Burst: true}, e.Budget/4):
		// Kubernetes has no field for it. It is held to less than the budget, as a limit has a margin.
		return Remedy{Action: AllowBurst}
	case mayDrop && float64(needed) >= 750*speed:
		// A limit of most of what it can use would protect nobody.
		return Remedy{Action: RemoveCPULimit}
	}
	return Remedy{Action: RaiseCPULimit, Millicores: needed}
}

func (e *Explanation) saturationRemedy(pod *kube.Surroundings) Remedy {
	// An HPA should act while there is this much of the limit left for bursts.
	const scaleAtPercent = 60
	switch {
	case e.InStartUp:
		return Remedy{Action: Wait}
	case e.Pod == "" || (pod != nil && pod.Owner.Kind != "Deployment" && pod.Owner.Kind != "StatefulSet" && pod.Owner.Kind != "ReplicaSet"):
		return Remedy{Action: FasterCode}
	case pod != nil && pod.Autoscaler != nil:
		request, _ := pod.Requests()
		if limit := cmp.Or(e.Limits.Ancestors.CPU, e.Limits.Own.CPU).Millicores(); pod.Autoscaler.Percent*request >= 80*limit {
			return Remedy{Action: ScaleEarlier, Percent: scaleAtPercent * limit / request}
		}
	}
	return Remedy{Action: AddReplicas}
}

// contentionRemedy asks for what it used and what it waited for.
func (e *Explanation) contentionRemedy(pod *kube.Surroundings) Remedy {
	used, _ := e.CPUUsed()
	wanted := int64(1000 * e.OfWall(used) / max(0.1, 1-e.Contention()))
	if container := e.spec(pod); container != nil {
		wanted = max(wanted, container.CPU.Request*3/2)
	}
	return Remedy{Action: RaiseCPURequest, Millicores: underLimit(whatif.RoundUp(wanted), e.Limits.Own.CPU.Millicores(), pod)}
}

// underLimit caps a request. The limit of a Guaranteed pod rises with it instead.
func underLimit(request, limit int64, pod *kube.Surroundings) int64 {
	if limit == 0 || (pod != nil && pod.Guaranteed()) {
		return request
	}
	return min(request, limit)
}

func (e *Explanation) spec(pod *kube.Surroundings) *kube.Container {
	if pod == nil {
		return nil
	}
	return pod.Container(e.Container)
}

// memoryRemedy can only estimate: refaults show that pages are missing, and not how many.
func (e *Explanation) memoryRemedy(pod *kube.Surroundings) Remedy {
	limits := e.Limits.Binding()
	limit := limits.MemoryMax
	workingSet, _ := e.WorkingSet()
	switch kill := e.Whole.LastOOM; {
	case kill != nil && kill.Cause != stall.NodeMemory:
		return Remedy{Action: RaiseMemoryLimit, Bytes: roundUpMemory(cmp.Or(e.Limits.Own.MemoryMax, kill.Limit) * 3 / 2)}
	case kill != nil || e.Verdict == NodeMemory:
		wanted := max(workingSet, cmp.Or(kill, &stall.OOM{}).Usage) * 5 / 4
		if container := e.spec(pod); container != nil {
			wanted = max(wanted, container.Memory.Request*5/4)
		}
		return Remedy{Action: RaiseMemoryRequest, Bytes: underLimit(roundUpMemory(wanted), limit, pod)}
	case e.Verdict == MemoryHigh:
		limit = cmp.Or(limit, limits.MemoryHigh)
	case !e.Thrashing():
		return Remedy{Action: Nothing} // what is read once would only fill a larger cache
	}
	const lookAhead, pageSize = 10 * time.Second, 4096
	refaulted := int64(float64(e.Values[stall.Refaults]) * e.OfWall(lookAhead) * pageSize)
	return Remedy{Action: RaiseMemoryLimit, Bytes: roundUpMemory(max(max(workingSet, limit)*5/4, min(workingSet+refaulted, 2*limit)))}
}

func roundUpMemory(bytes int64) int64 {
	const step = 16 << 20
	return max(1, (bytes+step-1)/step) * step
}

func (e *Explanation) patch(r Remedy, pod *kube.Surroundings) *kube.Patch {
	p := &kube.Patch{Namespace: e.Namespace, Container: e.Container}
	if pod != nil {
		p.Owner, p.Bare = pod.Owner, pod.Owner == kube.Owner{}
		p.Sidecar = cmp.Or(e.spec(pod), &kube.Container{}).Sidecar
	}
	switch r.Action {
	case RaiseCPULimit:
		p.Limits.Millicores, p.PodLevel = r.Millicores, e.OfPod
	case RaiseMemoryLimit:
		p.Limits.Bytes = r.Bytes
	case RaiseCPURequest:
		p.Requests.Millicores = r.Millicores
	case RaiseMemoryRequest:
		p.Requests.Bytes = r.Bytes
	case RemoveCPULimit:
		p.RemoveCPULimit = true
	case FewerThreads:
		p.Threads = r.Threads
	default:
		return nil
	}
	if pod != nil && pod.Guaranteed() {
		both := cmp.Or(p.Limits, p.Requests)
		p.Limits, p.Requests = both, both
	}
	return p
}
