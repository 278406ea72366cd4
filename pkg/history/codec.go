package history

import (
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// An event starts with a tag. That of a period has the top bit set, and flags in the others.
const (
	tagStart byte = iota + 1
	tagEnd
	tagSpan
	tagSample
	tagLimits
	tagResize
	tagGap
	tagAnchor
	tagCoarseSpan
	tagSpenders
	tagContention
	tagOOM
	tagMemoryResize

	tagPeriod       byte = 0x80
	periodAfterIdle byte = 0x01
	periodNewQuota  byte = 0x02
	periodThrottled byte = 0x04
	periodShared    byte = 0x08
	periodInferred  byte = 0x10
)

// codec encodes each event of an entity as its difference from the one before: an unstalled
// period takes about five bytes. Writer and reader must start from the zero value together.
type codec struct {
	clock     stall.Time
	periodEnd stall.Time
	length    time.Duration
	quota     time.Duration
}

// scratch holds the decoded events that are frequent.
type scratch struct {
	period stall.Period
	span   stall.Span
	sample stall.Sample
}

func (c *codec) encode(data []byte, event stall.Event) []byte {
	tag := c.tagOf(event)
	w := wire{data: append(data, tag)}
	c.move(&w, tag, event)
	return w.data
}

// decode returns the first event of data, and what follows it.
func (c *codec) decode(data []byte, into *scratch) (stall.Event, []byte, error) {
	var tag byte
	w := wire{data: data, reading: true}
	w.byte(&tag)
	event := into.blank(tag)
	if event == nil {
		return nil, nil, ErrDamaged
	}
	if c.move(&w, tag, event); w.damaged {
		return nil, nil, ErrDamaged
	}
	return event, w.data, nil
}

func (c *codec) tagOf(event stall.Event) byte {
	flag := func(set bool, bit byte) byte {
		if set {
			return bit
		}
		return 0
	}
	switch e := event.(type) {
	case *stall.Period:
		return tagPeriod | flag(e.Start != c.periodEnd, periodAfterIdle) | flag(e.Quota != c.quota, periodNewQuota) |
			flag(e.Throttled != 0, periodThrottled) | flag(e.Shared, periodShared) | flag(e.Inferred, periodInferred)
	case *stall.Span:
		return tagSpan
	case *stall.Sample:
		return tagSample
	case *stall.Start:
		return tagStart
	case *stall.End:
		return tagEnd
	case *stall.Limits:
		return tagLimits
	case *stall.Resize:
		if e.ToBytes != 0 {
			return tagMemoryResize
		}
		return tagResize
	case *stall.Gap:
		return tagGap
	case *stall.Anchor:
		return tagAnchor
	case *stall.CoarseSpan:
		return tagCoarseSpan
	case *stall.Spenders:
		return tagSpenders
	case *stall.Contention:
		return tagContention
	case *stall.OOM:
		return tagOOM
	}
	panic("history: an event of unknown type")
}

func (s *scratch) blank(tag byte) stall.Event {
	if tag&tagPeriod != 0 {
		s.period = stall.Period{Shared: tag&periodShared != 0, Inferred: tag&periodInferred != 0}
		return &s.period
	}
	switch tag {
	case tagSpan:
		s.span = stall.Span{}
		return &s.span
	case tagSample:
		s.sample = stall.Sample{}
		return &s.sample
	case tagStart:
		return &stall.Start{}
	case tagEnd:
		return &stall.End{}
	case tagLimits:
		return &stall.Limits{}
	case tagResize, tagMemoryResize:
		return &stall.Resize{}
	case tagGap:
		return &stall.Gap{}
	case tagAnchor:
		return &stall.Anchor{}
	case tagCoarseSpan:
		return &stall.CoarseSpan{}
	case tagSpenders:
		return &stall.Spenders{}
	case tagContention:
		return &stall.Contention{}
	case tagOOM:
		return &stall.OOM{}
	}
	return nil
}
