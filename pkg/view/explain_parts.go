package view

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/throttle-trace/throttle-trace/pkg/advice"
	"github.com/throttle-trace/throttle-trace/pkg/kube"
)

// Story is an explanation in parts, for those who lay it out themselves.
type Story struct {
	Verdict  string      `json:"sentence"`
	Evidence [][2]string `json:"evidence"`
	Remedy   string      `json:"remedy"`
	// Change says how to make the remedy last, and Command is what to type. Both may be "".
	Change  string `json:"change,omitempty"`
	Command string `json:"command,omitempty"`
}

// StoryOf calls the container subject.
func StoryOf(e *advice.Explanation, subject string) Story {
	p := &page{Explanation: e, subject: subject}
	p.evidence()
	story := Story{Verdict: p.verdict(), Evidence: p.rows, Remedy: remedyText(e)}
	story.Change, story.Command = howToPatch(e.Remedy.Patch)
	return story
}

// Details returns the verdict and, apart from it, the remedy and the evidence, wrapped to a width.
func Details(e *advice.Explanation, width int) (verdict, rest string) {
	p := &page{Explanation: e, subject: "It", width: width}
	p.paragraph("", p.verdict())
	verdict = p.String()
	p.Reset()
	p.paragraph("Remedy: ", remedyText(e))
	p.WriteString("\n")
	p.evidence()
	p.whatIf()
	return verdict, p.String()
}

// Overview returns a table with a line for each explanation.
func Overview(all []*advice.Explanation) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "VERDICT\tCPU STALL\tLIMIT\tSUGGESTED\tFROM\tCONTAINER")
	for _, e := range all {
		suggested := "-"
		if e.Suggested() > 0 {
			suggested = kube.CPU.Format(e.Suggested())
		}
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", e.Verdict, Percent(e.OfWall(e.CPUStall())), CPULimit(e.Limits.Binding().CPU), suggested, clock(e, e.Range.Start), e.String())
	}
	_ = table.Flush() // into memory
	return text.String()
}
