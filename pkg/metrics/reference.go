package metrics

import (
	"fmt"
	"strings"
)

// Reference returns a table in Markdown for each kind of subject.
func Reference() string {
	return table("Containers", containerMetrics()) + table("Containers that may be resized", resizeMetrics()) +
		table("Pods", podMetrics()) + table("The node", nodeMetrics()) + table("The daemon", daemonMetrics())
}

func table[Subject subject](title string, metrics []metric[Subject]) string {
	var text strings.Builder
	fmt.Fprintf(&text, "\n## %s\n\n| Metric | Type | More labels | Is |\n|---|---|---|---|\n", title)
	for _, m := range metrics {
		fmt.Fprintf(&text, "| `%s` | %s | %s | %s |\n", prefix+m.name, strings.ToLower(m.kind.String()), strings.Join(m.labels, ", "), m.help)
	}
	return text.String()
}
