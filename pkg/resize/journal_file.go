package resize

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/throttle-trace/throttle-trace/pkg/kube"
	"github.com/throttle-trace/throttle-trace/pkg/restore"
)

const (
	journalName    = "resize-journal.json"
	journalVersion = 2
)

// ErrDamagedJournal says that the journal could not be read.
var ErrDamagedJournal = errors.New("the resize journal is damaged")

type journalFile struct {
	Version int     `json:"version"`
	Entries []Entry `json:"entries"`
	// Lost is when earlier entries were found damaged. Any container may have been raised until then.
	Lost time.Time `json:"lost,omitzero"`
}

func readJournal(path string) (journalFile, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return journalFile{}, err
	}
	contents, err := parseJournal(data)
	if contents.Version > journalVersion {
		err = fmt.Errorf("%s %w", path, err)
	}
	return contents, err
}

// parseJournal reads any released version.
func parseJournal(data []byte) (contents journalFile, err error) {
	err = json.Unmarshal(data, &contents)
	switch {
	case contents.Version > journalVersion:
		return contents, fmt.Errorf("has version %d, and this release reads up to %d: run a newer throttle-trace", contents.Version, journalVersion)
	case err != nil || contents.Version < 1:
		return contents, ErrDamagedJournal
	case contents.Version == 1:
		err = upgradeVersion1(data, contents.Entries)
	}
	for _, e := range contents.Entries {
		if e.State == "" || e.From.Limit <= 0 || e.To.Limit <= 0 || (e.Resource != kube.CPU && e.Resource != kube.Memory) {
			err = ErrDamagedJournal
		}
	}
	return contents, err
}

// upgradeVersion1 completes entries from the keys that have since changed.
func upgradeVersion1(data []byte, entries []Entry) error {
	var old struct {
		Entries []struct {
			Original int64 `json:"original_cpu_limit_millicores"`
			From     int64 `json:"from_cpu_limit_millicores"`
			To       int64 `json:"to_cpu_limit_millicores"`
			Accepted bool  `json:"accepted"`
		}
	}
	if json.Unmarshal(data, &old) != nil {
		return ErrDamagedJournal
	}
	for i, was := range old.Entries {
		e := &entries[i]
		e.Resource, e.Harmed, e.Raises, e.State = kube.CPU, e.Container, []time.Time{e.Time}, Unanswered
		if e.Original.Limit, e.From.Limit, e.To.Limit = was.Original, was.From, was.To; was.Accepted {
			e.State = Done
		}
	}
	return nil
}

// Originals returns what a pod had before it was raised. It needs no lock, and works while resizing is off.
func Originals(dir, podUID string) ([]restore.Original, error) {
	contents, err := readJournal(filepath.Join(dir, journalName))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var originals []restore.Original
	for _, e := range contents.Entries {
		if e.PodUID == podUID && e.Original.Limit != 0 {
			originals = append(originals, restore.Original{Target: e.Target, Amount: e.Original, Forgotten: e.Forgotten})
		}
	}
	return originals, err
}
