// Package incident keeps the events around each harmful episode, OOM kill and resize on disk,
// as ordinary recordings, and reads them back together with the history in memory.
package incident

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

const (
	folderName = "incidents"
	// A file is named for when it was begun, so that names sort by age.
	fileName = "20060102T150405.000Z.trace"
)

type file struct {
	path            string
	size            int64
	begun, modified time.Time
}

// list returns our files in a state folder, oldest first.
func list(stateDir string) ([]file, error) {
	dir := filepath.Join(stateDir, folderName)
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	var files []file
	for _, entry := range entries {
		begun, nameErr := time.Parse(fileName, entry.Name())
		if info, err := entry.Info(); err == nil && nameErr == nil {
			files = append(files, file{filepath.Join(dir, entry.Name()), info.Size(), begun, info.ModTime()})
		}
	}
	return files, err
}
