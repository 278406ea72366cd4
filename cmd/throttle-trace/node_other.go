//go:build !linux

package main

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/throttle-trace/throttle-trace/pkg/doctor"
	"github.com/throttle-trace/throttle-trace/pkg/stall"
)

// Here the program is always the plugin, which has no use for this machine's kernel.

func addNodeCommands(*cobra.Command, *nodeFlags) {}

func (*nodeFlags) traceHere(context.Context, stall.Filter, bool, func(io.Reader) error) error {
	return errors.ErrUnsupported
}

func (*nodeFlags) relativeCgroup(name string) string { return name }

func (*nodeFlags) examineHere(context.Context, string) []doctor.Finding { return nil }

func giveToCaller(*os.File) {}
