package decision

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/utils/ptr"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/schedule"
)

// Settings are the upstream controller's flags, which apply to every autoscaler.
type Settings struct {
	SyncPeriod              time.Duration
	Tolerance               float64
	DownscaleStabilization  time.Duration
	CPUInitializationPeriod time.Duration
	InitialReadinessDelay   time.Duration
}

// DefaultSettings returns the upstream controller's defaults.
func DefaultSettings() Settings {
	return Settings{
		SyncPeriod:              15 * time.Second,
		Tolerance:               0.1,
		DownscaleStabilization:  5 * time.Minute,
		CPUInitializationPeriod: 5 * time.Minute,
		InitialReadinessDelay:   30 * time.Second,
	}
}

// Rules is the parsed, immutable form of one autoscaler's spec.
type Rules struct {
	settings Settings
	// isHPA selects the upstream handling of other owners' pods, surge pods and containers without a request.
	isHPA                    bool
	minReplicas, maxReplicas int32
	metrics                  []metric
	hasBehavior              bool
	scaleUp, scaleDown       scalingRules
	// isScaleDownLimitDisabled is set only by NewBaselineRules.
	isScaleDownLimitDisabled bool

	burstFactor    int32 // Zero without spec.burst.
	hasForecast    bool
	warmUpPeriod   time.Duration
	schedules      []scheduleRule
	scheduleErrors []string
}

// scalingRules is spec.behavior.scaleUp or spec.behavior.scaleDown.
type scalingRules struct {
	tolerance    float64
	window       time.Duration
	selectPolicy autoscalingv2.ScalingPolicySelect
	policies     []autoscalingv2.HPAScalingPolicy
}

type scheduleRule struct {
	name        string
	window      *schedule.Window
	minReplicas int32
}

// NewHPARules returns the rules of a HorizontalPodAutoscaler that the API server has defaulted.
func NewHPARules(spec *autoscalingv2.HorizontalPodAutoscalerSpec, settings Settings) *Rules {
	r := &Rules{
		settings:    settings,
		isHPA:       true,
		minReplicas: ptr.Deref(spec.MinReplicas, 1),
		maxReplicas: spec.MaxReplicas,
		scaleUp:     scalingRules{tolerance: settings.Tolerance},
		scaleDown:   scalingRules{tolerance: settings.Tolerance, window: settings.DownscaleStabilization},
	}
	for _, m := range v1alpha1.GetMetricsOrDefault(spec) {
		r.metrics = append(r.metrics, newMetric(m))
	}
	if spec.Behavior != nil {
		r.hasBehavior = true
		r.scaleUp.applyOverrides(spec.Behavior.ScaleUp)
		r.scaleDown.applyOverrides(spec.Behavior.ScaleDown)
	}
	return r
}

// NewBaselineRules returns NewHPARules without limitScaleDown, for simulations of the upstream controller.
func NewBaselineRules(spec *autoscalingv2.HorizontalPodAutoscalerSpec, settings Settings) *Rules {
	r := NewHPARules(spec, settings)
	r.isScaleDownLimitDisabled = true
	return r
}

// NewHorizontalAutoscalerRules returns the rules of a HorizontalAutoscaler that the API server has defaulted.
// Invalid schedules are skipped, and every decision reports them in the SchedulesValid condition.
func NewHorizontalAutoscalerRules(spec *v1alpha1.HorizontalAutoscalerSpec, settings Settings) *Rules {
	r := NewHPARules(&spec.HorizontalPodAutoscalerSpec, settings)
	r.isHPA, r.hasForecast = false, spec.Forecast != nil
	r.warmUpPeriod = secondsToDuration(spec.WarmUpSeconds)
	if spec.Burst != nil {
		r.burstFactor = cmp.Or(spec.Burst.Factor, v1alpha1.DefaultBurstFactor)
	}
	for _, s := range spec.Schedules {
		window, err := schedule.Parse(s.Cron, s.TimeZone, s.Duration)
		if err != nil {
			r.scheduleErrors = append(r.scheduleErrors, fmt.Sprintf("schedule %q: %v", s.Name, err))
			continue
		}
		r.schedules = append(r.schedules, scheduleRule{name: s.Name, window: window, minReplicas: s.MinReplicas})
	}
	return r
}

func (r *scalingRules) applyOverrides(rules *autoscalingv2.HPAScalingRules) {
	if rules == nil {
		return
	}
	r.policies = rules.Policies
	r.selectPolicy = ptr.Deref(rules.SelectPolicy, autoscalingv2.MaxChangePolicySelect)
	if rules.StabilizationWindowSeconds != nil {
		r.window = secondsToDuration(*rules.StabilizationWindowSeconds)
	}
	if rules.Tolerance != nil {
		r.tolerance = rules.Tolerance.AsApproximateFloat64()
	}
}

// HasResourceMetric reports whether any metric is a Resource or ContainerResource metric.
func (r *Rules) HasResourceMetric() bool {
	return slices.ContainsFunc(r.metrics, func(m metric) bool { return m.resource != "" })
}

func (r *Rules) isWithinTolerance(ratio float64) bool {
	return 1-r.scaleDown.tolerance <= ratio && ratio <= 1+r.scaleUp.tolerance
}

// lowerBound is the minimum replica count in effect at a given time.
type lowerBound struct {
	replicas int32
	schedule string // Empty if the bound is spec.minReplicas.
}

func (r *Rules) computeLowerBound(now time.Time) lowerBound {
	bound := lowerBound{replicas: r.minReplicas}
	for _, s := range r.schedules {
		if minReplicas := min(s.minReplicas, r.maxReplicas); minReplicas > bound.replicas && s.window.IsOpen(now) {
			bound = lowerBound{replicas: minReplicas, schedule: s.name}
		}
	}
	return bound
}

func secondsToDuration(n int32) time.Duration { return time.Duration(n) * time.Second }
