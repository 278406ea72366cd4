package api

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"

	"github.com/throttle-trace/throttle-trace/pkg/doctor"
	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/pkg/incident"
	"github.com/throttle-trace/throttle-trace/pkg/restore"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// Tracer is what fills the history, as *tracer.Tracer gives it.
type Tracer interface {
	Final() stall.Anchor
	Refresh()
	Follow() (stop func())
	Inspect(stall.Filter) (stop func())
}

// Server is what a daemon has to show. Set its fields.
type Server struct {
	History   *history.History
	Tracer    Tracer
	Incidents *incident.Saver
	Originals func(podUID string) ([]restore.Original, error)
	Examine   func(context.Context) []doctor.Finding
}

// Handler serves it.
func (s Server) Handler() http.Handler {
	mux := http.NewServeMux()
	for path, send := range map[string]func(http.ResponseWriter, *http.Request, Query){eventsPath: s.events, historyPath: s.history, pastPath: s.past} {
		mux.HandleFunc("GET "+path, func(w http.ResponseWriter, r *http.Request) {
			query, err := queryOf(r.URL.Query())
			if err != nil {
				http.Error(w, err.Error(), http.StatusBadRequest)
				return
			}
			w.Header().Set("Content-Type", "application/octet-stream")
			s.Tracer.Refresh()
			send(w, r, query)
		})
	}
	mux.HandleFunc("GET "+originalsPath, func(w http.ResponseWriter, r *http.Request) {
		originals, err := s.Originals(r.URL.Query().Get("uid"))
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		_ = json.NewEncoder(w).Encode(originals)
	})
	mux.HandleFunc("GET "+doctorPath, func(w http.ResponseWriter, r *http.Request) { _ = json.NewEncoder(w).Encode(s.Examine(r.Context())) })
	return mux
}

// Writing fails only when the viewer has left, so the handlers drop those errors.

func (s Server) events(w http.ResponseWriter, r *http.Request, q Query) {
	defer s.Tracer.Follow()()
	if q.Threads {
		defer s.Tracer.Inspect(q.Filter)()
	}
	_ = s.History.Subscribe(q.Filter, q.Last).Send(r.Context(), flushingWriter{w})
}

func (s Server) history(w http.ResponseWriter, _ *http.Request, q Query) {
	out, now := history.NewWriter(w), s.Tracer.Final()
	s.History.Export(out, q.Filter, stall.From(now.Mono.Add(-q.Last)), now)
	_ = out.Flush()
}

func (s Server) past(w http.ResponseWriter, _ *http.Request, q Query) {
	w.Header().Set("Trailer", troubleTrailer)
	_ = http.NewResponseController(w).Flush() // the files may take longer than a viewer waits for a first word
	out, trouble := history.NewWriter(w), s.Incidents.Stats().Trouble
	if err := (incident.Past{StateDir: s.Incidents.StateDir, Memory: s.History, Final: s.Tracer.Final().Mono}).Read(out, q.Filter, q.Range); err != nil {
		trouble = strings.TrimPrefix(trouble+"; "+err.Error(), "; ")
	}
	_ = out.Flush()
	w.Header().Set(troubleTrailer, trouble)
}

type flushingWriter struct {
	http.ResponseWriter
}

func (w flushingWriter) Write(data []byte) (int, error) {
	n, err := w.ResponseWriter.Write(data)
	if err != nil {
		return n, err
	}
	return n, http.NewResponseController(w.ResponseWriter).Flush()
}
