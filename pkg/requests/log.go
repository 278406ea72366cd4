// Package requests reads a log of requests, in CSV or JSON lines, with a time and a duration for each.
package requests

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/throttle-trace/throttle-trace/pkg/advice"
)

const (
	// MaxBytes is the size of the largest log.
	MaxBytes = 1 << 30
	// headerWithin is how far into the file the header may be.
	headerWithin = 64 << 10
)

// Options settle what a log leaves open.
type Options struct {
	// TimeColumn and DurationColumn are found by their usual names if they are empty.
	TimeColumn, DurationColumn string
	// Unit is that of durations that are plain numbers, if their column's name has none.
	Unit  time.Duration
	Stamp advice.Stamp
	// Near is about when the requests were. It decides the zone of times that have none, and
	// the order of day and month.
	Near time.Time
}

// Read reads a log. Errors name the line and the value.
func Read(r io.Reader, options Options) (*advice.RequestLog, error) {
	limited := &io.LimitedReader{R: r, N: MaxBytes + 1}
	in := bufio.NewReaderSize(transform.NewReader(limited, unicode.BOMOverride(transform.Nop)), headerWithin)
	head, err := in.Peek(headerWithin)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	p := &parser{Options: options}
	switch text := strings.TrimSpace(string(head)); {
	case strings.Contains(text, "\r") && !strings.Contains(text, "\n"):
		err = errors.New("its lines end in a carriage return alone: save it with Unix or Windows line ends")
	case jsonArray.MatchString(text):
		err = errors.New("it is one JSON array: make lines of it with `jq -c '.[]'`")
	case strings.Contains("\n"+text, "\n{"):
		err = p.readJSON(in)
	default:
		err = p.readCSV(in, string(head))
	}
	switch {
	case limited.N == 0:
		return nil, ErrTooLarge
	case err != nil:
		return nil, err
	case len(p.log.Requests) == 0:
		return nil, errors.New("it has no request with both a time and a duration")
	case !slices.ContainsFunc(p.log.Requests, func(r advice.Request) bool { return r.Time.Nanosecond() != 0 }):
		return nil, errors.New("its times are whole seconds, and a stall is shorter than that: log them to the millisecond")
	}
	return &p.log, nil
}

var jsonArray = regexp.MustCompile(`^\[\s*\{`)

// ErrTooLarge says that a log is over MaxBytes.
var ErrTooLarge = errors.New("it is over 1 GiB: cut it to the time in question")

func (p *parser) readJSON(in *bufio.Reader) error {
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, 1<<20)
	for line := 1; lines.Scan(); line++ {
		if !bytes.HasPrefix(bytes.TrimSpace(lines.Bytes()), []byte("{")) {
			continue // a banner, or a stack trace
		}
		var object map[string]json.RawMessage
		if err := json.Unmarshal(lines.Bytes(), &object); err != nil {
			return fmt.Errorf("line %d is not a JSON object: %w", line, err)
		}
		if p.timeName == "" {
			// A service logs other things than requests.
			if err := p.chooseColumns(slices.Sorted(maps.Keys(object))); errors.Is(err, errNoColumns) {
				continue
			} else if err != nil {
				return err
			}
		}
		if err := p.add(line, jsonText(object[p.timeName]), jsonText(object[p.durationName])); err != nil {
			return err
		}
	}
	if p.timeName == "" {
		return errNoColumns
	}
	return lines.Err()
}

func jsonText(value json.RawMessage) string {
	var text string
	if len(value) > 0 && value[0] == '"' && json.Unmarshal(value, &text) == nil {
		return text
	}
	return string(value)
}

func newCSVReader(r io.Reader, separator rune) *csv.Reader {
	rows := csv.NewReader(r)
	rows.Comma, rows.FieldsPerRecord, rows.LazyQuotes, rows.ReuseRecord, rows.TrimLeadingSpace = separator, -1, true, true, separator != '\t'
	return rows
}

// findHeader skips any title. It returns how many lines and bytes come before the rows.
func (p *parser) findHeader(head string) (header []string, lines, size int, err error) {
	err = errNoColumns
	for line := range strings.Lines(head) {
		lines, size = lines+1, size+len(line)
		for _, p.separator = range ",;\t|" {
			if header, _ = newCSVReader(strings.NewReader(line), p.separator).Read(); len(header) < 2 {
				continue
			}
			if chooseErr := p.chooseColumns(header); !errors.Is(chooseErr, errNoColumns) {
				return header, lines, size, chooseErr
			}
		}
	}
	return nil, 0, 0, err
}

func (p *parser) readCSV(in *bufio.Reader, head string) error {
	header, skipped, size, err := p.findHeader(head)
	if err != nil {
		return err
	}
	if _, err := in.Discard(size); err != nil {
		return err
	}
	timeAt, durationAt := slices.Index(header, p.timeName), slices.Index(header, p.durationName)
	for rows := newCSVReader(in, p.separator); ; {
		row, err := rows.Read()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		line, _ := rows.FieldPos(0)
		switch {
		case len(row) > len(header) && strings.Join(row[len(header):], "") != "":
			return fmt.Errorf("line %d has more fields than the header: is there a %q inside a value?", skipped+line, p.separator)
		case len(row) <= max(timeAt, durationAt) || row[timeAt] == p.timeName: // a note, or the header again
		default:
			if err := p.add(skipped+line, row[timeAt], row[durationAt]); err != nil {
				return err
			}
		}
	}
}
