package metrics

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"slices"

	"github.com/klauspost/compress/flate"
)

// part is a metric in an answer. Its text is many times larger, and is never held whole.
type part struct {
	// packed is deflate blocks that refer to nothing before them, so any parts can be joined.
	packed []byte
	// size is that of the text, and difference how its CRC differs from that of as many zeros.
	// A CRC is linear, so an answer's follows from these.
	size       int
	difference uint32
}

// packer makes a part of what is written between begin and end.
type packer struct {
	deflater *flate.Writer
	packed   *bytes.Buffer
	size     int
	checksum uint32
}

func (p *packer) begin() {
	if p.deflater == nil {
		// The usual level takes longer than all the rest of a scrape.
		p.deflater, _ = flate.NewWriter(nil, flate.BestSpeed) // fails only for an unknown level
	}
	p.packed, p.size, p.checksum = &bytes.Buffer{}, 0, 0
	p.deflater.Reset(p.packed)
}

func (p *packer) Write(text []byte) (int, error) {
	p.size, p.checksum = p.size+len(text), crc32.Update(p.checksum, crc32.IEEETable, text)
	return p.deflater.Write(text)
}

func (p *packer) end() part {
	_ = p.deflater.Flush() // into memory
	return part{p.packed.Bytes(), p.size, p.checksum ^ sumZeros(0, p.size)}
}

var zeros [4096]byte

func sumZeros(checksum uint32, count int) uint32 {
	for ; count > 0; count -= len(zeros) {
		checksum = crc32.Update(checksum, crc32.IEEETable, zeros[:min(count, len(zeros))])
	}
	return checksum
}

// gzipAnswer is a single member (RFC 1952), since not every client reads on after the first.
func gzipAnswer(parts []part) []byte {
	const header, lastBlock = "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff", "\x03\x00"
	var checksum, size uint32
	pieces := [][]byte{[]byte(header)}
	for _, p := range parts {
		pieces, checksum, size = append(pieces, p.packed), sumZeros(checksum, p.size)^p.difference, size+uint32(p.size)
	}
	end := binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32([]byte(lastBlock), checksum), size)
	return slices.Concat(append(pieces, end)...)
}
