package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/throttle-trace/throttle-trace/pkg/history"
)

var errNoFile = errors.New("no file to write: name one with -w")

func addWriteFlag(command *cobra.Command, path *string) {
	command.Flags().StringVarP(path, "write", "w", "", "the file to make")
}

// recording is a file of events.
type recording struct {
	*history.Writer
	file *os.File
}

func (r *recording) Close() error { return cmp.Or(r.Flush(), r.file.Close()) }

// createFile never writes over anything. The file is the caller's of sudo, and private: it
// names every pod that it holds.
func createFile(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		giveToCaller(file)
	} else if info, statErr := os.Stat(path); statErr == nil && info.Size() == 0 {
		file, err = os.OpenFile(path, os.O_WRONLY, 0)
	} else if statErr == nil {
		err = fmt.Errorf("%s exists: remove it, or choose another name", path)
	}
	return file, err
}
