package main

import (
	"strconv"

	"github.com/spf13/pflag"

	"github.com/throttle-trace/throttle-trace/pkg/view"
)

// badValue is an error about a flag that already quotes the value and gives the remedy.
type badValue struct {
	flag string
	err  error
}

func (b *badValue) Error() string { return "--" + b.flag + ": " + b.err.Error() }

// quantityFlag is a flag written as in Kubernetes.
type quantityFlag struct {
	name   string
	value  *int64
	parse  func(string) (int64, error)
	suffix string
}

func (q quantityFlag) Type() string { return "quantity" }

func (q quantityFlag) String() string {
	if *q.value == 0 {
		return ""
	}
	return strconv.FormatInt(*q.value, 10) + q.suffix
}

func (q quantityFlag) Set(text string) (err error) {
	if *q.value, err = q.parse(text); err != nil {
		return &badValue{q.name, err}
	}
	return nil
}

func (q quantityFlag) addTo(flags *pflag.FlagSet, usage string) { flags.Var(q, q.name, usage) }

func addStreamFlags(flags *pflag.FlagSet, options *view.StreamOptions) {
	options.Format = view.Text
	flags.VarP(&options.Format, "output", "o", "output format")
	flags.BoolVar(&options.All, "all", false, "show periods with no stall too")
}
