// Command dashboards writes the Grafana dashboards into the chart.
package main

import (
	"encoding/json"
	"log"
	"os"
	"path/filepath"

	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
)

//go:generate go run . ../chart/files/dashboards

func main() {
	for name, board := range map[string]*dashboard.DashboardBuilder{"cluster": cluster(), "workload": workload(), "node": node()} {
		if err := write(filepath.Join(os.Args[1], name+".json"), board); err != nil {
			log.Fatalf("%s: %v", name, err)
		}
	}
}

func write(path string, board *dashboard.DashboardBuilder) error {
	built, err := board.Build()
	if err != nil {
		return err
	}
	text, err := json.MarshalIndent(built, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(text, '\n'), 0o644)
}
