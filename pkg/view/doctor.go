package view

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/throttle-trace/throttle-trace/pkg/doctor"
)

// NodeFinding is a check of one node among several. Node is "" for this machine.
type NodeFinding struct {
	Node string `json:"node,omitempty"`
	doctor.Finding
}

// WriteFindings shows checks, each node's under its name.
func WriteFindings(w io.Writer, format Format, findings []NodeFinding) error {
	if format == JSON {
		return json.NewEncoder(w).Encode(findings)
	}
	var text strings.Builder
	for i, finding := range findings {
		if finding.Node != "" && (i == 0 || findings[i-1].Node != finding.Node) {
			fmt.Fprintf(&text, "\nnode/%s\n", finding.Node)
		}
		fmt.Fprintf(&text, "%-8s %-20s %s\n", finding.Status, finding.Check, finding.Found)
		for _, note := range [][2]string{{"lost:", finding.Lost}, {"remedy:", finding.Remedy}} {
			if note[1] != "" {
				fmt.Fprintf(&text, "%-10s %-8s %s\n", "", note[0], note[1])
			}
		}
	}
	_, err := io.WriteString(w, strings.TrimPrefix(text.String(), "\n"))
	return err
}
