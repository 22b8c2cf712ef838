package vpa

import (
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/policy"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpacache"
)

// Mode is the value of --vertical-autoscaling.
type Mode string

// Values of Mode.
const (
	// ModeOff disables vertical autoscaling.
	ModeOff Mode = "off"
	// ModeRecommend writes recommendations and checkpoints, and does not modify pods.
	ModeRecommend Mode = "recommend"
	// ModeApply also sizes new pods, and resizes or evicts running ones.
	ModeApply Mode = "apply"
)

// Options are the settings of vertical autoscaling.
type Options struct {
	Mode Mode
	// Interval is the period of each autoscaler's scheduled reconcile.
	Interval time.Duration
	// IncludesAllSidecars also autoscales the native sidecars that no container policy names.
	IncludesAllSidecars bool
	// EvictionRateLimit is in evictions per second, for the whole cluster. There is no limit unless it is positive.
	EvictionRateLimit float64
	EvictionRateBurst int
	Namespaces        vpacache.NamespaceFilter
	Defaults          policy.Defaults
}

// DefaultOptions returns the options with vertical autoscaling off.
func DefaultOptions() Options {
	return Options{Mode: ModeOff, Interval: 30 * time.Second, EvictionRateLimit: 1, EvictionRateBurst: 10, Defaults: policy.NewDefaults()}
}

// AddFlags binds the options to flags.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar((*string)(&o.Mode), "vertical-autoscaling", string(o.Mode),
		"Mode for VerticalPodAutoscalers: off, recommend (write recommendations only), or apply (also size new pods, and resize or evict running ones).")
	flags.DurationVar(&o.Interval, "vertical-autoscaling-interval", o.Interval,
		"How often each VerticalPodAutoscaler's recommendation is recomputed and its pods are checked. An OOM kill, a memory peak above the target or a changed spec triggers an immediate reconcile.")
	flags.BoolVar(&o.IncludesAllSidecars, "vertical-autoscaling-native-sidecars", o.IncludesAllSidecars,
		"Autoscale every native sidecar. By default, a native sidecar is autoscaled only if a container policy names it.")
	flags.Float64Var(&o.EvictionRateLimit, "eviction-rate-limit", o.EvictionRateLimit,
		"Maximum evictions per second by all VerticalPodAutoscalers, divided equally among the namespaces that have pods to evict. 0 or -1 disables the limit.")
	flags.IntVar(&o.EvictionRateBurst, "eviction-rate-burst", o.EvictionRateBurst, "Maximum burst of evictions above --eviction-rate-limit.")
	o.Namespaces.AddFlags(flags)
	o.Defaults.AddFlags(flags)
}

// Validate returns an error for each invalid option.
func (o *Options) Validate() []error {
	errs := append(o.Namespaces.Validate(), o.Defaults.Validate()...)
	if !slices.Contains([]Mode{ModeOff, ModeRecommend, ModeApply}, o.Mode) {
		errs = append(errs, fmt.Errorf("--vertical-autoscaling must be off, recommend or apply, not %q", o.Mode))
	}
	if o.Interval < time.Second {
		errs = append(errs, fmt.Errorf("--vertical-autoscaling-interval must be at least 1s, not %s", o.Interval))
	}
	if math.IsNaN(o.EvictionRateLimit) || math.IsInf(o.EvictionRateLimit, 0) {
		errs = append(errs, fmt.Errorf("--eviction-rate-limit must be a finite number, not %g", o.EvictionRateLimit))
	}
	if o.EvictionRateLimit > 0 && o.EvictionRateBurst < 1 {
		errs = append(errs, fmt.Errorf("--eviction-rate-burst must be at least 1, not %d", o.EvictionRateBurst))
	}
	return errs
}
