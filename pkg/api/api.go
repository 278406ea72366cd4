// Package api serves a daemon's history to viewers, read-only, and is their client too.
package api

import (
	"cmp"
	"net/url"
	"regexp"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/incident"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// DefaultSocket is where a daemon listens and viewers look for it.
const DefaultSocket = "/run/throttle-trace/history.sock"

const (
	eventsPath    = "/v1/events"
	historyPath   = "/v1/history"
	pastPath      = "/v1/past"
	originalsPath = "/v1/originals"
	doctorPath    = "/v1/doctor"

	// troubleTrailer says why an answer may lack something.
	troubleTrailer = "Trouble"
)

// Query says which events a viewer wants.
type Query struct {
	stall.Filter
	// Last is how far back in memory they begin.
	Last time.Duration
	// Range, if set, reaches the incidents on disk too.
	Range incident.Range
	// Threads has them accounted for as long as the viewer follows.
	Threads bool
}

func (q Query) values() url.Values {
	values := url.Values{
		"namespace": {q.Namespace}, "pod": {q.Pod}, "container": {q.Container}, "cgroup": {q.Cgroup}, "last": {q.Last.String()},
		"since": {q.Range.Since.Format(time.RFC3339Nano)}, "until": {q.Range.Until.Format(time.RFC3339Nano)},
	}
	if q.Pods != nil {
		values.Set("pods", q.Pods.String())
	}
	if q.Threads {
		values.Set("threads", "")
	}
	return values
}

func queryOf(values url.Values) (q Query, err error) {
	q.Filter = stall.Filter{Namespace: values.Get("namespace"), Pod: values.Get("pod"), Container: values.Get("container"), Cgroup: values.Get("cgroup")}
	if q.Threads = values.Has("threads"); values.Has("pods") {
		if q.Pods, err = regexp.Compile(values.Get("pods")); err != nil {
			return q, err
		}
	}
	for name, into := range map[string]*time.Time{"since": &q.Range.Since, "until": &q.Range.Until} {
		if values.Has(name) {
			err = cmp.Or(err, into.UnmarshalText([]byte(values.Get(name))))
		}
	}
	if err == nil {
		q.Last, err = time.ParseDuration(cmp.Or(values.Get("last"), "0"))
	}
	return q, err
}
