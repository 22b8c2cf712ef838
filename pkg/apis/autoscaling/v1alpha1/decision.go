package v1alpha1

import (
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The lastTransitionTime of these conditions is the time of the last rescale in their direction. A new leader reads
// them to enforce each direction's scaling policies. They are conditions because an HPA's status has no other
// extensible field.
const (
	ScaledUp   autoscalingv2.HorizontalPodAutoscalerConditionType = "ScaledUp"
	ScaledDown autoscalingv2.HorizontalPodAutoscalerConditionType = "ScaledDown"
)

// Decision is one scaling decision and its reasons.
type Decision struct {
	// time is when the decision was made. It is not updated by later identical decisions.
	Time metav1.Time `json:"time"`
	// currentReplicas is the target's replica count before the decision.
	CurrentReplicas int32 `json:"currentReplicas"`
	// proposedReplicas is the highest proposal of all metrics, before stabilization windows, scaling policies and
	// replica bounds. It is absent if the decision was not based on metrics.
	// +optional
	ProposedReplicas *int32 `json:"proposedReplicas,omitempty"`
	// desiredReplicas is the resulting replica count.
	DesiredReplicas int32 `json:"desiredReplicas"`
	// rule is the rule that determined desiredReplicas: Metric, Tolerance, UncertainPods, StaleReadings, Surge,
	// SlightRise, Burst, Resize, Forecast, Window, Policy, Bound, Schedule, Held, Pinned, Paused or NoMetrics.
	Rule Rule `json:"rule"`
	// message is a human-readable explanation of the decision.
	Message string `json:"message"`
	// metrics has one entry per entry of spec.metrics, in the same order.
	// +listType=atomic
	// +optional
	Metrics []MetricDecision `json:"metrics,omitempty"`
}

// Rule identifies what determined the desired replica count.
type Rule string

// The rules, in evaluation order.
const (
	RulePaused        Rule = "Paused"        // The target was manually scaled to zero.
	RuleNoMetrics     Rule = "NoMetrics"     // A required metric is unavailable.
	RuleMetric        Rule = "Metric"        // The HPA formula's result applies unchanged.
	RuleTolerance     Rule = "Tolerance"     // The value is within the tolerance of its target.
	RuleUncertainPods Rule = "UncertainPods" // Unready, missing or recently removed pods could offset the difference.
	RuleStaleReadings Rule = "StaleReadings" // The samples predate the last rescale.
	RuleSurge         Rule = "Surge"         // Pods in excess of spec.replicas do not cause a scale-up.
	RuleSlightRise    Rule = "SlightRise"    // A small increase may be noise and has not persisted yet.
	RuleBurst         Rule = "Burst"         // CPU saturation or a steep increase overrides the formula.
	RuleResize        Rule = "Resize"        // Replicas compensate for a vertical autoscaler's change of the pods.
	RuleForecast      Rule = "Forecast"      // A predicted peak needs more replicas than the metrics do.
	RuleWindow        Rule = "Window"        // A stabilization window restricts the replica count.
	RulePolicy        Rule = "Policy"        // A scaling policy limits the rate of change.
	RuleBound         Rule = "Bound"         // minReplicas or maxReplicas.
	RuleSchedule      Rule = "Schedule"      // The minReplicas of an active schedule.
	RuleHeld          Rule = "Held"          // A pause leaves the replica count alone.
	RulePinned        Rule = "Pinned"        // A pause sets the replica count.
)

// MetricDecision is one metric's part of a decision. Values are human-readable, in the target's unit: "55%",
// "250m", "300Mi".
type MetricDecision struct {
	// name is the resource or metric, such as "cpu" or "cpu of container app".
	Name string `json:"name"`
	// value is the measured value. It is absent if the metric failed.
	// +optional
	Value string `json:"value,omitempty"`
	// target is the metric's target value.
	// +optional
	Target string `json:"target,omitempty"`
	// proposal is the replica count that this metric requires.
	// +optional
	Proposal *int32 `json:"proposal,omitempty"`
	// growsAt is the lowest value at which this metric would propose more than currentReplicas, with every pod
	// counted. It is absent at maxReplicas.
	// +optional
	GrowsAt string `json:"growsAt,omitempty"`
	// shrinksAt is the highest value at which this metric would propose fewer than currentReplicas. It is absent at
	// the minimum replica count.
	// +optional
	ShrinksAt string `json:"shrinksAt,omitempty"`
	// countedPods is the number of pods whose samples are included in value.
	// +optional
	CountedPods int32 `json:"countedPods,omitempty"`
	// leftOut lists the other pods that match the selector, by reason.
	// +listType=atomic
	// +optional
	LeftOut []LeftOutPods `json:"leftOut,omitempty"`
	// containersWithoutRequest lists the containers that are excluded from the utilization because they have no
	// request for the resource.
	// +listType=atomic
	// +optional
	ContainersWithoutRequest []string `json:"containersWithoutRequest,omitempty"`
	// error is the reason that the metric failed.
	// +optional
	Error string `json:"error,omitempty"`
}

// LeftOutPods are the pods whose samples were excluded for one reason.
type LeftOutPods struct {
	// reason is OtherOwner, Terminating, Failed, Succeeded, Pending, Crashed, NoReading,
	// NotReady, WarmingUp or AheadOfOthers.
	Reason LeftOutReason `json:"reason"`
	// count is the number of pods.
	Count int32 `json:"count"`
	// examples lists the names of up to three of the pods.
	// +listType=atomic
	Examples []string `json:"examples"`
}

// LeftOutReason is the reason that a pod's sample was excluded.
type LeftOutReason string

// The reasons, in evaluation order.
const (
	LeftOutOtherOwner    LeftOutReason = "OtherOwner"    // The pod matches the selector, but the target does not own it.
	LeftOutTerminating   LeftOutReason = "Terminating"   // The pod is being deleted.
	LeftOutFailed        LeftOutReason = "Failed"        // The pod's phase is Failed.
	LeftOutSucceeded     LeftOutReason = "Succeeded"     // The pod's phase is Succeeded.
	LeftOutPending       LeftOutReason = "Pending"       // The pod's phase is Pending.
	LeftOutCrashed       LeftOutReason = "Crashed"       // A container that the metric depends on is not running.
	LeftOutNoReading     LeftOutReason = "NoReading"     // The pod has no sample.
	LeftOutNotReady      LeftOutReason = "NotReady"      // The CPU sample began before the pod was first ready.
	LeftOutWarmingUp     LeftOutReason = "WarmingUp"     // The CPU sample began within warmUpSeconds.
	LeftOutAheadOfOthers LeftOutReason = "AheadOfOthers" // Older pods' samples still include this pod's load.
)
