package policy

import (
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

// Defaults holds the server's settings for all VerticalPodAutoscalers. A spec overrides some of them.
type Defaults struct {
	// RecommenderName selects this server in spec.recommenders, as OwnRecommender always does.
	RecommenderName string
	Estimators      [resources.KindCount]Estimator
	// MarginFraction is added to each percentile.
	MarginFraction float64
	// GlobalMax applies to containers without maxAllowed.
	GlobalMax           resources.Amounts
	IsIntegerCPUEnabled bool

	OOMBumpUpRatio    float64
	OOMMinBumpUp      int64
	PeakInterval      time.Duration
	PeakIntervalCount int64

	UpdateLimits
}

// Estimator holds the parameters that turn the history of one resource into a recommendation.
type Estimator struct {
	LowerPercentile, TargetPercentile, UpperPercentile float64
	HalfLife                                           time.Duration
	// ConfidenceInterval is the history length at which the upper bound is twice its percentile.
	ConfidenceInterval time.Duration
	// PodMin is the minimum recommendation for a pod, divided equally among its containers.
	PodMin int64
	// RoundTo is the amount to a multiple of which recommendations are rounded up.
	RoundTo int64
}

// UpdateLimits holds the parameters that decide when a pod is updated.
type UpdateLimits struct {
	// MinReplicas is the number of live pods below which none is restarted.
	MinReplicas int
	// EvictAfterOOM is the maximum run duration of an OOM-killed container, and the maximum age of that OOM kill, for
	// which the pod is restarted immediately.
	EvictAfterOOM time.Duration
	// EvictionTolerance is the fraction of a controller's replicas that may be disrupted at one time.
	EvictionTolerance float64
	// A pod within the recommended bounds is updated if it differs from the target by UpdateThreshold, and is at least
	// MinAgeForDriftUpdate old.
	UpdateThreshold      float64
	MinAgeForDriftUpdate time.Duration
	// MaxCPUBoost caps a boosted request, in millicores. Zero is no cap.
	MaxCPUBoost int64
}

// NewDefaults returns the defaults of the upstream components.
func NewDefaults() Defaults {
	newEstimator := func(podMin int64) Estimator {
		return Estimator{
			LowerPercentile: 0.5, TargetPercentile: 0.9, UpperPercentile: 0.95,
			HalfLife: 24 * time.Hour, ConfidenceInterval: 24 * time.Hour, PodMin: podMin, RoundTo: 1,
		}
	}
	return Defaults{
		RecommenderName: DefaultRecommender,
		Estimators:      [...]Estimator{resources.CPU: newEstimator(25), resources.Memory: newEstimator(250 << 20)},
		MarginFraction:  0.15,
		OOMBumpUpRatio:  1.2, OOMMinBumpUp: 100 << 20, PeakInterval: 24 * time.Hour, PeakIntervalCount: 8,
		UpdateLimits: UpdateLimits{
			MinReplicas: 2, EvictAfterOOM: 10 * time.Minute, EvictionTolerance: 0.5, UpdateThreshold: 0.1, MinAgeForDriftUpdate: 12 * time.Hour,
		},
	}
}

// classifyRecommender returns the Policy.Recommender of a spec that selects the recommender called name.
func (d *Defaults) classifyRecommender(name string) string {
	switch {
	case name == DefaultRecommender && d.RecommenderName == DefaultRecommender:
		return DefaultRecommender
	case name == OwnRecommender || name == d.RecommenderName:
		return OwnRecommender
	default:
		return OtherRecommender
	}
}
