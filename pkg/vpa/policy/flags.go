package policy

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

const (
	// minPeriod is the shortest half-life, confidence interval and aggregation interval.
	minPeriod = time.Minute
	// maxFactor limits margins, ratios and thresholds. A higher value is a percentage that was meant as a fraction.
	maxFactor = 10
)

// AddFlags binds d to flags with the names of the upstream components.
func (d *Defaults) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&d.RecommenderName, "recommender-name", d.RecommenderName,
		`The name that selects this server in spec.recommenders, beside "plimsoll". With any name but "default", autoscalers that name no recommender get no recommendation.`)
	for k := range resources.KindCount {
		e, name := &d.Estimators[k], string(k.Name())
		flags.Float64Var(&e.TargetPercentile, "target-"+name+"-percentile", e.TargetPercentile, "The percentile of "+name+" usage on which the target is based, from 0 to 1.")
		flags.Float64Var(&e.LowerPercentile, "recommendation-lower-bound-"+name+"-percentile", e.LowerPercentile, "The percentile of "+name+" usage on which the lower bound is based.")
		flags.Float64Var(&e.UpperPercentile, "recommendation-upper-bound-"+name+"-percentile", e.UpperPercentile, "The percentile of "+name+" usage on which the upper bound is based.")
		flags.DurationVar(&e.HalfLife, name+"-histogram-decay-half-life", e.HalfLife, "The time in which a "+name+" sample loses half of its weight.")
		flags.DurationVar(&e.ConfidenceInterval, "confidence-interval-"+name, e.ConfidenceInterval, "The history length at which the upper bound of "+name+" is twice its percentile.")
		flags.Var(&quantityFlag{k, &d.GlobalMax[k]}, "container-recommendation-max-allowed-"+name, "The maximum "+name+" recommendation for containers without maxAllowed.")
	}
	cpu, memory := &d.Estimators[resources.CPU], &d.Estimators[resources.Memory]
	flags.Var(&amountFlag{1, &cpu.PodMin}, "pod-recommendation-min-cpu-millicores", "The minimum CPU recommendation for a pod, in millicores.")
	flags.Var(&amountFlag{1 << 20, &memory.PodMin}, "pod-recommendation-min-memory-mb", "The minimum memory recommendation for a pod, in MiB.")
	flags.Var(&amountFlag{1, &cpu.RoundTo}, "round-cpu-millicores", "CPU recommendations are rounded up to a multiple of this many millicores.")
	flags.Var(&amountFlag{1, &memory.RoundTo}, "round-memory-bytes", "Memory recommendations are rounded up to a multiple of this many bytes.")
	flags.Float64Var(&d.MarginFraction, "recommendation-margin-fraction", d.MarginFraction, "The fraction of usage that is added as a safety margin.")
	flags.BoolVar(&d.IsIntegerCPUEnabled, "cpu-integer-post-processor-enabled", d.IsIntegerCPUEnabled,
		"Recommend whole cores for the containers that an autoscaler names in annotations "+integerCPUPrefix+"CONTAINER"+integerCPUSuffix+"=true.")

	flags.Float64Var(&d.OOMBumpUpRatio, "oom-bump-up-ratio", d.OOMBumpUpRatio, "The factor by which an OOM kill raises memory.")
	flags.Var(&amountFlag{1, &d.OOMMinBumpUp}, "oom-min-bump-up-bytes", "The minimum number of bytes by which an OOM kill raises memory.")
	flags.DurationVar(&d.PeakInterval, "memory-aggregation-interval", d.PeakInterval, "Each pod contributes one memory peak in each interval of this length.")
	flags.Int64Var(&d.PeakIntervalCount, "memory-aggregation-interval-count", d.PeakIntervalCount, "The number of aggregation intervals for which the history of a removed container is kept.")

	flags.IntVar(&d.MinReplicas, "min-replicas", d.MinReplicas, "No pod is evicted or restarted in a workload with fewer live pods, unless updatePolicy.minReplicas is set.")
	flags.DurationVar(&d.EvictAfterOOM, "evict-after-oom-threshold", d.EvictAfterOOM, "A pod is updated at once if a container was OOM-killed within this time of its start.")
	flags.Float64Var(&d.EvictionTolerance, "eviction-tolerance", d.EvictionTolerance, "The fraction of a workload's replicas that may be disrupted at one time.")
	flags.Float64Var(&d.UpdateThreshold, "pod-update-threshold", d.UpdateThreshold, "The relative difference from the target at which a pod within the recommended bounds is updated.")
	flags.DurationVar(&d.MinAgeForDriftUpdate, "in-recommendation-bounds-eviction-lifetime-threshold", d.MinAgeForDriftUpdate,
		"The age from which a pod within the recommended bounds may be disrupted or shrunk.")
	flags.Var(&quantityFlag{resources.CPU, &d.MaxCPUBoost}, "max-allowed-cpu-boost", "The maximum CPU request during a startup boost.")
}

