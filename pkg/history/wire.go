package history

import (
	"encoding/binary"
	"errors"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// ErrDamaged says that bytes do not decode to events.
var ErrDamaged = errors.New("damaged event data")

// wire moves values between variables and bytes. It works in either direction, so that one
// description of a layout serves for writing and for reading.
type wire struct {
	// data is appended to when writing, and consumed when reading.
	data    []byte
	reading bool
	damaged bool
}

func (w *wire) byte(b *byte) {
	switch {
	case !w.reading:
		w.data = append(w.data, *b)
	case len(w.data) == 0:
		w.damaged = true
	default:
		*b, w.data = w.data[0], w.data[1:]
	}
}

// delta moves (value-base)/unit as a varint.
func delta[T ~int64](w *wire, value *T, base, unit T) {
	if !w.reading {
		w.data = binary.AppendVarint(w.data, int64((*value-base)/unit))
		return
	}
	units, size := binary.Varint(w.data)
	if size <= 0 {
		w.damaged = true
		return
	}
	*value, w.data = base+T(units)*unit, w.data[size:]
}

func (w *wire) ints(values ...*int64) {
	for _, value := range values {
		delta(w, value, 0, 1)
	}
}

func (w *wire) bool(b *bool) {
	var number uint8
	if *b {
		number = 1
	}
	if below(w, &number, 2); w.reading {
		*b = number == 1
	}
}

// length moves the length of a short list, and makes room for it when reading.
func length[T stall.Spender | stall.Neighbour](w *wire, list *[]T) int {
	count := uint8(len(*list))
	if below(w, &count, 1<<8); w.reading && count > 0 {
		*list = make([]T, count)
	}
	return int(count)
}

func (w *wire) duration(d *time.Duration) { delta(w, d, 0, time.Microsecond) }

func (w *wire) time(t *stall.Time, near stall.Time) { delta(w, t, near, stall.Time(time.Microsecond)) }

func (w *wire) interval(i *stall.Interval, near stall.Time) {
	w.time(&i.Start, near)
	w.time(&i.End, i.Start)
}

// below moves a value that must lie in [0, limit).
func below[T ~uint8 | ~uint32](w *wire, value *T, limit int64) {
	number := int64(*value)
	w.ints(&number)
	if number < 0 || number >= limit {
		w.damaged = true
	} else if w.reading {
		*value = T(number)
	}
}

func (w *wire) texts(all ...*string) {
	for _, s := range all {
		w.text(s)
	}
}

func (w *wire) text(s *string) {
	length := int64(len(*s))
	w.ints(&length)
	switch {
	case !w.reading:
		w.data = append(w.data, *s...)
	case length < 0 || length > int64(len(w.data)):
		w.damaged = true
	default:
		*s, w.data = stall.Printable(string(w.data[:length])), w.data[length:]
	}
}
