package promhistory

import (
	"fmt"
	"time"

	"github.com/prometheus/common/model"
	"github.com/spf13/pflag"

	"github.com/plimsoll-k8s/plimsoll/pkg/podseries"
)

// maxStepCount bounds the demand of one import to 3 MiB of memory.
const maxStepCount = 200_000

// Options are the settings of the import. Durations are in Prometheus syntax, which has days.
type Options struct {
	// Length is zero if the import is off.
	Length, Resolution model.Duration
	Series             podseries.Options
}

// DefaultOptions returns the options for the series that a kubelet exports at /metrics/cadvisor.
func DefaultOptions() Options {
	return Options{
		Length: model.Duration(8 * 24 * time.Hour), Resolution: model.Duration(time.Minute), Series: podseries.DefaultOptions(),
	}
}

// AddFlags binds the options to flags.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.Var(&o.Length, "history-length", "How much usage history a container without a checkpoint imports from --prometheus-url. 0 disables the import.")
	flags.Var(&o.Resolution, "history-resolution", "Approximate interval between the imported samples of one container.")
	o.Series.AddFlags(flags)
}

// IsEnabled reports whether history is imported when Prometheus is configured.
func (o *Options) IsEnabled() bool { return o.Length > 0 }

// Validate returns an error for each invalid option.
func (o *Options) Validate() []error {
	errs := o.Series.Validate()
	minResolution := model.Duration(max(time.Second, time.Duration(o.Length/maxStepCount).Truncate(time.Second)+time.Second))
	if o.IsEnabled() && (o.Resolution < minResolution || o.Resolution > o.Length) {
		errs = append(errs, fmt.Errorf("--history-resolution must be between %v and --history-length (%v), not %v", minResolution, o.Length, o.Resolution))
	}
	return errs
}

// computeStep returns Resolution plus one sixtieth, in whole seconds. With a step of exactly one minute, every sample
// would fall on the same phase of a load that repeats each minute, and could miss all of its bursts.
func (o *Options) computeStep() time.Duration {
	return time.Duration(o.Resolution + o.Resolution/60).Truncate(time.Second)
}
