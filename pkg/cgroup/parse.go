package cgroup

import (
	"bytes"
	"strconv"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// number parses the digits that text starts with. "max" and "-1" are not numbers.
func number(text []byte) (int64, bool) {
	end := 0
	for end < len(text) && '0' <= text[end] && text[end] <= '9' {
		end++
	}
	if end == 0 {
		return 0, false
	}
	value, err := strconv.ParseInt(string(text[:end]), 10, 64)
	if err != nil {
		return 0, false
	}
	return value, true
}

func after(text []byte, key string) []byte {
	_, rest, _ := bytes.Cut(text, []byte(key))
	return rest
}

func valueAfter(text []byte, key string) (int64, bool) { return number(after(text, key)) }

func setAfter(text []byte, key string, measure stall.Measure, into *stall.Readings) {
	if value, ok := valueAfter(text, key); ok {
		into.Set(measure, value)
	}
}

func bandwidth(quotaMicros, periodMicros int64) stall.Bandwidth {
	const longest = 1 << 44 // the kernel's bound
	if min(quotaMicros, periodMicros) <= 0 || max(quotaMicros, periodMicros) > longest {
		return stall.Bandwidth{}
	}
	return stall.Bandwidth{Quota: time.Duration(quotaMicros) * time.Microsecond, Period: time.Duration(periodMicros) * time.Microsecond}
}

func parseCPUMax(text []byte) stall.Bandwidth {
	quota, _ := number(text)
	period, _ := valueAfter(text, " ")
	return bandwidth(quota, period)
}

func parseMemoryLimit(text []byte) int64 {
	const unlimitedOnV1 = 1 << 62
	if limit, _ := number(text); limit < unlimitedOnV1 {
		return limit
	}
	return 0
}

// parsePressure reads lines such as "some avg10=0.00 avg60=1.25 avg300=0.00 total=1200".
func parsePressure(text []byte, pressure stall.Pressure, into *stall.Readings) {
	some := after(text, "some ")
	setAfter(some, "total=", pressure.Some, into)
	setAfter(after(text, "full "), "total=", pressure.Full, into)
	if pressure.Some != stall.CPUSome {
		return
	}
	average := after(some, "avg60=")
	if percent, ok := number(average); ok && percent <= 100 {
		hundredths, _ := valueAfter(average, ".")
		into.Set(stall.CPUSomeAvg60, percent*100+hundredths%100)
	}
}
