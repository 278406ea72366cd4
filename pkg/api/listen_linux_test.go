package api

import (
	"errors"
	"net"
	"os"
	"testing"
)

func TestSocketIsPrivateAndPassesFromDaemonToDaemon(t *testing.T) {
	socket := t.TempDir() + "/s"
	first, err := Listen(socket)
	if err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(socket); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("%v, %v", info, err)
	}
	if _, err := Listen(socket); !errors.Is(err, ErrInUse) {
		t.Errorf("beside a live daemon: %v", err)
	}

	first.(*net.UnixListener).SetUnlinkOnClose(false) // as after kill -9
	if err := first.Close(); err != nil {
		t.Fatal(err)
	}
	if _, err := Local(socket).Follow(t.Context(), Query{}); !errors.Is(err, ErrNoDaemon) {
		t.Errorf("following a dead daemon: %v", err)
	}
	if second, err := Listen(socket); err != nil || second.Close() != nil {
		t.Errorf("after a dead daemon: %v", err)
	}
}

func TestListenLeavesAFileAlone(t *testing.T) {
	file := t.TempDir() + "/notes"
	if err := os.WriteFile(file, []byte("kept"), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := Listen(file)
	if text, _ := os.ReadFile(file); err == nil || string(text) != "kept" {
		t.Errorf("%v, %q", err, text)
	}
}
