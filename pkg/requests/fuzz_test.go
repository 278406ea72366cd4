package requests

import (
	"strings"
	"testing"
	"time"
)

func FuzzLogHasRequestsOrAnError(f *testing.F) {
	f.Add("time,duration_ms\n2030-01-31T12:00:00.123Z,12.5\n")
	f.Add("Report\r\nStart;Latency (s)\r\n31.1.2030 12:00:00,5;1,234\r\n")
	f.Add(`{"ts":1896091200.25,"took":"3ms"}`)
	f.Fuzz(func(t *testing.T, text string) {
		log, err := Read(strings.NewReader(text), Options{Near: time.Unix(1896091200, 0)})
		if err != nil {
			return
		} else if len(log.Requests) == 0 || len(log.Requests) > strings.Count(text, "\n")+1 {
			t.Fatalf("%d requests", len(log.Requests))
		}
		for _, request := range log.Requests {
			if request.Duration < 0 || request.Duration > 24*time.Hour {
				t.Errorf("%+v", request)
			}
		}
	})
}
