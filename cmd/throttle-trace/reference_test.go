//go:build linux

package main

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/throttle-trace/throttle-trace/pkg/metrics"
)

var update = flag.Bool("update", false, "write the reference pages")

const generated = "\n\n<!-- Generated from the code by `make generate`. -->\n"

func TestReferencePagesAreCurrent(t *testing.T) {
	for path, want := range map[string]string{
		"../../docs/flag-reference.md":   "# Flag reference" + generated + flagTables(newRootCommand(false)) + flagTables(newRootCommand(true)),
		"../../docs/metric-reference.md": "# Metric reference" + generated + "\n[Metrics](metrics.md) explains the labels, and how long series live.\n" + metrics.Reference(),
	} {
		if *update {
			if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if got, err := os.ReadFile(path); err != nil || string(got) != want {
			t.Errorf("%s is out of date: run `make generate` (%v)", path, err)
		}
	}
}

// flagTables gives each flag where it is defined: those of the root that its commands inherit are marked.
func flagTables(command *cobra.Command) string {
	if command.Hidden {
		return ""
	}
	var text strings.Builder
	fmt.Fprintf(&text, "\n## %s\n\n%s.\n\n| Flag | Default | Does |\n|---|---|---|\n", command.CommandPath(), command.Short)
	command.LocalFlags().VisitAll(func(f *pflag.Flag) {
		kind, usage := pflag.UnquoteUsage(f)
		name, fallback := strings.TrimSpace("--"+f.Name+" "+kind), ""
		if f.Shorthand != "" {
			name = "-" + f.Shorthand + ", " + name
		}
		if value := strings.Trim(f.DefValue, "[]"); value != "" && value != "false" && value != "0s" {
			fallback = "`" + value + "`"
		}
		if command.PersistentFlags().Lookup(f.Name) != nil {
			usage += "; for every command"
		}
		fmt.Fprintf(&text, "| `%s` | %s | %s |\n", strings.ReplaceAll(name, "|", `\|`), fallback, usage)
	})
	for _, below := range command.Commands() {
		text.WriteString(flagTables(below))
	}
	return text.String()
}
