package incident

import (
	"strings"
	"testing"
	"time"
)

func TestRangesAsPeopleTypeThem(t *testing.T) {
	now := time.Date(2030, 1, 2, 9, 30, 0, 0, time.FixedZone("CET", 3600))
	for typed, want := range map[[2]string]string{
		{"2h"}:                         "01-02 07:30",
		{" 1d 2H ago"}:                 "01-01 07:30",
		{"03:00"}:                      "01-02 03:00",
		{"3am"}:                        "01-02 03:00",
		{"23:15"}:                      "01-01 23:15",
		{"03:00Z"}:                     "01-02 04:00",
		{"2030-01-01"}:                 "01-01 00:00",
		{"2030-01-01  3:05:00"}:        "01-01 03:05",
		{"2030-01-01t03:00:00.123z"}:   "01-01 04:00",
		{"2030-01-01 03:00 utc"}:       "01-01 04:00",
		{"2030-01-01 03:00:00 -0500"}:  "01-01 09:00",
		{"23:50", "00:10"}:             "01-01 23:50 to 01-02 00:10",
		{"09:00", "10:00"}:             "01-02 09:00 to 01-02 10:00",
		{"2029-12-24 03:00", "03:20"}:  "12-24 03:00 to 12-24 03:20",
		{"2h", "1h"}:                   "01-02 07:30 to 01-02 08:30",
		{"1h", "2h"}:                   "is not after",
		{"2031-01-01"}:                 "in the future",
		{"01/02/2030"}:                 "with the year first",
		{"5"}:                          "is not a time",
		{"2030-01-01 03:00 EST", "1h"}: "is not a time",
	} {
		r, err := ParseRange(typed[0], typed[1], now)
		got := r.Since.In(now.Location()).Format("01-02 15:04")
		if !r.Until.IsZero() {
			got += r.Until.In(now.Location()).Format(" to 01-02 15:04")
		}
		if (err == nil && got != want) || (err != nil && !strings.Contains(err.Error(), want)) {
			t.Errorf("%q: %s, %v", typed, got, err)
		}
	}
}
