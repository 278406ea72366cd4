package api

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"syscall"
)

// ErrInUse says that another daemon listens on the socket.
var ErrInUse = errors.New("another daemon is serving history")

// Listen opens a socket that only root can reach, and replaces one that a dead daemon left.
func Listen(socket string) (net.Listener, error) {
	if err := os.MkdirAll(filepath.Dir(socket), 0o700); err != nil {
		return nil, err
	}
	if info, err := os.Lstat(socket); err == nil && info.Mode().Type() == fs.ModeSocket {
		if connection, err := net.Dial("unix", socket); err == nil {
			return nil, errors.Join(fmt.Errorf("%w at %s", ErrInUse, socket), connection.Close())
		}
		if err := os.Remove(socket); err != nil {
			return nil, err
		}
	}
	// Linux gives the file the mode of the unbound socket, so it is never open to others.
	config := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) (err error) {
		return errors.Join(raw.Control(func(fd uintptr) { err = syscall.Fchmod(int(fd), 0o600) }), err)
	}}
	return config.Listen(context.Background(), "unix", socket)
}

// ListenInPod opens a loopback port for port-forward. It refuses the node's own network, where
// any user or host-network pod could read the history.
func ListenInPod(address string) (net.Listener, error) {
	if at, err := netip.ParseAddrPort(address); err != nil || !at.Addr().IsLoopback() {
		return nil, fmt.Errorf("%q is not a loopback address with a port, such as 127.0.0.1:9754", address)
	}
	// Only the first network namespace has this setting.
	if _, err := os.Stat("/proc/sys/net/core/netdev_max_backlog"); err == nil {
		return nil, errors.New("this is the node's own network, where anyone could read the history: use it only in a pod without hostNetwork")
	}
	return net.Listen("tcp", address)
}
