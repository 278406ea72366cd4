package view

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/throttle-trace/throttle-trace/pkg/doctor"
)

// WriteFindings shows the checks of a node.
func WriteFindings(w io.Writer, format Format, findings []doctor.Finding) error {
	if format == JSON {
		return json.NewEncoder(w).Encode(findings)
	}
	var text strings.Builder
	for _, finding := range findings {
		fmt.Fprintf(&text, "%-8s %-20s %s\n", finding.Status, finding.Check, finding.Found)
		for _, note := range [][2]string{{"lost:", finding.Lost}, {"remedy:", finding.Remedy}} {
			if note[1] != "" {
				fmt.Fprintf(&text, "%-10s %-8s %s\n", "", note[0], note[1])
			}
		}
	}
	_, err := io.WriteString(w, text.String())
	return err
}
