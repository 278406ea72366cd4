package cgroup

import (
	"testing"

	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

func FuzzFilesGiveNoNegativeFigure(f *testing.F) {
	for _, seed := range []string{"13000 100000\n", "max 100000\n", "9223372036854771712\n", "some avg10=0.00 avg60=9.05 avg300=0.00 total=22\nfull total=0\n"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		var readings stall.Readings
		parsePressure(text, stall.Pressures()[0], &readings)
		limit := parseCPUMax(text)
		for _, figure := range append(readings.Values[:], int64(limit.Quota), int64(limit.Period), parseMemoryLimit(text)) {
			if figure < 0 || limit.Limited() != (limit.Period > 0) {
				t.Fatalf("%+v, %+v", limit, readings)
			}
		}
	})
}
