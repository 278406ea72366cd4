package metrics

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"

	"github.com/throttle-trace/throttle-trace/pkg/advice"
	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/pkg/monitor"
	"github.com/throttle-trace/throttle-trace/pkg/resize"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

func get(handler http.Handler, path string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, path, nil))
	return response
}

func TestScrape(t *testing.T) {
	h := history.New(history.DefaultBytes)
	sample := &stall.Sample{Interval: stall.Interval{End: stall.Time(2 * time.Second)}}
	sample.Set(stall.CPUSome, 500_000)
	sample.Set(stall.MemorySome, 1_500_000)
	for id, identity := range []stall.Identity{
		{Name: stall.Name{Namespace: "shop", Pod: "api", Container: "app"}},
		{Kind: stall.Pod, Name: stall.Name{Namespace: "shop", Pod: "api"}},
		{Kind: stall.Node},
	} {
		h.Emit(stall.ID(id), &stall.Start{Identity: identity})
		h.Emit(stall.ID(id), sample)
	}
	h.Emit(0, &stall.Limits{Own: stall.Limit{CPU: stall.Bandwidth{Quota: time.Second, Period: 2 * time.Second}}, Ancestors: stall.Limit{MemoryMax: 4096}})
	h.Emit(0, &stall.Span{Interval: stall.Interval{End: stall.Time(time.Second / 4)}, Cause: stall.AncestorLimit, Held: time.Second / 4})
	h.Emit(0, &stall.Period{Interval: sample.Interval, Quota: time.Second, Used: time.Second / 2})
	h.Emit(0, &stall.CoarseSpan{Span: stall.Span{Cause: stall.MemoryHigh, Held: time.Second}})
	h.Emit(0, &stall.OOM{})
	// With no PSI, memory stall is absent and not zero.
	h.Emit(9, &stall.Start{Identity: stall.Identity{Name: stall.Name{Cgroup: stall.Printable("/odd\"\n\xff")}}})

	var got strings.Builder
	app := stall.Name{Namespace: "shop", Pod: "api", Container: "app"}
	handler := Handler(h, func() State {
		return State{
			Version: "v1", Losses: stall.LossCounts{stall.RingFull: 3}, Findings: monitor.Findings{app: {Verdict: advice.Throttled, Suggested: 700, Ignored: true}},
			Resizes: resize.Status{
				Outcomes:  map[string]uint64{"applied": 1},
				Standings: []resize.Standing{{Name: app, Resource: "cpu", Obstacle: "ceiling", LastRaise: time.Unix(9, 0)}},
			},
		}
	})
	for line := range strings.Lines(get(handler, "/metrics").Body.String()) {
		if strings.HasPrefix(line, prefix) {
			got.WriteString(line)
		}
	}
	if want, err := os.ReadFile("testdata/scrape.txt"); err != nil || got.String() != string(want) {
		t.Errorf("%v; got\n%s", err, &got)
	}
}

func TestOnlyMetricsAndHealthAreServed(t *testing.T) {
	var state State
	handler := Handler(history.New(0), func() State { return state })
	for path, want := range map[string]int{"/healthz": 200, "/readyz": 200, "/": 404, "/v1/events": 404, "/debug/pprof/": 404} {
		if got := get(handler, path).Code; got != want {
			t.Errorf("%s: %d", path, got)
		}
	}
	if state.Now = stall.Time(time.Minute); get(handler, "/healthz").Code != http.StatusServiceUnavailable {
		t.Error("a stuck tracer is healthy")
	}
}

func TestScrapeIsPackedAndInProtobufWhenAsked(t *testing.T) {
	server := httptest.NewServer(Handler(history.New(0), func() State { return State{Version: "v1"} }))
	defer server.Close()
	for range 2 { // the packer is used again
		request := httptest.NewRequest(http.MethodGet, server.URL+"/metrics", nil)
		request.RequestURI = ""
		request.Header.Set("Accept", string(expfmt.NewFormat(expfmt.TypeProtoDelim)))
		response, err := server.Client().Do(request)
		if err != nil {
			t.Fatal(err)
		}
		var last dto.MetricFamily
		format := expfmt.ResponseFormat(response.Header)
		for families := expfmt.NewDecoder(response.Body, format); err == nil; {
			err = families.Decode(&last)
		}
		if !errors.Is(err, io.EOF) || response.Body.Close() != nil || !response.Uncompressed || format.FormatType() != expfmt.TypeProtoDelim || last.GetName() != prefix+"build_info" {
			t.Errorf("%v after %s; headers %v", err, last.GetName(), response.Header)
		}
	}
}
