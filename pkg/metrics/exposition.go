package metrics

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/common/expfmt"
)

// So many answers may wait for their scrapers to read them, or fewer if they are large, but always two.
const maxSending, maxSendingBytes, minSending = 8, 4 << 20, 2

// exposition answers scrapes. It makes one answer at a time, and drops the oldest that is still
// unread to make room. So scrapers that hang take neither memory nor the turn of one that works.
type exposition struct {
	gather gatherer

	making sync.Mutex
	maker  partMaker

	mu      sync.Mutex
	sending []*http.ResponseController
}

func (e *exposition) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	answer, err := e.makeAnswer(w.Header(), r)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	defer e.admit(http.NewResponseController(w), cap(answer))()
	// Writing fails only when the scraper has left, or is dropped.
	if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		w.Header().Set("Content-Encoding", "gzip")
		_, _ = w.Write(answer)
	} else if plain, err := gzip.NewReader(bytes.NewReader(answer)); err == nil {
		_, _ = io.Copy(w, plain)
	}
}

func (e *exposition) makeAnswer(header http.Header, r *http.Request) ([]byte, error) {
	e.making.Lock()
	defer e.making.Unlock()
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	format := expfmt.NegotiateAccept(r.Header, expfmt.DefaultAcceptedFormats()...)
	parts, err := e.maker.partsOf(e.gather, format)
	if err != nil {
		return nil, err
	}
	header.Set("Content-Type", string(format))
	return gzipAnswer(parts), nil
}

func (e *exposition) admit(response *http.ResponseController, size int) (done func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.sending = append(e.sending, response)
	for len(e.sending) > max(minSending, min(maxSending, maxSendingBytes/(1+size))) {
		_ = e.sending[0].SetWriteDeadline(time.Now()) // its connection may be closed already
		e.sending = slices.Delete(e.sending, 0, 1)
	}
	return func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.sending = slices.DeleteFunc(e.sending, func(other *http.ResponseController) bool { return other == response })
	}
}
