package simulator

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/decision"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/forecast"
)

const (
	// ReplayStep is the step of Replay, and the default sync period.
	ReplayStep = syncSeconds * time.Second
	// maxTraceLength and maxReplicaDays bound the memory and the time of a replay, to about 150 MiB and five minutes.
	maxTraceLength = 400 * 24 * time.Hour
	maxReplicaDays = 200_000
	maxReplicas    = 20_000
)

// Score summarizes a timeline. Lower is better.
type Score struct {
	// Unserved is the demand in excess of capacity, times seconds. UnservedFraction is its share of all demand.
	Unserved, UnservedFraction float64
	// ReplicaHours includes pods that are starting.
	ReplicaHours float64
	// Reversals counts changes of scaling direction.
	Reversals int
}

// ComputeScore summarizes a timeline with the given step.
func ComputeScore(timeline []Snapshot, step time.Duration) (s Score) {
	var demand float64
	var direction, podSteps int64
	for i, snapshot := range timeline {
		demand, podSteps = demand+snapshot.Demand*step.Seconds(), podSteps+int64(snapshot.Pods)
		s.Unserved += max(0, snapshot.Demand-snapshot.Capacity) * step.Seconds()
		if change := int64(snapshot.Replicas - timeline[max(i-1, 0)].Replicas); change != 0 {
			if change*direction < 0 {
				s.Reversals++
			}
			direction = change
		}
	}
	if s.ReplicaHours = float64(podSteps) * step.Seconds() / 3600; demand > 0 {
		s.UnservedFraction = s.Unserved / demand
	}
	return s
}

// Result is the outcome of Replay. Score omits Options.Excluded, and Timeline does not.
type Result struct {
	Score
	Timeline []Snapshot
	// Forecast is the final status, or nil without spec.forecast.
	Forecast *v1alpha1.ForecastStatus
}

// Replay simulates trace, which must ascend in time. Demand is interpolated linearly between its points. The workload
// starts with the replicas that the first point requires.
func Replay(ctx context.Context, trace []forecast.Point, options Options) (*Result, error) {
	podTarget, err := validateOptions(trace, &options)
	if err != nil {
		return nil, err
	}
	countReplicas := func(demand float64) float64 {
		return min(max(math.Ceil(demand/podTarget), float64(ptr.Deref(options.Spec.MinReplicas, 1))), float64(options.Spec.MaxReplicas))
	}
	if err := checkSize(trace, countReplicas); err != nil {
		return nil, err
	}
	start, end := trace[0].Time, trace[len(trace)-1].Time
	loop := NewLoop(Config{Options: options, Replicas: int32(countReplicas(trace[0].Demand))}, start)
	result := &Result{Timeline: make([]Snapshot, 0, end.Sub(start)/ReplayStep)}
	for now := start.Add(ReplayStep); !now.After(end); now = now.Add(ReplayStep) {
		for trace[1].Time.Before(now) {
			trace = trace[1:]
		}
		fraction := float64(now.Sub(trace[0].Time)) / float64(trace[1].Time.Sub(trace[0].Time))
		snapshot := loop.Advance(now, trace[0].Demand+fraction*(trace[1].Demand-trace[0].Demand))
		result.Timeline = append(result.Timeline, snapshot)
		if snapshot.Replicas > maxReplicas {
			return nil, fmt.Errorf("the autoscaler requests %d replicas at %s, and the limit is %d", snapshot.Replicas, now.Format(time.RFC3339), maxReplicas)
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
	}
	result.Score = ComputeScore(result.Timeline[options.Excluded/ReplayStep:], ReplayStep)
	if loop.forecaster != nil {
		result.Forecast = loop.forecaster.Status()
	}
	return result, nil
}

// validateOptions returns one pod's demand at the metric's target.
func validateOptions(trace []forecast.Point, options *Options) (podTarget float64, err error) {
	metric := decision.NewHPARules(&options.Spec.HorizontalPodAutoscalerSpec, decision.DefaultSettings()).ListMeasurements(nil)[0]
	resourceName, _ := getResource(&v1alpha1.GetMetricsOrDefault(&options.Spec.HorizontalPodAutoscalerSpec)[0])
	if podTarget = metric.Target; metric.TargetType == autoscalingv2.UtilizationMetricType {
		podTarget *= options.PodRequest / 100
	}
	isPositive := func(value float64) bool { return value > 0 && !math.IsInf(value, 0) }
	switch {
	case len(trace) < 2 || trace[len(trace)-1].Time.Sub(trace[0].Time) < ReplayStep:
		return 0, fmt.Errorf("the trace must have at least two points and span %s", ReplayStep)
	case !slices.IsSortedFunc(trace, func(a, b forecast.Point) int { return a.Time.Compare(b.Time) }):
		return 0, errors.New("the trace does not ascend in time")
	case options.Excluded < 0 || options.Excluded > trace[len(trace)-1].Time.Sub(trace[0].Time)-ReplayStep:
		return 0, fmt.Errorf("the excluded period of %s must be shorter than the trace", options.Excluded)
	case options.StartupTime < 0 || options.StartupTime > 24*time.Hour:
		return 0, fmt.Errorf("the start-up time must be from 0 to 24h, not %s", options.StartupTime)
	case !isPositive(options.PodCapacity):
		return 0, fmt.Errorf("the pod capacity must be positive, not %g", options.PodCapacity)
	case !slices.Contains([]corev1.ResourceName{"", corev1.ResourceCPU, corev1.ResourceMemory}, resourceName):
		return 0, fmt.Errorf("the resource of the first metric must be cpu or memory, not %q", resourceName)
	case !isPositive(metric.Target):
		return 0, fmt.Errorf("the metric %s needs a positive target", metric.Name)
	case !isPositive(podTarget):
		return 0, fmt.Errorf("the utilization target of %s needs a positive pod request", metric.Name)
	}
	return podTarget, nil
}

func checkSize(trace []forecast.Point, countReplicas func(demand float64) float64) error {
	if length := trace[len(trace)-1].Time.Sub(trace[0].Time); length > maxTraceLength {
		return fmt.Errorf("the trace spans %.0f days, and the limit is %.0f", length.Hours()/24, maxTraceLength.Hours()/24)
	}
	var replicaDays float64
	for i, p := range trace {
		if math.IsNaN(p.Demand) || math.IsInf(p.Demand, 0) || p.Demand < 0 {
			return fmt.Errorf("the demand at %s is %g, but must be finite and not negative", p.Time.Format(time.RFC3339), p.Demand)
		}
		replicas := countReplicas(p.Demand)
		replicaDays += replicas * p.Time.Sub(trace[max(i-1, 0)].Time).Hours() / 24
		if replicas > maxReplicas || replicaDays > maxReplicaDays {
			return fmt.Errorf("the demand needs over %d replicas or %d replica-days; check that it has the unit of the metric's target", maxReplicas, maxReplicaDays)
		}
	}
	return nil
}
