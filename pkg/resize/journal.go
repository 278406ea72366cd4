package resize

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const (
	journalName    = "resize-journal.json"
	journalVersion = 1
)

// ErrDamagedJournal says that the journal could not be read, and was set aside.
var ErrDamagedJournal = errors.New("the resize journal is damaged")

// Entry is the last raise of a container. It is written before the patch is sent.
type Entry struct {
	PodUID    string    `json:"pod_uid"`
	Namespace string    `json:"namespace"`
	Pod       string    `json:"pod"`
	Container string    `json:"container"`
	Time      time.Time `json:"time"`
	// OriginalMillicores is the limit before the first raise.
	OriginalMillicores int64 `json:"original_cpu_limit_millicores"`
	FromMillicores     int64 `json:"from_cpu_limit_millicores"`
	ToMillicores       int64 `json:"to_cpu_limit_millicores"`
	// Accepted says that the API server took the patch. Otherwise it may or may not have.
	Accepted bool `json:"accepted"`
	// Released says that the pod has since been opted out, which forgives a change by others.
	Released bool `json:"released,omitempty"`
}

// overriddenBy says whether a limit is one that the daemon cannot have left.
func (e Entry) overriddenBy(limit int64) bool {
	return e.ToMillicores != 0 && !e.Released && limit != e.ToMillicores && (e.Accepted || limit != e.FromMillicores)
}

type journalFile struct {
	Version int     `json:"version"`
	Entries []Entry `json:"entries"`
	// Lost is when earlier entries were found damaged. Any container may have been raised until then.
	Lost time.Time `json:"lost,omitzero"`
}

// Journal keeps entries across restarts. It is for one goroutine, and locks out other daemons.
type Journal struct {
	dir *os.File
	journalFile
}

// OpenJournal reads the journal in dir. With ErrDamagedJournal it also returns an empty
// journal that is fit for use.
func OpenJournal(dir string, now time.Time) (*Journal, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("make --state-dir: %w", err)
	}
	locked, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	j := &Journal{dir: locked}
	if unix.Flock(int(locked.Fd()), unix.LOCK_EX|unix.LOCK_NB) != nil {
		err = fmt.Errorf("another daemon is resizing with --state-dir %s: stop it first", dir)
	} else {
		err = j.load(now)
	}
	if err != nil && !errors.Is(err, ErrDamagedJournal) {
		return nil, errors.Join(err, j.Close())
	}
	return j, err
}

func (j *Journal) path() string { return filepath.Join(j.dir.Name(), journalName) }

func (j *Journal) load(now time.Time) error {
	data, err := os.ReadFile(j.path())
	if errors.Is(err, fs.ErrNotExist) {
		return j.save(journalFile{})
	} else if err != nil {
		return err
	}
	err = json.Unmarshal(data, &j.journalFile)
	if j.Version > journalVersion {
		return fmt.Errorf("%s has version %d, and this release reads up to %d: run a newer throttle-trace", j.path(), j.Version, journalVersion)
	}
	if err == nil && j.Version == journalVersion {
		return nil
	}
	aside := fmt.Sprintf("%s.damaged-%d", j.path(), now.Unix())
	if err := os.Link(j.path(), aside); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := j.save(journalFile{Lost: now}); err != nil {
		return err
	}
	return fmt.Errorf("%w; it is kept as %s, and every container waits out one cooldown", ErrDamagedJournal, aside)
}

// save replaces the file, all or nothing, and takes on the new contents only if that worked.
func (j *Journal) save(contents journalFile) error {
	contents.Version = journalVersion
	data, err := json.MarshalIndent(contents, "", "  ")
	if err != nil {
		return err
	}
	draft, err := os.OpenFile(j.path()+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC|os.O_SYNC, 0o600)
	if err == nil {
		_, err = draft.Write(append(data, '\n'))
		err = errors.Join(err, draft.Close())
	}
	if err == nil {
		err = errors.Join(os.Rename(draft.Name(), j.path()), j.dir.Sync())
	}
	if err != nil {
		return fmt.Errorf("write the resize journal: %w", err)
	}
	j.journalFile = contents
	return nil
}

func (j *Journal) index(podUID, container string) int {
	return slices.IndexFunc(j.Entries, func(e Entry) bool { return e.PodUID == podUID && e.Container == container })
}

// Last returns the last raise of a container. If there was none it has only a time, which
// is zero unless entries were lost.
func (j *Journal) Last(podUID, container string) Entry {
	if i := j.index(podUID, container); i >= 0 {
		return j.Entries[i]
	}
	return Entry{Time: j.Lost}
}

// Put writes an entry in place of the container's last.
func (j *Journal) Put(entry Entry) error {
	entries := slices.Clone(j.Entries)
	if i := j.index(entry.PodUID, entry.Container); i >= 0 {
		entries[i] = entry
	} else {
		entries = append(entries, entry)
	}
	return j.save(journalFile{Entries: entries, Lost: j.Lost})
}

// Revise lets keep change or drop each entry, and writes the result if it differs.
func (j *Journal) Revise(keep func(*Entry) bool) error {
	var entries []Entry
	for _, entry := range j.Entries {
		if keep(&entry) {
			entries = append(entries, entry)
		}
	}
	if slices.Equal(entries, j.Entries) {
		return nil
	}
	return j.save(journalFile{Entries: entries, Lost: j.Lost})
}

// Close releases the lock.
func (j *Journal) Close() error { return j.dir.Close() }
