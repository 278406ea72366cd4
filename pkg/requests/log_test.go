package requests

import (
	"strings"
	"testing"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/advice"
)

var when = time.Date(2030, 2, 1, 12, 0, 0, 250e6, time.UTC)

func TestSpellingsOfOneRequest(t *testing.T) {
	for text, stamp := range map[string]advice.Stamp{
		"time,duration_ms\n2030-02-01T12:00:00.25Z,1234.5\n":                                            "",
		"\ufeffLatencies\r\n\r\nPath;Start Time;Latency (ms)\r\n;;\r\n/;01.02.2030 12:00:00,25;1.234,5": advice.AtStart,
		"END\tELAPSED\n2/1/2030 12:00:00.25 PM\t1.2345s\n\t-\n":                                         advice.AtEnd,
		"ts, responseTimeUs\n1896177600250, \"1,234,500\"\n":                                            "",
		"time,took_s\n01/02/2030 13:00:00.250+01:00,1.2345\n":                                           "",
		`{"msg":"listening"}` + "\n\n" + `{"ts":1896177600.25,"duration":"1234.5ms","a":{"b":1}}`:       "",
	} {
		log, err := Read(strings.NewReader(text), Options{Near: when})
		if err != nil || len(log.Requests) != 1 || !log.Requests[0].Time.Equal(when) || log.Requests[0].Duration != 1234500*time.Microsecond || log.Stamp != stamp {
			t.Errorf("%q: %+v, %v", text, log, err)
		}
	}
}

func TestWhatIsUnclearIsRefusedWithItsCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                                  "--time-column",
		"time,duration\n1896177600.25,12\n": "line 2: duration \"12\": no unit",
		"[\n{}]":                            "JSON array",
		"time,duration\r1,2\r":              "carriage return",
		"time,duration_ms\n1896177600,12\n": "whole seconds",
		"time,duration_ms\n1896177600.5,\"1,234\"":     "thousands or decimals",
		"time,duration_ms\n1896177600.5,1,5":           "more fields",
		"time,duration_ms\n\nTotal,12":                 "line 3: time \"Total\"",
		"time,duration_ms\n1896177600.5,-3":            "not the length",
		"time,latency_ms,duration_ms\n":                "--duration-column",
		`{"ts":1896177600.25,"duration":"1s"}` + "\n{": "line 2 is not a JSON object",
	} {
		if _, err := Read(strings.NewReader(text), Options{Near: when}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", text, err)
		}
	}
}
