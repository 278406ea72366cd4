package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/advice"
	"github.com/throttle-trace/throttle-trace/pkg/api"
	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/pkg/incident"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

// daemonOn serves a node that has been up for so many hours, with a replica that stalled for
// as many seconds in the minute before noon. The real cluster has only one node.
func daemonOn(t *testing.T, node string, hours time.Duration) api.Client {
	h, now := history.New(history.DefaultBytes), stall.Anchor{Mono: stall.Time(hours * time.Hour), Wall: noon}
	minute := stall.Interval{Start: now.Mono.Add(-time.Minute), End: now.Mono}
	h.Emit(1, &stall.Start{Instant: stall.Instant{Time: minute.Start}, Identity: stall.Identity{Kind: stall.Node}})
	h.Emit(1, &stall.Anchor{Mono: minute.Start, Wall: now.WallTime(minute.Start)})
	h.Emit(2, &stall.Start{Instant: stall.Instant{Time: minute.Start}, Identity: stall.Identity{Name: stall.Name{Pod: "api-" + node, Container: "app"}}})
	if node == "a" {
		h.Emit(1, &stall.Gap{Interval: stall.Interval{Start: minute.Start, End: minute.Start.Add(time.Second)}})
	}
	h.Emit(2, &stall.Span{Interval: stall.Interval{Start: now.Mono.Add(-hours * time.Second), End: now.Mono}, Held: hours * time.Second})
	server := httptest.NewServer(api.Server{History: h, Tracer: stoppedTracer{now: now}, Incidents: &incident.Saver{StateDir: t.TempDir()}}.Handler())
	t.Cleanup(server.Close)
	return api.Client{Node: node, Dial: func(context.Context) (net.Conn, error) { return net.Dial("tcp", server.Listener.Addr().String()) }}
}

func TestReplicasAreMergedAcrossNodesAndSilentOnesAreNamed(t *testing.T) {
	for _, how := range []string{"recent", "ranged", "live"} {
		var warnings []string
		s := &source{warn: func(err error) { warnings = append(warnings, err.Error()) }}
		s.daemons = []api.Client{daemonOn(t, "a", 3), {Node: "silent", Dial: func(context.Context) (net.Conn, error) { return nil, errors.New("no route") }}, daemonOn(t, "b", 6)}
		if how == "ranged" {
			s.during.Since = noon.Add(-time.Hour)
		}
		merged, err := s.load(t.Context(), stall.Filter{}, time.Hour)
		if how == "live" {
			ctx, stop := context.WithCancel(t.Context())
			merged, warnings = history.NewArchive(), nil
			err = s.watch(ctx, api.Query{Last: time.Hour}, viewer{begin: announcing(merged, func(string) {}), idle: func() error {
				if found := merged.Subjects(stall.Filter{}); len(found) == 2 && found[0].Stalled != 0 && found[1].Stalled != 0 {
					stop()
				}
				return nil
			}})
			stop()
		}
		var got []string
		for _, subject := range merged.Subjects(stall.Filter{}) {
			e := advice.Assess(advice.Case{Events: subject.Replay, Now: merged.Latest()}, 0)
			got = append(got, fmt.Sprint(e.Pod, " ", e.CPUStall(), " of ", e.Wall(), " to ", e.Anchor.WallTime(e.Range.End).UTC().Format(time.TimeOnly), " gaps ", e.Gaps))
		}
		if want := "api-a 3s of 1m0s to 12:00:00 gaps 1; api-b 6s of 1m0s to 12:00:00 gaps 0"; err != nil || strings.Join(got, "; ") != want {
			t.Errorf("%s: %v: %q", how, err, got)
		}
		if len(warnings) != 1 || !strings.Contains(warnings[0], "node silent did not answer") {
			t.Errorf("%s: %q", how, warnings)
		}
	}
}

// stoppedTracer has nothing to add to a made-up history.
type stoppedTracer struct {
	api.Tracer
	now stall.Anchor
}

func (s stoppedTracer) Final() stall.Anchor { return s.now }
func (s stoppedTracer) Refresh()            {}
func (s stoppedTracer) Follow() func()      { return func() {} }
