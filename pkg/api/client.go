package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strings"
	"syscall"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/doctor"
	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/pkg/incident"
	"github.com/throttle-trace/throttle-trace/pkg/restore"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// answerTime is how long a daemon has to begin its answer.
const answerTime = 20 * time.Second

// ErrNoDaemon says that nothing listens on the socket.
var ErrNoDaemon = errors.New("no daemon is running")

// Client reads from one daemon.
type Client struct {
	// Node is "" for the local one.
	Node string
	// Where completes "the daemon", as in "at /run/socket".
	Where string
	Dial  func(context.Context) (net.Conn, error)
}

// Local returns a client for the daemon on this machine.
func Local(socket string) Client {
	return Client{Where: "at " + socket, Dial: func(ctx context.Context) (net.Conn, error) {
		connection, err := new(net.Dialer).DialContext(ctx, "unix", socket)
		switch {
		case errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ECONNREFUSED):
			return nil, ErrNoDaemon
		case errors.Is(err, fs.ErrPermission):
			return nil, errors.New("only root may read its history: run with sudo")
		}
		return connection, err
	}}
}

// Follow returns the daemon's events as they come, as a stream for history.Read.
func (c Client) Follow(ctx context.Context, q Query) (io.ReadCloser, error) {
	response, err := c.get(ctx, eventsPath, q.values())
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}

// Load emits what the daemon has kept. trouble says why that may lack something.
func (c Client) Load(ctx context.Context, into stall.Sink, q Query) (trouble string, err error) {
	path := historyPath
	if q.Range != (incident.Range{}) {
		path = pastPath
	}
	response, err := c.get(ctx, path, q.values())
	if err != nil {
		return "", err
	}
	if err := errors.Join(history.Read(response.Body, into, nil), response.Body.Close()); err != nil {
		return "", fmt.Errorf("read from the daemon %s: %w", c.Where, err)
	}
	return stall.Printable(response.Trailer.Get(troubleTrailer)), nil
}

// Recent emits the last while.
func (c Client) Recent(ctx context.Context, into stall.Sink, filter stall.Filter, last time.Duration) error {
	_, err := c.Load(ctx, into, Query{Filter: filter, Last: last})
	return err
}

// Originals returns what a pod had before the daemon raised it.
func (c Client) Originals(ctx context.Context, podUID string) ([]restore.Original, error) {
	return getList[restore.Original](ctx, c, originalsPath, url.Values{"uid": {podUID}})
}

// Examine returns the daemon's checks of its node.
func (c Client) Examine(ctx context.Context) ([]doctor.Finding, error) {
	return getList[doctor.Finding](ctx, c, doctorPath, nil)
}

func getList[Item restore.Original | doctor.Finding](ctx context.Context, c Client, path string, query url.Values) (list []Item, err error) {
	response, err := c.get(ctx, path, query)
	if err != nil {
		return nil, err
	}
	err = errors.Join(json.NewDecoder(response.Body).Decode(&list), response.Body.Close())
	return list, err
}

func (c Client) get(ctx context.Context, path string, query url.Values) (*http.Response, error) {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer time.AfterFunc(answerTime, func() { giveUp(fmt.Errorf("no answer within %v", answerTime)) }).Stop()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://daemon"+path+"?"+query.Encode(), nil)
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) { return c.Dial(ctx) }}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, fmt.Errorf("reach the daemon %s: %w", c.Where, err)
	} else if response.StatusCode == http.StatusOK {
		return response, nil
	}
	text, _ := io.ReadAll(io.LimitReader(response.Body, 1024))
	if response.StatusCode == http.StatusNotFound {
		text = []byte("it is of an older version")
	}
	return nil, errors.Join(fmt.Errorf("the daemon %s failed: %s", c.Where, stall.Printable(strings.TrimSpace(string(text)))), response.Body.Close())
}
