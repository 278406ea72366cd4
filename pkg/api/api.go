// Package api serves a daemon's history to viewers, read-only, on a Unix socket that only root can open.
package api

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// DefaultSocket is where a daemon listens and viewers look for it.
const DefaultSocket = "/run/throttle-trace/history.sock"

const eventsPath, historyPath = "/v1/events", "/v1/history"

var (
	// ErrNoDaemon says that nothing listens on the socket.
	ErrNoDaemon = errors.New("no daemon is running")
	// ErrInUse says that another daemon listens on the socket.
	ErrInUse = errors.New("another daemon is serving history")
)

// Listen opens the socket, and replaces one that a dead daemon left.
func Listen(socket string) (net.Listener, error) {
	if err := os.MkdirAll(filepath.Dir(socket), 0o700); err != nil {
		return nil, err
	}
	if info, err := os.Lstat(socket); err == nil && info.Mode().Type() == fs.ModeSocket {
		if connection, err := net.Dial("unix", socket); err == nil {
			return nil, errors.Join(fmt.Errorf("%w at %s", ErrInUse, socket), connection.Close())
		}
		if err := os.Remove(socket); err != nil {
			return nil, err
		}
	}
	// Linux gives the file the mode of the unbound socket, so it is never open to others.
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) (err error) {
		return errors.Join(raw.Control(func(fd uintptr) { err = syscall.Fchmod(int(fd), 0o600) }), err)
	}}
	return config.Listen(context.Background(), "unix", socket)
}

// Handler serves a history, and its events as they come. final says up to when events are
// known. inspect starts to account threads,
// for as long as a viewer that asks for them stays.
func Handler(h *history.History, final func() stall.Anchor, inspect func(stall.Filter) (stop func())) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+eventsPath, func(w http.ResponseWriter, r *http.Request) {
		query := r.URL.Query()
		filter := filterOf(query)
		if query.Has("threads") {
			defer inspect(filter)()
		}
		w.Header().Set("Content-Type", "application/octet-stream")
		_ = h.Subscribe(filter).Send(r.Context(), flushingWriter{w}) // it fails when the viewer has left
	})
	mux.HandleFunc("GET "+historyPath, func(w http.ResponseWriter, r *http.Request) {
		last, err := time.ParseDuration(r.URL.Query().Get("last"))
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		w.Header().Set("Content-Type", "application/octet-stream")
		now := final()
		_ = h.Dump(w, filterOf(r.URL.Query()), now.Mono.Add(-last), now)
	})
	return mux
}

func filterOf(query url.Values) stall.Filter {
	return stall.Filter{Namespace: query.Get("namespace"), Pod: query.Get("pod"), Container: query.Get("container"), Cgroup: query.Get("cgroup")}
}

func queryOf(filter stall.Filter) url.Values {
	return url.Values{"namespace": {filter.Namespace}, "pod": {filter.Pod}, "container": {filter.Container}, "cgroup": {filter.Cgroup}}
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

// Follow returns a daemon's new events, as a stream for history.Read.
func Follow(ctx context.Context, socket string, filter stall.Filter, threads bool) (io.ReadCloser, error) {
	query := queryOf(filter)
	if threads {
		query.Set("threads", "")
	}
	return get(ctx, socket, eventsPath, query)
}

// History returns what a daemon has kept of the last while, as a stream for history.Read.
func History(ctx context.Context, socket string, filter stall.Filter, last time.Duration) (io.ReadCloser, error) {
	query := queryOf(filter)
	query.Set("last", last.String())
	return get(ctx, socket, historyPath, query)
}

func get(ctx context.Context, socket, path string, query url.Values) (io.ReadCloser, error) {
	client := http.Client{Transport: &http.Transport{DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}}}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://daemon"+path+"?"+query.Encode(), nil)
	if err != nil {
		return nil, err
	}
	response, err := client.Do(request)
	switch {
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED):
		return nil, ErrNoDaemon
	case errors.Is(err, fs.ErrPermission):
		return nil, fmt.Errorf("only root may read the daemon's history at %s: run with sudo", socket)
	case err != nil:
		return nil, fmt.Errorf("reach the daemon at %s: %w", socket, err)
	case response.StatusCode != http.StatusOK:
		return nil, errors.Join(fmt.Errorf("the daemon at %s answered %s: is it of another version?", socket, response.Status), response.Body.Close())
	}
	return response.Body, nil
}
