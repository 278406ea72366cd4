package probe

import (
	"sync/atomic"
	"time"
	"unsafe"

	"github.com/cilium/ebpf"
	"golang.org/x/sys/unix"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// tracks reads the periods that were like the one before them. See bpf/tracks.c.
type tracks struct {
	mapped []byte
	shared []bpfTrack
	// last has the period that each track's next word follows, as far as the highest that has been used.
	last     []Period
	byCgroup map[uint64]uint64
}

func (t *tracks) open(table *ebpf.Map) (err error) {
	t.mapped, err = unix.Mmap(table.FD(), 0, int(table.MaxEntries()*table.ValueSize()), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err == nil {
		t.shared, t.byCgroup = unsafe.Slice((*bpfTrack)(unsafe.Pointer(&t.mapped[0])), table.MaxEntries()), map[uint64]uint64{}
	}
	return err
}

func (t *tracks) close() error {
	mapped := t.mapped
	if *t = (tracks{}); mapped == nil {
		return nil
	}
	return unix.Munmap(mapped)
}

// restart hands on what came before a period that has a record, and takes that as the one to follow.
func (t *tracks) restart(index uint64, period Period, handler Handler) {
	if index >= uint64(len(t.shared)) {
		return
	}
	for index >= uint64(len(t.last)) {
		t.last = append(t.last, Period{})
	}
	last := &t.last[index]
	t.read(index, period.Time, handler)
	if last.Cgroup != period.Cgroup {
		if t.byCgroup[last.Cgroup] == index {
			delete(t.byCgroup, last.Cgroup)
		}
		t.byCgroup[period.Cgroup] = index
	} else if last.Limit != period.Limit {
		t.catchUpAll(period.Time, handler) // a limit decides who shares the periods above it
	}
	*last = period
}

func (t *tracks) catchUp(cgroup uint64, before stall.Time, handler Handler) {
	if index, tracked := t.byCgroup[cgroup]; tracked {
		t.read(index, before, handler)
	}
}

func (t *tracks) catchUpAll(before stall.Time, handler Handler) {
	for index := range t.last {
		t.read(uint64(index), before, handler)
	}
}

// forget hands on the last periods of a removed cgroup, and those that it shared.
func (t *tracks) forget(removed Cgroup, handler Handler) {
	t.catchUpAll(removed.Time, handler)
	delete(t.byCgroup, removed.ID)
}

func (t *tracks) read(index uint64, before stall.Time, handler Handler) {
	const drawnBits, timeBits = uint64(bpfTrackLayoutTRACK_DRAWN_BITS), 64 - uint64(bpfTrackLayoutTRACK_DRAWN_BITS)
	last, words := &t.last[index], &t.shared[index].Words
	for {
		count := last.Count + last.Overrun
		place := &words[count%uint32(len(words))]
		word := atomic.LoadUint64(place)
		// The time wraps in 12 days, and is taken to be the nearest that fits.
		ahead := time.Duration(int64(word-uint64(time.Duration(before).Microseconds())<<drawnBits)>>drawnBits) * time.Microsecond
		if word == 0 || ahead >= 0 || last.Cgroup == 0 {
			return
		}
		atomic.StoreUint64(place, 0)
		last.Time, last.Count, last.Overrun = before.Add(ahead), count, 1
		last.Drawn = (time.Duration(word<<timeBits>>timeBits) - time.Duration(bpfTrackLayoutTRACK_DRAWN_BIAS)) * time.Microsecond
		handler.Period(*last)
	}
}
