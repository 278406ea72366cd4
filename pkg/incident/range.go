package incident

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var inDays = regexp.MustCompile(`^(\d{1,4})d(.*)$`)

// ParseRange reads --since and --until, either of which may be empty. Each is a time ago, a
// time of day, or a date with or without one. What has no zone is in that of now.
func ParseRange(since, until string, now time.Time) (r Range, err error) {
	var untilIsOfDay bool
	if r.Since, _, err = parseTime(since, now); err != nil {
		return r, fmt.Errorf("--since %w", err)
	} else if r.Until, untilIsOfDay, err = parseTime(until, now); err != nil {
		return r, fmt.Errorf("--until %w", err)
	}
	if untilIsOfDay && !r.Since.IsZero() {
		// The first such time after the start, whatever day that was.
		r.Until, _, _ = parseTime(until, r.Since.In(now.Location()).AddDate(0, 0, 1))
	}
	switch {
	case r.Since.After(now):
		return r, fmt.Errorf("--since %q is in the future: it is %s now", since, now.Format(time.DateTime+" MST"))
	case !r.Until.IsZero() && !r.Until.After(r.Since):
		return r, fmt.Errorf("--until %q is not after --since %q", until, since)
	}
	return r, nil
}

// parseTime takes a time of day as the last one up to now.
func parseTime(typed string, now time.Time) (at time.Time, ofDay bool, err error) {
	text := strings.TrimSpace(typed)
	if text == "" {
		return at, false, nil
	} else if ago, ok := parseAgo(strings.ToLower(text)); ok {
		return now.Add(-ago), false, nil
	}
	text = strings.ToUpper(strings.Join(strings.Fields(text), " "))
	for _, zone := range []string{"", "Z07:00", " Z07:00", " Z0700", "Z0700", " UTC"} {
		in := now.Location()
		if zone == " UTC" {
			in = time.UTC
		}
		for _, clock := range []string{"15:04", "15:04:05", "3:04PM", "3:04 PM", "3PM", "3 PM"} {
			for _, date := range []string{"2006-01-02 ", "2006-01-02T", "2006/01/02 "} {
				if at, err := time.ParseInLocation(date+clock+zone, text, in); err == nil {
					return at, false, nil
				}
			}
			if at, err := time.ParseInLocation(clock+zone, text, in); err == nil {
				year, month, day := now.In(at.Location()).Date()
				if at = time.Date(year, month, day, at.Hour(), at.Minute(), at.Second(), at.Nanosecond(), at.Location()); at.After(now) {
					at = at.AddDate(0, 0, -1)
				}
				return at, true, nil
			}
		}
	}
	if at, err := time.ParseInLocation(time.DateOnly, text, now.Location()); err == nil {
		return at, false, nil
	}
	return at, false, fmt.Errorf("%q is not a time: write one such as 2h, 03:00, or %q with the year first", typed, now.Format("2006-01-02")+" 03:00")
}

func parseAgo(text string) (ago time.Duration, ok bool) {
	text = strings.TrimPrefix(strings.ReplaceAll(strings.TrimSuffix(text, "ago"), " ", ""), "-")
	if match := inDays.FindStringSubmatch(text); match != nil {
		days, _ := strconv.Atoi(match[1])
		ago, text = time.Duration(days)*24*time.Hour, "0s"+match[2]
	}
	rest, err := time.ParseDuration(text)
	return ago + rest, err == nil
}
