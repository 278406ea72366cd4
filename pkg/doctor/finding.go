// Package doctor checks a node and its cluster, and says what each shortcoming costs and how to mend it.
package doctor

import "slices"

// Status is how a check came out.
type Status string

const (
	// OK means that nothing is lost.
	OK Status = "ok"
	// Limited means that tracing works, without something.
	Limited Status = "limited"
	// Failed means that nothing can be traced.
	Failed Status = "failed"
	// Unknown means that the check could not be made.
	Unknown Status = "unknown"
)

// Finding is the result of one check.
type Finding struct {
	Check  string `json:"check"`
	Status Status `json:"status"`
	Found  string `json:"found"`
	Lost   string `json:"lost,omitempty"`
	Remedy string `json:"remedy,omitempty"`
}

// AnyFailed says whether tracing is impossible.
func AnyFailed(findings []Finding) bool {
	return slices.ContainsFunc(findings, func(finding Finding) bool { return finding.Status == Failed })
}
