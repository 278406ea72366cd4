package view

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/throttle-trace/throttle-trace/pkg/advice"
	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// Whatever a file holds goes the whole way: through the history and the advice to the terminal.
func FuzzRecordingStaysText(f *testing.F) {
	for _, version := range []string{"1", "2"} {
		released, err := os.ReadFile("../history/testdata/version" + version + ".trace")
		if f.Add(released); err != nil {
			f.Fatal(err)
		}
	}
	f.Fuzz(func(t *testing.T, recording []byte) {
		var out strings.Builder
		archive, stream := history.NewArchive(), NewStream(&out, StreamOptions{All: true})
		_ = history.Read(bytes.NewReader(recording), stall.SinkFunc(func(id stall.ID, event stall.Event) {
			archive.Emit(id, event)
			stream.Emit(id, event)
		}), stream.Flush) // what came before any damage counts
		subjects := archive.Subjects(stall.Filter{})
		for _, subject := range subjects {
			explanation := advice.Explain(advice.CaseOf(subject, history.NewFamilies(subjects), stall.From(0), advice.Case{Now: archive.Latest()}))
			if err := errors.Join(json.NewEncoder(&out).Encode(NewReport(explanation)), ExplainText(&out, explanation, "")); err != nil {
				t.Error(err)
			}
		}
		if strings.ContainsAny(out.String(), "\x1b\r\a\x00") {
			t.Errorf("%q", &out)
		}
	})
}
