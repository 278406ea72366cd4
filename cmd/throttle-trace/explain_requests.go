package main

import (
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"github.com/throttle-trace/throttle-trace/pkg/advice"
	"github.com/throttle-trace/throttle-trace/pkg/requests"
)

// requestFlags name a request log.
type requestFlags struct {
	path, unit string
	options    requests.Options
}

func (f *requestFlags) addTo(flags *pflag.FlagSet) {
	flags.StringVar(&f.path, "requests", "", "a CSV or JSON-lines log with a time and a duration, to see how much latency fell in stalls")
	flags.StringVar(&f.options.TimeColumn, "time-column", "", "the log's column or key for the time (default: by its name)")
	flags.StringVar(&f.options.DurationColumn, "duration-column", "", "that for the duration (default: by its name)")
	flags.StringVar(&f.unit, "duration-unit", "", "s, ms, us or ns, where the log does not say")
	flags.StringVar((*string)(&f.options.Stamp), "stamp", "", "start or end: which end of a request the time is, where the log does not say")
}

// check finds what it can before anything has been watched for.
func (f *requestFlags) check() (err error) {
	if !slices.Contains([]advice.Stamp{"", advice.AtStart, advice.AtEnd}, f.options.Stamp) {
		return fmt.Errorf("--stamp %q: use start or end", f.options.Stamp)
	}
	if f.unit != "" {
		if f.options.Unit, err = requests.ParseUnit(f.unit); err != nil {
			return fmt.Errorf("--duration-unit: %w", err)
		}
	}
	if f.path == "" {
		return nil
	}
	info, err := os.Stat(f.path)
	if err == nil && info.Size() > requests.MaxBytes {
		return fmt.Errorf("%s: %w", f.path, requests.ErrTooLarge)
	}
	return err
}

func (f *requestFlags) read(near time.Time) (*advice.RequestLog, error) {
	if f.path == "" {
		return nil, nil
	}
	file, err := os.Open(f.path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	f.options.Near = near
	log, err := requests.Read(file, f.options)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.path, err)
	}
	return log, nil
}

func (f *requestFlags) checkOverlap(log *advice.RequestLog, explanations []*advice.Explanation) error {
	if log == nil || slices.ContainsFunc(explanations, func(e *advice.Explanation) bool { return e.Requests.Count > 0 }) {
		return nil
	}
	e, utc := explanations[0], func(t time.Time) string { return t.UTC().Format(time.RFC3339) }
	return fmt.Errorf("%s has no request from %s to %s, the time observed; its first is at %s: is it the right log, and time zone (TZ)?",
		f.path, utc(e.Anchor.WallTime(e.Whole.Range.Start)), utc(e.Anchor.WallTime(e.Whole.Range.End)), utc(log.Requests[0].Time))
}
