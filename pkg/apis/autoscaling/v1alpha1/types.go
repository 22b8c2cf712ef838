package v1alpha1

import (
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// HorizontalAutoscaler scales a workload's replica count based on metrics. To convert a HorizontalPodAutoscaler,
// change its apiVersion and kind.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:shortName=ha,categories=all
// +kubebuilder:printcolumn:name=Reference,type=string,JSONPath=`.status.reference`
// +kubebuilder:printcolumn:name=Targets,type=string,JSONPath=`.status.targets`
// +kubebuilder:printcolumn:name=MinPods,type=integer,JSONPath=`.spec.minReplicas`
// +kubebuilder:printcolumn:name=MaxPods,type=integer,JSONPath=`.spec.maxReplicas`
// +kubebuilder:printcolumn:name=Replicas,type=integer,JSONPath=`.status.currentReplicas`
// +kubebuilder:printcolumn:name=State,type=string,JSONPath=`.status.state`
// +kubebuilder:printcolumn:name=Desired,type=integer,JSONPath=`.status.desiredReplicas`,priority=1
// +kubebuilder:printcolumn:name=Mode,type=string,JSONPath=`.spec.mode`,priority=1
// +kubebuilder:printcolumn:name=Rule,type=string,JSONPath=`.status.lastDecision.rule`,priority=1
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type HorizontalAutoscaler struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec defines the scale target, the metrics and the replica bounds.
	Spec HorizontalAutoscalerSpec `json:"spec"`
	// status reports the last decision and its reasons.
	// +optional
	Status HorizontalAutoscalerStatus `json:"status,omitzero"`
}

// HorizontalAutoscalerList is a list of HorizontalAutoscalers.
//
// +kubebuilder:object:root=true
type HorizontalAutoscalerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []HorizontalAutoscaler `json:"items"`
}

// Mode selects whether decisions are applied to the target.
//
// +kubebuilder:validation:Enum=Scale;Observe
type Mode string

// The modes.
const (
	ModeScale   Mode = "Scale"
	ModeObserve Mode = "Observe"
)

// HorizontalAutoscalerSpec extends the autoscaling/v2 spec.
type HorizontalAutoscalerSpec struct {
	autoscalingv2.HorizontalPodAutoscalerSpec `json:",inline"`

	// mode is Scale or Observe. Observe reports decisions in the status but never scales, so it can be used alongside
	// another autoscaler of the same target.
	// +kubebuilder:default=Scale
	// +optional
	Mode Mode `json:"mode,omitempty"`

	// burst adds more replicas than the HPA formula when pods are throttled at their CPU limit or CPU usage increases
	// steeply, and removes the extra replicas once the actual demand is measured. maxReplicas and behavior still
	// apply.
	// +optional
	Burst *Burst `json:"burst,omitempty"`

	// schedules raise minReplicas during recurring time windows. If windows overlap, the highest minReplicas applies.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=50
	// +optional
	Schedules []Schedule `json:"schedules,omitempty"`

	// forecast learns the recurring peaks of the first metric, and adds replicas ahead of them. It never lowers the count.
	// +optional
	Forecast *Forecast `json:"forecast,omitempty"`

	// preferredReplicas lets a VerticalPodAutoscaler of the same target size the resource of a utilization target. It
	// sizes the pods so that the usual daily peak needs about this many replicas. Without it, that request is not changed.
	// +kubebuilder:validation:Minimum=1
	// +optional
	PreferredReplicas *int32 `json:"preferredReplicas,omitempty"`

	// warmUpSeconds is the period after a container starts during which its CPU usage is treated as startup work and
	// does not cause a scale-up.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=3600
	// +optional
	WarmUpSeconds int32 `json:"warmUpSeconds,omitempty"`
}

// DefaultBurstFactor applies if spec.burst.factor is unset.
const DefaultBurstFactor = 4

// Burst configures scaling beyond the HPA formula's result.
type Burst struct {
	// factor is the maximum multiplier that one burst applies to the replica count required by the measured load.
	// +kubebuilder:default=4
	// +kubebuilder:validation:Minimum=2
	// +kubebuilder:validation:Maximum=20
	// +optional
	Factor int32 `json:"factor,omitempty"`
}

// Schedule is a recurring time window with its own minimum replica count.
type Schedule struct {
	// name identifies the schedule in conditions, events and decisions.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`

	// cron defines when the window opens: minute, hour, day of month, month and day of week, as in "30 8 * * mon-fri",
	// or a macro such as "@daily".
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	Cron string `json:"cron"`

	// timeZone is the IANA time zone in which cron is evaluated, such as "Europe/Paris". It defaults to that of a
	// CRON_TZ= prefix in cron, or else to UTC.
	// +kubebuilder:validation:MaxLength=64
	// +optional
	TimeZone string `json:"timeZone,omitempty"`

	// duration is how long the window stays open, in elapsed time, such as "90m", "2h30m" or "1d".
	// +kubebuilder:validation:MaxLength=32
	Duration string `json:"duration"`

	// minReplicas is the minimum replica count while the window is open. It is capped at spec.maxReplicas.
	// +kubebuilder:validation:Minimum=1
	MinReplicas int32 `json:"minReplicas"`
}

// SchedulesValid is a condition of autoscalers that have schedules. If it is False, its message names the invalid
// schedules; the valid ones still apply.
const SchedulesValid autoscalingv2.HorizontalPodAutoscalerConditionType = "SchedulesValid"

// HorizontalAutoscalerStatus extends the autoscaling/v2 status with the reasons for the last decision.
type HorizontalAutoscalerStatus struct {
	autoscalingv2.HorizontalPodAutoscalerStatus `json:",inline"`

	// reference is the target as kind/name, for kubectl get.
	// +optional
	Reference string `json:"reference,omitempty"`

	// targets lists each metric's current and target value, for kubectl get.
	// +optional
	Targets string `json:"targets,omitempty"`

	// state summarizes the conditions, for kubectl get: Active, Paused, Pinned, Observing, Conflict, InvalidSchedule,
	// InvalidPause, Failing or Disabled.
	// +optional
	State State `json:"state,omitempty"`

	// history lists the last 40 rescales, oldest first.
	// +listType=atomic
	// +optional
	History []Rescale `json:"history,omitempty"`

	// forecast is present with spec.forecast.
	// +optional
	Forecast *ForecastStatus `json:"forecast,omitempty"`

	// lastDecision explains desiredReplicas.
	// +optional
	LastDecision *Decision `json:"lastDecision,omitempty"`
}
