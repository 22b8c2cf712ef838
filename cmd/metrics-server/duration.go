package main

import (
	"github.com/spf13/pflag"

	"github.com/plimsoll-k8s/plimsoll/pkg/duration"
)

// extendDurationFlags makes every duration flag, including those of libraries, accept the syntax of duration.Parse.
func extendDurationFlags(flags *pflag.FlagSet) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Value.Type() == "duration" {
			flag.Value = extendedDurationValue{flag.Value}
		}
	})
}

// extendedDurationValue converts input that the wrapped flag value rejects to Go's duration syntax.
type extendedDurationValue struct{ pflag.Value }

func (v extendedDurationValue) Set(text string) error {
	// The wrapped value parses first, because the history flags use Prometheus's syntax, which differs from Go's.
	if v.Value.Set(text) == nil {
		return nil
	}
	parsed, err := duration.Parse(text)
	if err != nil {
		return err
	}
	return v.Value.Set(parsed.String())
}
