package stall

import "time"

// Tally adds up the events of a container.
type Tally struct {
	// Held has the memory stall of CoarseSpans too.
	Held ByCause
	// MemoryThrottled is the memory stall that was CPU stall too.
	MemoryThrottled time.Duration
	MemoryTraced    bool
	// Contended is the wait for a CPU within Unthrottled, the samples that can tell.
	Contended, Unthrottled time.Duration
	// Unseen is CPU stall that the kernel counted, and that Held lacks.
	Unseen time.Duration
	// Periods counts those that a timer ended, and StalledPeriods those of them with a CPU stall.
	Periods, StalledPeriods int
	OOMKills                int
	Limits                  Limits
	Readings

	periodStalled bool
}

// Add counts an event.
func (t *Tally) Add(event Event) {
	switch e := event.(type) {
	case *Period:
		if !e.Inferred {
			t.Periods++
			if t.periodStalled {
				t.StalledPeriods++
			}
		}
		t.periodStalled = false
	case *Span, *CoarseSpan:
		t.addSpan(SpanOf(e))
	case *Sample:
		t.Accumulate(&e.Readings)
		if waited, known := e.Contended(); known {
			t.Contended += waited
			t.Unthrottled += e.Length()
		}
	case *Start:
		t.MemoryTraced = e.MemoryTraced
	case *Limits:
		t.Limits = *e
	case *OOM:
		t.OOMKills++
	case *Gap:
		t.Unseen += e.Unseen
	}
}

func (t *Tally) addSpan(span *Span) {
	t.Held[span.Cause] += span.Held
	t.periodStalled = t.periodStalled || span.Cause.IsCPU()
	if span.Cause.IsMemory() {
		t.MemoryThrottled += span.Throttled
	}
}

// CPUStall is the time in which any limit held the container.
func (t *Tally) CPUStall() time.Duration {
	total, _ := t.Held.CPU()
	return total
}

// MemoryStall is unknown with neither fentry nor PSI.
func (t *Tally) MemoryStall() (time.Duration, bool) {
	total, _ := t.Held.Memory()
	_, hasPSI := t.Get(MemorySome)
	return total, t.MemoryTraced || hasPSI
}

// MemorySource names where memory stall comes from, for metrics and JSON.
func MemorySource(traced bool) string {
	if traced {
		return "bpf"
	}
	return "psi"
}