// Validate returns an error for each invalid setting.
func (d *Defaults) Validate() (errs []error) {
	checkRange := func(flag string, value, low, high float64) {
		if math.IsNaN(value) || value < low || value > high {
			errs = append(errs, fmt.Errorf("--%s must be from %g to %g, not %g", flag, low, high, value))
		}
	}
	checkDuration := func(flag string, value, low time.Duration) {
		if value < low || value > maxRetention {
			errs = append(errs, fmt.Errorf("--%s must be from %s to 100 years, not %s", flag, low, value))
		}
	}
	if d.RecommenderName == "" {
		errs = append(errs, errors.New("--recommender-name must not be empty"))
	}
	for k := range resources.KindCount {
		e, name := &d.Estimators[k], string(k.Name())
		checkRange("target-"+name+"-percentile", e.TargetPercentile, 0, 1)
		checkRange("recommendation-lower-bound-"+name+"-percentile", e.LowerPercentile, 0, 1)
		checkRange("recommendation-upper-bound-"+name+"-percentile", e.UpperPercentile, 0, 1)
		checkDuration(name+"-histogram-decay-half-life", e.HalfLife, minPeriod)
		checkDuration("confidence-interval-"+name, e.ConfidenceInterval, minPeriod)
	}
	if limit := d.GlobalMax[resources.Memory]; limit > 0 && limit < 1<<20 {
		errs = append(errs, fmt.Errorf("--container-recommendation-max-allowed-memory is %d bytes, but must be at least 1Mi; add a unit such as Mi or Gi", limit))
	}
	checkRange("recommendation-margin-fraction", d.MarginFraction, 0, maxFactor)
	checkRange("oom-bump-up-ratio", d.OOMBumpUpRatio, 1, maxFactor)
	checkDuration("memory-aggregation-interval", d.PeakInterval, minPeriod)
	checkRange("memory-aggregation-interval-count", float64(d.PeakIntervalCount), 1, math.MaxInt32)
	checkRange("min-replicas", float64(d.MinReplicas), 1, math.MaxInt32)
	checkDuration("evict-after-oom-threshold", d.EvictAfterOOM, 0)
	checkRange("eviction-tolerance", d.EvictionTolerance, 0, 1)
	checkRange("pod-update-threshold", d.UpdateThreshold, 0, maxFactor)
	checkDuration("in-recommendation-bounds-eviction-lifetime-threshold", d.MinAgeForDriftUpdate, 0)
	return errs
}

// amountFlag is a number of units. It accepts exponents, which Helm prints for large integers.
type amountFlag struct {
	unit   float64
	amount *int64
}

func (f *amountFlag) Set(text string) error {
	value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || math.IsNaN(value) || value < 0 || value*f.unit > float64(resources.Max) {
		return fmt.Errorf("the value must be a number without a unit, from 0 to %g", float64(resources.Max)/f.unit)
	}
	*f.amount = int64(value * f.unit)
	return nil
}

func (f *amountFlag) String() string {
	return strconv.FormatFloat(float64(*f.amount)/f.unit, 'f', -1, 64)
}

func (*amountFlag) Type() string { return "float" }

// quantityFlag is a Kubernetes quantity. An empty value is zero.
type quantityFlag struct {
	kind   resources.Kind
	amount *int64
}

func (f *quantityFlag) Set(text string) error {
	if text = strings.TrimSpace(text); text == "" {
		text = "0"
	}
	quantity, err := resource.ParseQuantity(text)
	if err != nil || quantity.Sign() < 0 {
		return errors.New("the value must be a quantity that is not negative, such as 500m, 2 or 4Gi")
	}
	*f.amount = f.kind.ToAmount(quantity)
	return nil
}

func (f *quantityFlag) String() string { return f.kind.ToQuantity(*f.amount).String() }

func (*quantityFlag) Type() string { return "quantity" }
