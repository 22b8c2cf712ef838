package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Forecast configures scaling ahead of recurring peaks of the first metric.
type Forecast struct {
	// mode is Scale or Observe. Observe records the demand and reports the forecast, but does not apply it.
	// +kubebuilder:default=Scale
	// +optional
	Mode Mode `json:"mode,omitempty"`

	// leadTime is how long before a predicted peak its replicas are requested, such as "10m". It defaults to the measured
	// time from a scale-out to ready pods. At most 6 hours apply.
	// +kubebuilder:validation:MaxLength=32
	// +optional
	LeadTime string `json:"leadTime,omitempty"`

	// timeZone is the IANA time zone whose clock the load follows. Without it, the days after a common daylight saving
	// transition are prepared for both times of day.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	TimeZone string `json:"timeZone,omitempty"`
}

// ForecastStatus reports the forecast, or why there is none.
type ForecastStatus struct {
	// active is true while the forecast may raise the replica count.
	IsActive bool `json:"active"`
	// reason is Forecasting, Observing, ShortHistory, NoShortfall or NotWorthCost.
	Reason ForecastReason `json:"reason"`
	// message is a human-readable explanation of reason.
	Message string `json:"message"`
	// pattern is the period that the replay favors: Hourly, Daily or Weekly.
	// +optional
	Pattern string `json:"pattern,omitempty"`
	// leadTimeSeconds is the lead time in use.
	LeadTimeSeconds int32 `json:"leadTimeSeconds"`
	// nextPeak is the next predicted peak.
	// +optional
	NextPeak *PredictedPeak `json:"nextPeak,omitempty"`
	// replay compares the recent history with and without the forecast.
	// +optional
	Replay *ForecastReplay `json:"replay,omitempty"`
}

// ForecastReason states whether a forecast applies, and why.
type ForecastReason string

// The values of ForecastReason.
const (
	ForecastActive       ForecastReason = "Forecasting"
	ForecastObserving    ForecastReason = "Observing"    // It would apply, but spec.forecast.mode is Observe.
	ForecastShortHistory ForecastReason = "ShortHistory" // No pattern can be replayed yet.
	ForecastNoShortfall  ForecastReason = "NoShortfall"  // Reacting is enough.
	ForecastNotWorthCost ForecastReason = "NotWorthCost" // The shortfall does not recur, or costs too much to prevent.
)

// PredictedPeak is a time of high demand.
type PredictedPeak struct {
	// time is when the demand is expected.
	Time metav1.Time `json:"time"`
	// replicas is the count that the forecast requests for it.
	Replicas int32 `json:"replicas"`
}

// ForecastReplay holds percentages, such as "6.9%".
type ForecastReplay struct {
	// unservedBefore is the demand that exceeded the ready pods' capacity without the forecast.
	UnservedBefore string `json:"unservedBefore"`
	// unservedAfter is the same with the forecast.
	UnservedAfter string `json:"unservedAfter"`
	// extraCost is the increase in replica-hours.
	ExtraCost string `json:"extraCost"`
}

// The names under which the API server serves HorizontalAutoscalerCheckpoint.
const (
	CheckpointKind     = "HorizontalAutoscalerCheckpoint"
	CheckpointResource = "horizontalautoscalercheckpoints"
)

// HorizontalAutoscalerCheckpoint stores the demand history of the HorizontalAutoscaler that has the same name.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=hacheckpoint
// +kubebuilder:printcolumn:name=Source,type=string,JSONPath=`.data.source`
// +kubebuilder:printcolumn:name=History,type=date,JSONPath=`.data.startTime`
// +kubebuilder:printcolumn:name=Saved,type=date,JSONPath=`.data.saveTime`
type HorizontalAutoscalerCheckpoint struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// data is written by the controller.
	Data CheckpointData `json:"data"`
}

// CheckpointData is a series of total demand.
type CheckpointData struct {
	// version identifies the format of demand. A server neither reads nor replaces a version that it does not know.
	Version int32 `json:"version"`
	// source names the target and the metric. The history is discarded when either changes.
	// +kubebuilder:validation:MaxLength=1024
	Source string `json:"source"`
	// saveTime is when the checkpoint was written.
	SaveTime metav1.Time `json:"saveTime"`
	// startTime is the start of the first step.
	StartTime metav1.Time `json:"startTime"`
	// demand has two bytes, most significant first, for each step of 5 minutes. 0 is a gap, 1 is no demand, and any other
	// value v is 2^(v/512 - 32) in the metric's base unit.
	// +kubebuilder:validation:MaxLength=21504
	// +optional
	Demand []byte `json:"demand,omitempty"`
	// leadTimeSeconds is the measured time from a scale-out to ready pods.
	// +optional
	LeadTimeSeconds int32 `json:"leadTimeSeconds,omitempty"`
	// podRequest is the request to which a utilization target is relative, in cores or bytes.
	// +optional
	PodRequest float64 `json:"podRequest,omitempty"`
	// worthCost is the result of the last replay. Less gain keeps a forecast on than switches it on.
	// +optional
	IsWorthCost bool `json:"worthCost,omitempty"`
}
