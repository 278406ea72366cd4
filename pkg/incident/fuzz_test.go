package incident

import (
	"testing"
	"time"
)

func FuzzRangeRunsForwards(f *testing.F) {
	f.Add("2d3h ago", "03:30")
	f.Add("2030-01-31 3:04 pm UTC", "")
	f.Fuzz(func(t *testing.T, since, until string) {
		now := time.Date(2030, 2, 1, 12, 0, 0, 0, time.UTC)
		if r, err := ParseRange(since, until, now); err == nil && (r.Since.After(now) || (!r.Until.IsZero() && !r.Until.After(r.Since))) {
			t.Errorf("%+v", r)
		}
	})
}
