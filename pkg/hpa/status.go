package hpa

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/controller"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/decision"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache"
)

type condition = autoscalingv2.HorizontalPodAutoscalerCondition

// statusRecord holds an autoscaler's desired status. A reconcile worker updates it, and statusWriter writes it.
type statusRecord struct {
	// writeMu serializes the status writes of one autoscaler.
	writeMu sync.Mutex

	mu sync.Mutex
	// The slices and pointers in desired are replaced, never mutated.
	desired      autoscalingv2.HorizontalPodAutoscalerStatus
	reference    string // Empty for an HPA.
	lastDecision *v1alpha1.Decision
	// history is replaced, never mutated.
	history  []v1alpha1.Rescale
	forecast *v1alpha1.ForecastStatus
	// isPending is set if desired was updated since the last takePending, and hasSignificantChange if
	// isSignificantChange was true for any of those updates.
	isPending, hasSignificantChange bool
	lastTakenAt                     time.Time
	// lastWrittenHash is the hash of the last status that was written successfully, or zero.
	lastWrittenHash uint64
}

// resetFromObject sets the desired status to object.Status, and discards any pending write.
func (r *statusRecord) resetFromObject(object *hpacache.Autoscaler) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.desired, r.history, r.lastDecision = object.Status, object.History, nil
	if !object.IsHPA {
		r.reference = object.Target.String()
	}
	r.isPending, r.hasSignificantChange, r.lastWrittenHash = false, false, 0
}

func (r *statusRecord) getConditions() []condition {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.desired.Conditions
}

func (r *statusRecord) setCondition(object *hpacache.Autoscaler, update condition) {
	r.updateDesiredStatus(object, []condition{update}, func(*autoscalingv2.HorizontalPodAutoscalerStatus) {})
}

// hasPendingChange is true after a failed write.
func (r *statusRecord) hasPendingChange() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.isPending
}

func (r *statusRecord) hasBeenWritten() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.lastWrittenHash != 0
}

func (r *statusRecord) applyResult(object *hpacache.Autoscaler, result *decision.Result, isRescaled bool) {
	r.updateDesiredStatus(object, result.Conditions, func(status *autoscalingv2.HorizontalPodAutoscalerStatus) {
		updatePausedCondition(status, object)
		status.CurrentReplicas, status.CurrentMetrics = result.CurrentReplicas, result.CurrentMetrics
		if isRescaled {
			recordRescaleTime(status, result.DesiredReplicas > result.CurrentReplicas, time.Now())
		}
		// As in the upstream controller, a failure leaves desiredReplicas unchanged.
		hasScaleWriteFailed := slices.ContainsFunc(result.Conditions, func(c condition) bool { return c.Reason == "FailedUpdateScale" })
		if result.Rule != v1alpha1.RuleNoMetrics && !hasScaleWriteFailed {
			status.DesiredReplicas = result.DesiredReplicas
		}
		if object.Generation != 0 {
			status.ObservedGeneration = new(object.Generation)
		}
		if !object.IsHPA {
			r.lastDecision = new(result.Decision)
		}
	})
}

// updateConditions records a reconcile that made no decision. It clears currentMetrics and lastDecision,
// which are stale.
func (r *statusRecord) updateConditions(object *hpacache.Autoscaler, conditions []condition) {
	r.updateDesiredStatus(object, conditions, func(status *autoscalingv2.HorizontalPodAutoscalerStatus) {
		updatePausedCondition(status, object)
		status.CurrentMetrics, r.lastDecision = nil, nil
	})
}

func (r *statusRecord) updateDesiredStatus(object *hpacache.Autoscaler, conditions []condition, mutate func(*autoscalingv2.HorizontalPodAutoscalerStatus)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	before := r.desired
	r.desired.Conditions = mergeConditions(before.Conditions, conditions, len(object.Spec.Schedules) > 0)
	mutate(&r.desired)
	r.isPending, r.hasSignificantChange = true, r.hasSignificantChange || isSignificantChange(&before, &r.desired)
}

