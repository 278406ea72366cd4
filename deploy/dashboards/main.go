// Command dashboards writes the Grafana dashboards into the chart.
package main

import (
	"encoding/json"
	"log"
	"os"
	"path/filepath"
)

//go:generate go run . ../chart/files/dashboards

func main() {
	for name, b := range map[string]*board{"cluster": cluster(), "workload": workload(), "node": node()} {
		if err := write(filepath.Join(os.Args[1], name+".json"), b); err != nil {
			log.Fatalf("%s: %v", name, err)
		}
	}
}

func write(path string, b *board) error {
	built, err := b.Build()
	if err != nil {
		return err
	}
	text, err := json.MarshalIndent(built, "", "  ")
	if err != nil {
		return err
	}
	return os.WriteFile(path, append(text, '\n'), 0o644)
}
