package hpa

import (
	"fmt"
	"math"
	"time"

	"github.com/spf13/pflag"

	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/decision"
)

// Mode selects the autoscaler kinds to reconcile.
type Mode string

// The values of --horizontal-autoscaling.
const (
	ModeOff Mode = "off"
	ModeOwn Mode = "own" // HorizontalAutoscalers.
	ModeAll Mode = "all" // HorizontalAutoscalers and HorizontalPodAutoscalers.
)

// Options configures the controller.
type Options struct {
	Mode Mode
	decision.Settings
}

// DefaultOptions returns ModeOff with the upstream controller's default settings.
func DefaultOptions() Options { return Options{Mode: ModeOff, Settings: decision.DefaultSettings()} }

// AddFlags binds the options to flags, with their current values as defaults.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	const prefix = "horizontal-pod-autoscaler-"
	flags.StringVar((*string)(&o.Mode), "horizontal-autoscaling", string(o.Mode),
		"Which autoscalers to run: off, own (HorizontalAutoscalers), or all (HorizontalPodAutoscalers too, for clusters where the HPA controller of kube-controller-manager is disabled).")
	flags.DurationVar(&o.SyncPeriod, prefix+"sync-period", o.SyncPeriod,
		"Maximum interval between two reconciles of an autoscaler, and the interval at which custom and external metrics are fetched.")
	flags.Float64Var(&o.Tolerance, prefix+"tolerance", o.Tolerance,
		"Maximum deviation from 1.0 of the ratio of a metric to its target that does not trigger scaling.")
	flags.DurationVar(&o.DownscaleStabilization, prefix+"downscale-stabilization", o.DownscaleStabilization,
		"Scale-down stabilization window: the replica count does not fall below the highest proposal within this period.")
	flags.DurationVar(&o.CPUInitializationPeriod, prefix+"cpu-initialization-period", o.CPUInitializationPeriod,
		"Period after a pod starts during which a CPU sample is used only if the pod was ready for the whole sample window.")
	flags.DurationVar(&o.InitialReadinessDelay, prefix+"initial-readiness-delay", o.InitialReadinessDelay,
		"A pod whose last transition to unready occurred within this period after its start is treated as never having been ready.")
}

// Validate returns one error per invalid option.
func (o *Options) Validate() []error {
	var errs []error
	if o.Mode != ModeOff && o.Mode != ModeOwn && o.Mode != ModeAll {
		errs = append(errs, fmt.Errorf("--horizontal-autoscaling must be off, own or all, not %q", o.Mode))
	}
	if o.SyncPeriod < time.Second {
		errs = append(errs, fmt.Errorf("--horizontal-pod-autoscaler-sync-period must be at least 1s, not %v", o.SyncPeriod))
	}
	if o.Tolerance < 0 || math.IsNaN(o.Tolerance) || math.IsInf(o.Tolerance, 0) {
		errs = append(errs, fmt.Errorf("--horizontal-pod-autoscaler-tolerance must be a finite, non-negative number, such as 0.1, not %v", o.Tolerance))
	}
	checkNonNegative := func(name string, value time.Duration) {
		if value < 0 {
			errs = append(errs, fmt.Errorf("--horizontal-pod-autoscaler-%s must not be negative, but is %v", name, value))
		}
	}
	checkNonNegative("downscale-stabilization", o.DownscaleStabilization)
	checkNonNegative("cpu-initialization-period", o.CPUInitializationPeriod)
	checkNonNegative("initial-readiness-delay", o.InitialReadinessDelay)
	return errs
}
