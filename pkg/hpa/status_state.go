package hpa

import (
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache"
)

// updatePausedCondition sets or removes the condition Paused. Call it only with the outcome of a reconcile, because
// clients take it as confirmation that a pin was applied.
func updatePausedCondition(status *autoscalingv2.HorizontalPodAutoscalerStatus, object *hpacache.Autoscaler) {
	if paused, isPresent := buildPausedCondition(object, time.Now()); isPresent {
		status.Conditions = mergeConditions(status.Conditions, []condition{paused}, true)
	} else {
		status.Conditions = removeConditions(status.Conditions, v1alpha1.Paused)
	}
}

// buildPausedCondition returns the condition Paused, and false if object has none at time now.
func buildPausedCondition(object *hpacache.Autoscaler, now time.Time) (condition, bool) {
	pause, err := object.FindActivePause(now)
	switch {
	case err != nil:
		return condition{Type: v1alpha1.Paused, Status: corev1.ConditionFalse, Reason: v1alpha1.ReasonInvalidPause, Message: err.Error()}, true
	case pause == nil:
		return condition{}, false
	}
	paused := condition{Type: v1alpha1.Paused, Status: corev1.ConditionTrue, Reason: v1alpha1.ReasonHeld, Message: pause.FormatMessage()}
	if pause.Replicas != nil {
		paused.Reason = v1alpha1.ReasonPinned
	}
	return paused, true
}

// computeState returns the most important of the states that conditions imply.
func computeState(conditions []condition) v1alpha1.State {
	hasReason := func(reason string) bool {
		return slices.ContainsFunc(conditions, func(c condition) bool { return c.Reason == reason })
	}
	isFalse := func(conditionType autoscalingv2.HorizontalPodAutoscalerConditionType) bool {
		return slices.ContainsFunc(conditions, func(c condition) bool { return c.Type == conditionType && c.Status == corev1.ConditionFalse })
	}
	switch canScale := !isFalse(autoscalingv2.AbleToScale); {
	case hasReason("ConflictingAutoscaler"):
		return v1alpha1.StateConflict
	case canScale && hasReason(v1alpha1.ReasonPinned):
		return v1alpha1.StatePinned
	case hasReason("AmbiguousSelector"): // It invalidates the metrics, which a pin does not need.
		return v1alpha1.StateConflict
	case canScale && hasReason(v1alpha1.ReasonHeld):
		return v1alpha1.StatePaused
	case isFalse(v1alpha1.Paused):
		return v1alpha1.StateInvalidPause
	case isFalse(v1alpha1.SchedulesValid):
		return v1alpha1.StateInvalidSchedule
	case hasReason("ObserveMode"):
		return v1alpha1.StateObserving
	case canScale && hasReason("ScalingDisabled"):
		return v1alpha1.StateDisabled
	case !canScale || isFalse(autoscalingv2.ScalingActive):
		return v1alpha1.StateFailing
	default:
		return v1alpha1.StateActive
	}
}
