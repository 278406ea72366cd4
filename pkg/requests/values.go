package requests

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/advice"
)

// add leaves out a row that lacks either value, such as a request that never finished.
func (p *parser) add(line int, timeText, durationText string) error {
	timeText, durationText = strings.TrimSpace(timeText), strings.TrimSpace(durationText)
	if isBlank(timeText) || isBlank(durationText) {
		return nil
	}
	at, err := p.parseTime(timeText)
	if err != nil {
		return fmt.Errorf("line %d: %s %q: %w", line, p.timeName, timeText, err)
	}
	duration, err := p.parseDuration(durationText)
	if err == nil && (duration < 0 || duration > 24*time.Hour) {
		err = errors.New("not the length of a request")
	}
	if err != nil {
		return fmt.Errorf("line %d: %s %q: %w", line, p.durationName, durationText, err)
	}
	p.log.Requests = append(p.log.Requests, advice.Request{Time: at, Duration: duration})
	return nil
}

func isBlank(text string) bool {
	return len(text) <= 4 && slices.Contains([]string{"", "-", "null", "none", "nan", "na", "n/a", "#n/a"}, strings.ToLower(text))
}

var couldBeThousands = regexp.MustCompile(`^[1-9]\d{0,2},\d{3}$`)

// parseNumber takes a decimal comma, and digits in groups, where that is not ambiguous.
func (p *parser) parseNumber(text string) (float64, error) {
	if value, err := strconv.ParseFloat(text, 64); err == nil && !math.IsNaN(value) {
		return value, nil
	}
	text = strings.NewReplacer(" ", "", "\u00a0", "", "\u202f", "", "'", "").Replace(text)
	comma, point := strings.LastIndexByte(text, ','), strings.LastIndexByte(text, '.')
	switch {
	case p.separator != ';' && couldBeThousands.MatchString(text):
		return 0, errors.New("the comma could mark thousands or decimals: write numbers as 1234.5")
	case comma > point && strings.Count(text, ",") == 1:
		text = strings.NewReplacer(".", "", ",", ".").Replace(text)
	default:
		text = strings.ReplaceAll(text, ",", "")
	}
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(value) {
		return 0, errors.New("not a number")
	}
	return value, nil
}

func (p *parser) parseDuration(text string) (time.Duration, error) {
	if strings.HasSuffix(text, "s") {
		return time.ParseDuration(strings.NewReplacer(" ", "", ",", ".").Replace(text))
	}
	number, err := p.parseNumber(text)
	if err == nil && p.Unit == 0 {
		err = errors.New("no unit: give one with --duration-unit, such as ms")
	}
	return time.Duration(math.Round(max(-1, min(number*float64(p.Unit), 1e18)))), err
}

// layouts lists the spellings of a time. Fractions of a second are understood in all.
func layouts() (all []string) {
	for _, date := range []string{
		"2006-1-2", "2006/1/2", "1/2/2006", "2/1/2006", "2.1.2006", "2-1-2006", "1/2/06", "2/1/06",
		"2/Jan/2006", "2-Jan-2006", "2-Jan-06", "2 Jan 2006", "2 January 2006", "Jan 2, 2006", "January 2, 2006",
	} {
		for _, clock := range []string{"T15:04:05", " 15:04:05", ":15:04:05", " 3:04:05 PM"} {
			for _, zone := range []string{"Z07:00", "", "Z0700", "Z07", " Z07:00", " Z0700", " UTC"} {
				all = append(all, date+clock+zone)
			}
		}
	}
	return all
}

func (p *parser) parseTime(text string) (time.Time, error) {
	if p.layout != "" {
		if at, err := time.ParseInLocation(p.layout, text, p.zone); err == nil {
			return at, nil
		}
	}
	if !strings.Contains(text, ":") {
		return p.parseEpoch(text)
	}
	var nearest time.Time
	for _, layout := range layouts() {
		for _, zone := range []*time.Location{time.UTC, time.Local} {
			at, err := time.ParseInLocation(layout, text, zone)
			if err == nil && (nearest.IsZero() || at.Sub(p.Near).Abs() < nearest.Sub(p.Near).Abs()) {
				nearest, p.layout, p.zone = at, layout, zone
			}
		}
	}
	if nearest.IsZero() {
		return nearest, errNotATime
	}
	return nearest, nil
}

var errNotATime = errors.New("not a date and time: write it as 2030-01-31T12:00:00.123Z, or as Unix time")

// parseEpoch tells seconds from milli-, micro- and nanoseconds by their size.
func (p *parser) parseEpoch(text string) (time.Time, error) {
	number, err := p.parseNumber(text)
	for micros := 1e6; err == nil && micros > 1e-4; micros /= 1000 {
		if at := number * micros; at >= 1e15 && at < 1e16 {
			return time.UnixMicro(int64(math.Round(at))), nil
		}
	}
	return time.Time{}, errNotATime
}
