package resize

import (
	"os"
	"path/filepath"
	"testing"
)

func FuzzJournalIsSoundOrRefused(f *testing.F) {
	for _, version := range []string{"version1", "version2"} {
		released, err := os.ReadFile(filepath.Join("testdata", version, journalName))
		if f.Add(released); err != nil {
			f.Fatal(err)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		contents, err := parseJournal(data)
		for _, e := range contents.Entries {
			if err == nil && (e.From.Limit <= 0 || e.To.Limit <= 0 || e.State == "") {
				t.Errorf("%+v", e)
			}
		}
	})
}