// mergeConditions applies updates to previous. It retains conditions of other types, and changes a
// lastTransitionTime only if the condition's status changes. It returns previous itself if nothing changes.
func mergeConditions(previous, updates []condition, hasSchedules bool) []condition {
	if !hasSchedules {
		previous = removeConditions(previous, v1alpha1.SchedulesValid)
	}
	if !slices.ContainsFunc(updates, func(update condition) bool { return !containsCondition(previous, update) }) {
		return previous
	}
	return controller.ConditionAccessor[condition](getConditionFields).Merge(previous, updates, time.Now())
}

// containsCondition reports whether the condition of expected.Type equals expected, except for its lastTransitionTime.
func containsCondition(conditions []condition, expected condition) bool {
	for _, c := range conditions {
		if c.Type == expected.Type {
			c.LastTransitionTime = expected.LastTransitionTime
			return c == expected
		}
	}
	return false
}

// removeConditions returns a copy of conditions without those of conditionType, or conditions itself if it has none.
func removeConditions(conditions []condition, conditionType autoscalingv2.HorizontalPodAutoscalerConditionType) []condition {
	isRemoved := func(c condition) bool { return c.Type == conditionType }
	if !slices.ContainsFunc(conditions, isRemoved) {
		return conditions
	}
	return slices.DeleteFunc(slices.Clone(conditions), isRemoved)
}

func getConditionFields(c *condition) (string, corev1.ConditionStatus, *metav1.Time) {
	return string(c.Type), c.Status, &c.LastTransitionTime
}

// isSignificantChange reports whether more than metric values and messages changed. It ignores the reason of
// AbleToScale=True, because stabilization can change that with every sample.
func isSignificantChange(before, after *autoscalingv2.HorizontalPodAutoscalerStatus) bool {
	return before.CurrentReplicas != after.CurrentReplicas || before.DesiredReplicas != after.DesiredReplicas ||
		ptr.Deref(before.ObservedGeneration, 0) != ptr.Deref(after.ObservedGeneration, 0) ||
		!before.LastScaleTime.Equal(after.LastScaleTime) ||
		!slices.EqualFunc(before.Conditions, after.Conditions, func(a, b condition) bool {
			isAbleToScale := a.Type == autoscalingv2.AbleToScale && a.Status == corev1.ConditionTrue
			return a.Type == b.Type && a.Status == b.Status && (a.Reason == b.Reason || isAbleToScale) && (a.Type != v1alpha1.Paused || a.Message == b.Message)
		})
}

// takePending returns the status to write and clears isPending, or returns nil if isPending is not set.
func (r *statusRecord) takePending(isHPA bool) *v1alpha1.HorizontalAutoscalerStatus {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.isPending {
		return nil
	}
	r.isPending, r.hasSignificantChange, r.lastTakenAt = false, false, time.Now()
	status := &v1alpha1.HorizontalAutoscalerStatus{HorizontalPodAutoscalerStatus: r.desired}
	if !isHPA {
		status.Reference, status.Targets, status.LastDecision = r.reference, formatTargetsColumn(r.lastDecision), r.lastDecision.DeepCopy()
		status.State, status.History, status.Forecast = computeState(r.desired.Conditions), r.history, r.forecast
	}
	limitStatusSize(status)
	return status
}

// formatTargetsColumn formats the TARGETS column as kubectl does for a HorizontalPodAutoscaler.
func formatTargetsColumn(lastDecision *v1alpha1.Decision) string {
	const maxShownMetrics, unknown = 2, "<unknown>"
	if lastDecision == nil || len(lastDecision.Metrics) == 0 {
		return unknown
	}
	var parts []string
	for _, m := range lastDecision.Metrics[:min(maxShownMetrics, len(lastDecision.Metrics))] {
		parts = append(parts, fmt.Sprintf("%s: %s/%s", m.Name, cmp.Or(m.Value, unknown), m.Target))
	}
	summary := strings.Join(parts, ", ")
	if omittedCount := len(lastDecision.Metrics) - maxShownMetrics; omittedCount > 0 {
		summary += fmt.Sprintf(" + %d more...", omittedCount)
	}
	return summary
}
