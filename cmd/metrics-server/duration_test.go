package main

import (
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/plimsoll-k8s/plimsoll/pkg/duration"
)

func TestEveryDurationFlagAcceptsExtendedAndGoSyntax(t *testing.T) {
	flags := newCommand().Flags()
	names := []string{"serving-certificate-lifetime"}
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Value.Type() == "duration" {
			names = append(names, flag.Name)
		}
	})
	for _, name := range names {
		for text, expected := range map[string]time.Duration{
			"1d": 24 * time.Hour, "9H": 9 * time.Hour, "1.5d": 36 * time.Hour, "0": 0, "1500ms": 1500 * time.Millisecond,
		} {
			if err := flags.Set(name, text); err != nil {
				t.Errorf("--%s=%s: %v", name, text, err)
			} else if actual, err := duration.Parse(flags.Lookup(name).Value.String()); err != nil || actual != expected {
				t.Errorf("--%s=%s: actual %s (error %v), expected %s", name, text, actual, err, expected)
			}
		}
		if flags.Set(name, "soon") == nil {
			t.Errorf("--%s=soon: expected an error", name)
		}
	}
}
