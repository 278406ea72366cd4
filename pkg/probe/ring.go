package probe

import (
	"errors"
	"os"
	"time"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/ringbuf"
	"golang.org/x/sys/unix"
)

// ring reads the kernel's records without ever waiting for one.
type ring struct {
	*ringbuf.Reader
	record ringbuf.Record
	// empty says that the last drain found no record.
	empty bool
	// alarm is the same map again, in Go's poller.
	alarm   *os.File
	filling chan struct{}
}

func (r *ring) open(records *ebpf.Map) (err error) {
	if r.Reader, err = ringbuf.NewReader(records); err != nil {
		return err
	}
	r.SetDeadline(time.Unix(0, 1))
	fd, err := unix.FcntlInt(uintptr(records.FD()), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	err = unix.SetNonblock(fd, true)
	r.alarm, r.filling = os.NewFile(uintptr(fd), "records"), make(chan struct{}, 1)
	wakeUps, connErr := r.alarm.SyscallConn()
	if err = errors.Join(err, connErr); err != nil {
		return err
	}
	go func() {
		_ = wakeUps.Read(func(uintptr) (done bool) { // until it is closed
			select {
			case r.filling <- struct{}{}:
			default:
			}
			return false
		})
	}()
	return nil
}

func (r *ring) close() (err error) {
	if r.alarm != nil {
		err = r.alarm.Close()
	}
	if r.Reader != nil {
		err = errors.Join(err, r.Close())
	}
	return err
}

// Filling has a value when Drain should not wait for its usual time.
func (p *Probe) Filling() <-chan struct{} { return p.ring.filling }

// Doze has the very next record fill Filling, and returns true, if the last Drain found none. Periods
// in which nothing changed go on meanwhile. The next Drain ends this.
func (p *Probe) Doze() bool {
	return p.ring.empty && len(p.memory.active) == 0 && p.wakeAt(0) == nil && p.ring.AvailableBytes() == 0
}

func (p *Probe) wakeAt(bytes int) error { return p.shared.Variables[bpfVarWakeMark].Set(uint64(bytes)) }
