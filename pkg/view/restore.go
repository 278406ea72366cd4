package view

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/throttle-trace/throttle-trace/pkg/restore"
)

// WriteRestored writes a line for each limit that was to be put back.
func WriteRestored(w io.Writer, format Format, results []restore.Result) error {
	if format == JSON {
		return json.NewEncoder(w).Encode(append([]restore.Result{}, results...))
	}
	var text strings.Builder
	for _, r := range results {
		fmt.Fprintf(&text, "%s/%s: ", r.Namespace, r.Pod)
		switch {
		case !r.Restored:
			fmt.Fprintf(&text, "could not restore %s: %s", r.Change, r.Problem)
		case r.From == r.To:
			fmt.Fprintf(&text, "%s is %s already", r.Target, r.Resource.Format(r.To.Limit))
		default:
			fmt.Fprintf(&text, "restored %s", r.Change)
		}
		if r.Forgotten {
			text.WriteString(" (the earliest that is known: the journal of earlier raises was lost)")
		}
		text.WriteString("\n")
	}
	if len(results) == 0 {
		text.WriteString("Nothing to restore: the node's journal has no raise for that.\n")
	}
	_, err := io.WriteString(w, text.String())
	return err
}
