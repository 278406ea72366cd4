package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/throttle-trace/throttle-trace/pkg/history"
	"github.com/throttle-trace/throttle-trace/pkg/sandbox"
)

func newRecordCommand(node *nodeFlags) *cobra.Command {
	var (
		s       = &source{node: node}
		path    string
		threads bool
	)
	command := &cobra.Command{
		Use:     "record [POD] -w FILE",
		Short:   "Save events from now on, to explain or replay elsewhere",
		Example: "  sudo throttle-trace record -n shop api-6d5f --duration 5m -w api.trace\n  throttle-trace explain --from api.trace",
		Args:    s.takeArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if path == "" {
				return errors.New("no file to write: name one with -w")
			}
			announce := func(how string) { fmt.Fprintf(os.Stderr, "Recording %s %s; Ctrl-C ends.\n", s.describe(), how) }
			var saveErr error
			err := s.watch(command.Context(), s.filter, threads, announce, func(events io.Reader) error {
				saved, err := createRecording(path)
				if err != nil {
					return err
				}
				err = history.Read(events, saved, saved.Flush)
				saveErr = saved.Close()
				return err
			})
			if saveErr != nil {
				return saveErr
			}
			return err
		},
	}
	s.addTo(command.Flags(), 0, "stop after this long (default: at Ctrl-C)")
	command.Flags().StringVarP(&path, "write", "w", "", "the file to make")
	command.Flags().BoolVar(&threads, "threads", false, "also record which threads spent the quota")
	return command
}

// recording is a file of events.
type recording struct {
	*history.Writer
	file *os.File
}

// createRecording never writes over anything. The file is the caller's of sudo, and private:
// it names every pod that it holds.
func createRecording(path string) (*recording, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		if caller, _ := sandbox.Caller(); caller != nil {
			_ = file.Chown(int(caller.Uid), int(caller.Gid)) // some file systems have no owners
		}
	} else if info, statErr := os.Stat(path); statErr == nil && info.Size() == 0 {
		file, err = os.OpenFile(path, os.O_WRONLY, 0)
	} else if statErr == nil {
		err = fmt.Errorf("%s exists: remove it, or choose another name", path)
	}
	if err != nil {
		return nil, err
	}
	return &recording{history.NewWriter(file), file}, nil
}

func (r *recording) Close() error { return errors.Join(r.Flush(), r.file.Close()) }
