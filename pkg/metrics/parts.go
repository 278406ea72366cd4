package metrics

import (
	"errors"
	"hash/maphash"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// partMaker keeps the parts of the last answer, by a digest of what they say. Encoding and packing
// are most of what a quiet daemon does, and most metrics are as they were at the last scrape.
type partMaker struct {
	last   map[uint64]part
	digest maphash.Hash
	packer packer
}

func (m *partMaker) partsOf(gather gatherer, format expfmt.Format) (parts []part, err error) {
	// No name of ours needs escaping, and to check that takes a tenth of the encoding.
	encoder, kept := expfmt.NewEncoder(&m.packer, format.WithEscapingScheme(model.NoEscaping)), map[uint64]part{}
	gatherErr := gather(func(family *dto.MetricFamily) {
		digest := m.digestOf(family, format)
		p, known := m.last[digest]
		if !known {
			m.packer.begin()
			err = errors.Join(err, encoder.Encode(family))
			p = m.packer.end()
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
