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

	"github.com/throttle-trace/throttle-trace/pkg/kube"
)

// Journal keeps entries across restarts. It is for one goroutine, and locks out other daemons.
type Journal struct {
	dir *os.File
	journalFile
}

// OpenJournal reads the journal in dir. With ErrDamagedJournal it has set that aside, and
// also returns an empty journal that is fit for use.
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

// load writes nothing unless it has to, so that a daemon starts on a full disk.
func (j *Journal) load(now time.Time) (err error) {
	if j.journalFile, err = readJournal(j.path()); errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if !errors.Is(err, ErrDamagedJournal) {
		return err
	}
	j.journalFile = journalFile{Lost: now}
	aside := fmt.Sprintf("%s.damaged-%d", j.path(), now.Unix())
	if err := os.Link(j.path(), aside); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return errors.Join(fmt.Errorf("%w; it is kept as %s, and every container waits out one long cooldown", ErrDamagedJournal, aside), j.save(nil))
}

// save replaces the file, all or nothing, and takes on the new entries only if that worked.
func (j *Journal) save(entries []Entry) error {
	contents := journalFile{journalVersion, entries, j.Lost}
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

// of returns a pod's entries.
func (j *Journal) of(podUID string) []Entry {
	return slices.DeleteFunc(slices.Clone(j.Entries), func(e Entry) bool { return e.PodUID != podUID })
}

// entryFor returns the entry of a target among a pod's, or a blank one.
func entryFor(pod *kube.Pod, target kube.Target, entries []Entry) Entry {
	if i := slices.IndexFunc(entries, func(e Entry) bool { return e.Target == target }); i >= 0 {
		return entries[i]
	}
	return Entry{PodUID: pod.UID, Namespace: pod.Namespace, Pod: pod.Name, Change: kube.Change{Target: target}}
}

// put writes an entry in place of its target's last.
func (j *Journal) put(entry Entry) error {
	others := slices.DeleteFunc(slices.Clone(j.Entries), func(e Entry) bool { return e.PodUID == entry.PodUID && e.Target == entry.Target })
	return j.save(append(others, entry))
}

// tidy marks the entries of pods that are not opted in, and drops those that forget selects.
func (j *Journal) tidy(optedIn map[string]bool, forget func(Entry) bool) error {
	entries := slices.DeleteFunc(slices.Clone(j.Entries), func(e Entry) bool { return !optedIn[e.PodUID] && forget(e) })
	changed := len(entries) < len(j.Entries)
	for i := range entries {
		if e := &entries[i]; !optedIn[e.PodUID] && !e.Released {
			e.Released, changed = true, true
		}
	}
	if !changed {
		return nil
	}
	return j.save(entries)
}

// raisesSince counts the patches on the whole node.
func (j *Journal) raisesSince(since time.Time) (count int) {
	for _, e := range j.Entries {
		for _, at := range e.Raises {
			if at.After(since) {
				count++
			}
		}
	}
	return count
}

// Close releases the lock.
func (j *Journal) Close() error { return j.dir.Close() }
