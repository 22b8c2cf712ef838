package custommetrics

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/pflag"
)

// Mode is the value of --custom-metrics.
type Mode string

// Values of Mode.
const (
	ModeOff Mode = "off"
	// ModeInternal collects metrics on the leader, for the bundled horizontal autoscaler.
	ModeInternal Mode = "internal"
	// ModeAPI collects metrics on every replica, and also serves custom.metrics.k8s.io.
	ModeAPI Mode = "api"
)

// Options are the settings of application metrics.
type Options struct {
	Mode              Mode
	ServesExternalAPI bool
}

// AddFlags binds the options to flags.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar((*string)(&o.Mode), "custom-metrics", string(ModeOff),
		"Source of autoscalers' Pods, Object and External metrics: off (another server), internal (collect them for --horizontal-autoscaling), or api (also serve custom.metrics.k8s.io).")
	flags.BoolVar(&o.ServesExternalAPI, "external-metrics-api", false, "With --custom-metrics=api, also serve external.metrics.k8s.io.")
}

// Validate returns an error for each invalid option.
func (o *Options) Validate() []error {
	var errs []error
	if !slices.Contains([]Mode{ModeOff, ModeInternal, ModeAPI}, o.Mode) {
		errs = append(errs, fmt.Errorf("--custom-metrics must be off, internal or api, not %q", o.Mode))
	}
	if o.ServesExternalAPI && o.Mode != ModeAPI {
		errs = append(errs, errors.New("--external-metrics-api requires --custom-metrics=api"))
	}
	return errs
}
