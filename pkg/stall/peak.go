package stall

import (
	"math"
	"time"
)

// peakSlot is the grain of the minute that a Peak looks back.
const peakSlot = 15 * time.Second

// Peak is the largest share of its quota that a container used in one period lately.
type Peak struct {
	slots [5]struct {
		number int32
		share  float32
	}
}

// Add takes a period.
func (p *Peak) Add(period *Period) {
	if period.Quota == 0 {
		return
	}
	number := int32(period.End / Time(peakSlot))
	slot := &p.slots[uint32(number)%uint32(len(p.slots))]
	if slot.number != number {
		slot.number, slot.share = number, 0
	}
	slot.share = max(slot.share, float32(period.Used)/float32(period.Quota))
}

// At returns the peak of the 60 to 75 s before now.
func (p *Peak) At(now Time) float64 {
	var peak float32
	for _, slot := range p.slots {
		if int(now/Time(peakSlot))-int(slot.number) < len(p.slots) {
			peak = max(peak, slot.share)
		}
	}
	return math.Round(float64(peak)*1000) / 1000
}
