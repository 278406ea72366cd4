package metrics

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

func TestAnAnswerFromKeptPartsIsThatOfAFreshStart(t *testing.T) {
	// The process's own metrics come first, and change by themselves.
	ours := func(text string) string { return strings.SplitN(text, "# HELP "+prefix, 2)[1] }
	rapid.Check(t, func(t *rapid.T) {
		var (
			h       = history.New(history.DefaultBytes)
			state   = func() State { return State{} }
			handler = Handler(h, state)
			now     stall.Time
		)
		for range 8 {
			id, length := stall.ID(rapid.IntRange(0, 3).Draw(t, "id")), time.Duration(rapid.IntRange(1, 90).Draw(t, "length"))*time.Millisecond
			during := stall.Interval{Start: now, End: now.Add(length)}
			now = now.Add(time.Second)
			h.Emit(id, &stall.Start{Identity: stall.Identity{Name: stall.Name{Cgroup: fmt.Sprint("/", id)}}})
			h.Emit(id, rapid.SampledFrom([]stall.Event{
				&stall.Span{Interval: during, Held: length}, &stall.Period{Interval: during}, &stall.Limits{Own: stall.Limit{MemoryMax: int64(length)}},
			}).Draw(t, "event"))

			request, response := httptest.NewRequest(http.MethodGet, "/metrics", nil), httptest.NewRecorder()
			request.Header.Set("Accept-Encoding", "gzip")
			handler.ServeHTTP(response, request)
			unpacker, err := gzip.NewReader(response.Body)
			if err != nil {
				t.Fatal(err)
			}
			unpacker.Multistream(false)
			got, err := io.ReadAll(unpacker)
			if want := get(Handler(h, state), "/metrics").Body.String(); err != nil || ours(string(got)) != ours(want) {
				t.Fatalf("%v; got\n%s\nwant\n%s", err, got, want)
			}
		}
	})
}
