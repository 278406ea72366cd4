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

func addFormatFlag(flags *pflag.FlagSet, format *view.Format) {
	*format = view.Text
	flags.VarP(format, "output", "o", "output format")
}

func addStreamFlags(flags *pflag.FlagSet, options *view.StreamOptions) {
	addFormatFlag(flags, &options.Format)
	flags.BoolVar(&options.All, "all", false, "show every period and sample, stalled or not")
	flags.BoolVar(&options.Threads, "threads", false, "show which threads spent the quota of each stalled period")
}
