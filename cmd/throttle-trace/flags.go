package main

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/throttle-trace/throttle-trace/pkg/kube"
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
	name     string
	value    *int64
	parse    func(string) (int64, error)
	resource kube.Resource
}

func (q quantityFlag) Type() string { return "quantity" }

func (q quantityFlag) String() string {
	if *q.value == 0 {
		return ""
	}
	return q.resource.Format(*q.value)
}

func (q quantityFlag) Set(text string) (err error) {
	if *q.value, err = q.parse(text); err != nil {
		return &badValue{q.name, err}
	}
	return nil
}

func (q quantityFlag) addTo(flags *pflag.FlagSet, usage string) { flags.Var(q, q.name, usage) }

func addFormatFlag(command *cobra.Command, format *view.Format) {
	*format = view.Text
	command.Flags().VarP(format, "output", "o", "output format")
	offer(command, "output", string(view.Text), string(view.JSON))
}

// offer gives the shell the values of a flag.
func offer(command *cobra.Command, flag string, values ...string) {
	_ = command.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
}

func addStreamFlags(command *cobra.Command, options *view.StreamOptions) {
	flags := command.Flags()
	addFormatFlag(command, &options.Format)
	flags.BoolVar(&options.All, "all", false, "show every period and sample, stalled or not")
	flags.BoolVar(&options.Threads, "threads", false, "show which threads spent the quota of each stalled period")
}
