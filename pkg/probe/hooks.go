package probe

import (
	"errors"
	"fmt"
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/link"
)

// Feature is a set of programs that work together, or not at all.
type Feature uint8

// Only Periods is needed for the probe to open.
const (
	// Periods is CPU throttling, and cgroups as they come and go.
	Periods Feature = iota
	// MemoryStalls is every memory stall with its cause. It needs fentry.
	MemoryStalls
	// Reclaim is reclaim at a limit and on the node.
	Reclaim
	// NUMAReclaim is reclaim on one NUMA node.
	NUMAReclaim
	// Compaction is the compaction tracepoints.
	Compaction
	// CompactionAttempts names compaction that ends before its tracepoint. It needs fentry.
	CompactionAttempts
	// OOMKills is the victims of the OOM killer.
	OOMKills
	// OOMLimits is the kernel's own word on whose limit an OOM kill was for. It needs fentry.
	OOMLimits
	// Spenders is CPU time by thread. It is attached only by Inspect.
	Spenders
	features
)

// ErrFentryOff is why a feature is missing with Options.NoFentry.
var ErrFentryOff = errors.New("fentry is turned off")

// programs are in attaching order: ends before their beginnings, so that nothing is left open.
func (f Feature) programs() []string {
	return [features][]string{
		Periods:            {bpfProgOnRmdir, bpfProgOnMkdir, bpfProgOnTimer},
		MemoryStalls:       {bpfProgOnMemstallLeave, bpfProgOnLimitHit, bpfProgOnPenaltySleep, bpfProgOnMemstallEnter},
		Reclaim:            {bpfProgOnLimitReclaimEnd, bpfProgOnLimitReclaimBegin, bpfProgOnDirectReclaimEnd, bpfProgOnDirectReclaimBegin},
		NUMAReclaim:        {bpfProgOnNumaReclaimEnd, bpfProgOnNumaReclaimBegin},
		Compaction:         {bpfProgOnCompactionEnd, bpfProgOnCompactionBegin},
		CompactionAttempts: {bpfProgOnCompactionAttempt},
		OOMKills:           {bpfProgOnSignal, bpfProgOnVictim},
		OOMLimits:          {bpfProgOnOom},
		Spenders:           {bpfProgOnRuntime},
	}[f]
}

func (f Feature) needsFentry() bool {
	return f == MemoryStalls || f == CompactionAttempts || f == OOMLimits
}

// hook is a loaded feature.
type hook struct {
	programs []*ebpf.Program
	links    []link.Link
	// missing says why it does not work here.
	missing error
}

// attach attaches all programs or none.
func (h *hook) attach() {
	for _, program := range h.programs {
		attached, err := link.AttachTracing(link.TracingOptions{Program: program})
		if err != nil {
			h.missing = fmt.Errorf("attach %v: %w", program, err)
			_ = h.close() // the first error is the one to tell
			return
		}
		h.links = append(h.links, attached)
	}
}

func (h *hook) detach() (err error) {
	for _, attached := range slices.Backward(h.links) {
		err = errors.Join(err, attached.Close())
	}
	h.links = nil
	return err
}

func (h *hook) close() error {
	err := h.detach()
	for _, program := range h.programs {
		err = errors.Join(err, program.Close())
	}
	h.programs = nil
	return err
}
