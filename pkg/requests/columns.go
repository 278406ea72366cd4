package requests

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/advice"
)

var errNoColumns = errors.New("found no columns for a time and a duration: call them time and duration_ms, " +
	"or name them with --time-column and --duration-column")

type parser struct {
	Options
	log advice.RequestLog

	separator              rune
	timeName, durationName string
	// layout and zone are those of the last time, and are tried first.
	layout string
	zone   *time.Location
}

var (
	wordBreak    = regexp.MustCompile(`([a-z])([A-Z])`)
	notAWord     = regexp.MustCompile(`[^a-zµ0-9]+`)
	timeName     = regexp.MustCompile(`^(request )?((start|started|begin|end|ended|finish|finished|completed)( (at|time|timestamp|ts))?|time|timestamp|time stamp|ts|t|datetime|date time|date|msec|time iso8601)( (utc|local|unix|epoch))?$`)
	durationName = regexp.MustCompile(`^((request|response|total) )?(duration|latency|elapsed|took|elapsed time|time taken)$|^(request|response) time$`)
)

var units = map[string]time.Duration{
	"ns": time.Nanosecond, "nanos": time.Nanosecond, "nanoseconds": time.Nanosecond,
	"us": time.Microsecond, "µs": time.Microsecond, "usec": time.Microsecond, "micros": time.Microsecond, "microseconds": time.Microsecond,
	"ms": time.Millisecond, "msec": time.Millisecond, "millis": time.Millisecond, "milliseconds": time.Millisecond,
	"s": time.Second, "sec": time.Second, "secs": time.Second, "seconds": time.Second,
}

// ParseUnit reads a unit of time, such as ms.
func ParseUnit(text string) (time.Duration, error) {
	if unit := units[strings.ToLower(text)]; unit != 0 {
		return unit, nil
	}
	return 0, fmt.Errorf("%q is not a unit of time: use s, ms, us or ns", text)
}

// plainName turns "Latency (ms)" and latencyMs into "latency" and the unit.
func plainName(column string) (string, time.Duration) {
	words := strings.Fields(notAWord.ReplaceAllString(strings.ToLower(wordBreak.ReplaceAllString(column, "$1 $2")), " "))
	if last := len(words) - 1; last > 0 && units[words[last]] != 0 {
		return strings.Join(words[:last], " "), units[words[last]]
	}
	return strings.Join(words, " "), 0
}

func matching(columns []string, given string, usual *regexp.Regexp) []string {
	return slices.DeleteFunc(slices.Clone(columns), func(column string) bool {
		if given != "" {
			return !strings.EqualFold(strings.TrimSpace(column), given)
		}
		name, _ := plainName(column)
		return !usual.MatchString(name)
	})
}

func stampOf(column string) advice.Stamp {
	name, _ := plainName(column)
	switch has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(name, word) })
	}; {
	case has("start", "begin"):
		return advice.AtStart
	case has("end", "finish", "completed"):
		return advice.AtEnd
	}
	return ""
}

func (p *parser) chooseColumns(columns []string) error {
	times, durations := matching(columns, p.TimeColumn, timeName), matching(columns, p.DurationColumn, durationName)
	// Either end of a request will do, and is better than a time that does not say which it is.
	if i := slices.IndexFunc(times, func(column string) bool { return stampOf(column) != "" }); i >= 0 {
		times = times[i : i+1]
	}
	switch {
	case len(times) == 0 || len(durations) == 0:
		return errNoColumns
	case len(times) > 1:
		return fmt.Errorf("each of %q could be the time: choose one with --time-column", times)
	case len(durations) > 1:
		return fmt.Errorf("each of %q could be the duration: choose one with --duration-column", durations)
	}
	p.timeName, p.durationName = times[0], durations[0]
	_, unit := plainName(p.durationName)
	p.Unit, p.log.Stamp = cmp.Or(p.Unit, unit), cmp.Or(p.Stamp, stampOf(p.timeName))
	return nil
}
