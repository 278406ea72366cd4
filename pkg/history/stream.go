package history

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// A stream is a header, and then a frame for each event: the entity's id, the event's
// length, and the event.
const (
	streamMagic  = "throttle-trace events "
	streamHeader = streamMagic + "2\n"
	// Version 1 lacks only the memory resize.
	firstHeader   = streamMagic + "1\n"
	maxFrameBytes = 1 << 20
)

var (
	// ErrForeign says that a stream does not begin with our header.
	ErrForeign = errors.New("not a throttle-trace recording")
	// ErrNewer says that a stream is of a later format.
	ErrNewer = errors.New("written by a newer throttle-trace: upgrade to read it")
)

// Writer writes events as a stream for Read. It is a stall.Sink.
type Writer struct {
	out    *bufio.Writer
	frames frames
}

// NewWriter starts a stream.
func NewWriter(w io.Writer) *Writer {
	out := bufio.NewWriterSize(w, 64<<10)
	_, _ = out.WriteString(streamHeader) // Flush has any error
	return &Writer{out, frames{}}
}

// Emit adds an event.
func (w *Writer) Emit(id stall.ID, event stall.Event) {
	_, _ = w.out.Write(w.frames.append(w.out.AvailableBuffer(), id, event))
}

// Flush writes what is buffered, and returns the first error in writing.
func (w *Writer) Flush() error { return w.out.Flush() }

// frames holds the codec of each entity in a stream, from its Start to its End.
type frames map[stall.ID]*codec

func (f frames) append(data []byte, id stall.ID, event stall.Event) []byte {
	data = binary.AppendUvarint(data, uint64(id))
	at := len(data)
	data = f.codec(id).encode(data, event)
	f.release(id, event)
	var length [binary.MaxVarintLen64]byte
	return slices.Insert(data, at, binary.AppendUvarint(length[:0], uint64(len(data)-at))...)
}

func (f frames) codec(id stall.ID) *codec {
	c := f[id]
	if c == nil {
		c = &codec{}
		f[id] = c
	}
	return c
}

func (f frames) release(id stall.ID, event stall.Event) {
	if _, isEnd := event.(*stall.End); isEnd {
		delete(f, id)
	}
}

// Read emits the events of a stream until it ends. It calls idle, which may be nil, whenever
// it has emitted all that has arrived, and stops at its error. With io.ErrUnexpectedEOF or
// ErrDamaged, every event before the fault has been emitted.
func Read(r io.Reader, sink stall.Sink, idle func() error) error {
	in := bufio.NewReaderSize(r, 64<<10)
	header := make([]byte, len(streamHeader))
	switch _, err := io.ReadFull(in, header); {
	case err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF):
		return err
	case err != nil || !bytes.HasPrefix(header, []byte(streamMagic)):
		return ErrForeign
	case string(header) != streamHeader && string(header) != firstHeader:
		return ErrNewer
	}
	reader := frameReader{in: in, frames: frames{}}
	for {
		if in.Buffered() == 0 && idle != nil {
			if err := idle(); err != nil {
				return err
			}
		}
		if _, err := in.Peek(1); errors.Is(err, io.EOF) {
			return nil
		}
		id, event, err := reader.next()
		if errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF
		} else if err != nil {
			return err
		}
		sink.Emit(id, event)
	}
}

type frameReader struct {
	in      *bufio.Reader
	frames  frames
	buffer  []byte
	scratch scratch
}

func (r *frameReader) next() (stall.ID, stall.Event, error) {
	number, err := binary.ReadUvarint(r.in)
	if err != nil {
		return 0, nil, err
	}
	length, err := binary.ReadUvarint(r.in)
	if err != nil {
		return 0, nil, err
	} else if length == 0 || length > maxFrameBytes {
		return 0, nil, ErrDamaged
	}
	r.buffer = append(r.buffer[:0], make([]byte, length)...)
	if _, err := io.ReadFull(r.in, r.buffer); err != nil {
		return 0, nil, err
	}
	id := stall.ID(number)
	if r.frames[id] == nil && r.buffer[0] != tagStart {
		return 0, nil, ErrDamaged
	}
	event, rest, err := r.frames.codec(id).decode(r.buffer, &r.scratch)
	if err != nil || len(rest) > 0 {
		return 0, nil, ErrDamaged
	}
	r.frames.release(id, event)
	return id, event, nil
}
