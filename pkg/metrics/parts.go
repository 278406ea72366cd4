package metrics

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"hash/maphash"
	"slices"

	"github.com/klauspost/compress/flate"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// part is a metric in an answer. Encoding and packing are most of what a quiet daemon does,
// and most metrics are as they were at the last scrape, so their parts are used again.
type part struct {
	plain []byte
	// packed is deflate blocks that refer to nothing before them, so any parts can be joined.
	packed []byte
}

// partMaker keeps the parts of the last answer, by a digest of what they say.
type partMaker struct {
	last   map[uint64]part
	digest maphash.Hash
	packer *flate.Writer
}

func newPartMaker() *partMaker {
	// The usual level takes longer than all the rest of a scrape.
	packer, _ := flate.NewWriter(nil, flate.BestSpeed) // fails only for an unknown level
	return &partMaker{packer: packer}
}

func (m *partMaker) partsOf(gather gatherer, format expfmt.Format) (parts []part, err error) {
	var plain, packed bytes.Buffer
	// No name of ours needs escaping, and to check that takes a tenth of the encoding.
	encoder, kept := expfmt.NewEncoder(&plain, format.WithEscapingScheme(model.NoEscaping)), map[uint64]part{}
	gatherErr := gather(func(family *dto.MetricFamily) {
		digest := m.digestOf(family, format)
		p, known := m.last[digest]
		if !known {
			plain.Reset()
			err = errors.Join(err, encoder.Encode(family))
			packed.Reset()
			m.packer.Reset(&packed)
			_, _ = m.packer.Write(plain.Bytes()) // into memory
			_ = m.packer.Flush()
			p = part{bytes.Clone(plain.Bytes()), bytes.Clone(packed.Bytes())}
		}
		parts, kept[digest] = append(parts, p), p
	})
	if err = errors.Join(err, gatherErr); err != nil {
		return nil, err
	}
	m.last = kept
	return parts, nil
}

// digestOf leaves out what is in a histogram's buckets, which changes only with its count and sum.
func (m *partMaker) digestOf(family *dto.MetricFamily, format expfmt.Format) uint64 {
	m.digest.Reset()
	maphash.WriteComparable(&m.digest, [...]string{string(format), family.GetName()})
	for _, series := range family.Metric {
		for _, label := range series.Label {
			maphash.WriteComparable(&m.digest, [...]string{label.GetName(), label.GetValue()})
		}
		h := series.Histogram
		maphash.WriteComparable(&m.digest, [...]float64{
			series.Counter.GetValue(), series.Gauge.GetValue(), float64(h.GetSampleCount()), h.GetSampleSum(), float64(len(h.GetBucket())),
		})
	}
	return m.digest.Sum64()
}

func plainAnswer(parts []part) []byte {
	var pieces [][]byte
	for _, p := range parts {
		pieces = append(pieces, p.plain)
	}
	return slices.Concat(pieces...)
}

// gzipAnswer is a single member (RFC 1952), since not every client reads on after the first.
func gzipAnswer(parts []part) []byte {
	const header, lastBlock = "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff", "\x03\x00"
	var checksum, size uint32
	pieces := [][]byte{[]byte(header)}
	for _, p := range parts {
		pieces, checksum, size = append(pieces, p.packed), crc32.Update(checksum, crc32.IEEETable, p.plain), size+uint32(len(p.plain))
	}
	end := binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32([]byte(lastBlock), checksum), size)
	return slices.Concat(append(pieces, end)...)
}
