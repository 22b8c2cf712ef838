package vpa

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/policy"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/recommender"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/updater"
)

// Condition types that the upstream API does not define.
const (
	conditionCapped             vpav1.VerticalPodAutoscalerConditionType = "RecommendationCapped"
	conditionHorizontalConflict vpav1.VerticalPodAutoscalerConditionType = "HorizontalConflict"
	conditionBlocked            vpav1.VerticalPodAutoscalerConditionType = "UpdateBlocked"
)

const reasonUpstreamRunning = "StockComponentsRunning"

func (r *reconciliation) setSpecConditions() {
	a := r.autoscaler
	if a.ValidationMessage != "" {
		r.setConditionAndWarn(vpav1.ConfigUnsupported, "InvalidSpec", a.ValidationMessage)
	}
	if a.UnsupportedFields != "" {
		r.setConditionAndWarn(vpav1.ConfigUnsupported, "UnsupportedField", "These fields have no effect: "+a.UnsupportedFields)
	}
	if a.IsDeprecated {
		r.setConditionTrue(vpav1.ConfigDeprecated, "UpdateModeAuto", policy.AutoDeprecationWarning)
	}
}

func (r *reconciliation) setRecommendationConditions() {
	if len(r.status.Recommendation) == 0 {
		r.setCondition(condition{
			Type: vpav1.RecommendationProvided, Status: corev1.ConditionFalse,
			Reason: "NoUsage", Message: "No controlled container has usage samples",
		})
		return
	}
	r.setConditionTrue(vpav1.RecommendationProvided, "", "")
	if slices.ContainsFunc(r.status.Recommendation, func(c recommender.Container) bool { return c.HistoryLength < updater.ShortHistoryThreshold }) {
		r.setConditionTrue(vpav1.LowConfidence, "ShortHistory", "The usage history is shorter than 1 hour, so no pod is restarted to lower its requests")
	}
	r.setMaxAllowedCondition()
}

// setMaxAllowedCondition reports the containers for which maxAllowed limits the raise after a recent OOM kill.
func (r *reconciliation) setMaxAllowedCondition() {
	var messages []string
	for _, c := range r.status.Recommendation {
		if maxAllowed := r.autoscaler.Policy.ForContainer(c.Name).Max[resources.Memory]; maxAllowed > 0 && c.OOMRaise.RequiredBytes >= maxAllowed {
			messages = append(messages, fmt.Sprintf("Container %s was OOM-killed and needs %s of memory, but its maxAllowed is %s",
				c.Name, resources.Memory.ToQuantity(c.OOMRaise.RequiredBytes), resources.Memory.ToQuantity(maxAllowed)))
		}
	}
	if messages != nil {
		r.setConditionAndWarn(conditionCapped, "MaxAllowed", strings.Join(messages, ". "))
	}
}

func (r *reconciliation) setBlockedCondition(blockedUpdates []updater.BlockedUpdate) {
	if len(blockedUpdates) == 0 {
		return
	}
	first := slices.MinFunc(blockedUpdates, func(a, b updater.BlockedUpdate) int {
		return cmp.Or(cmp.Compare(a.Reason.Rank(), b.Reason.Rank()), cmp.Compare(a.PodName, b.PodName))
	})
	message, otherPods := fmt.Sprintf("Pod %s is not updated: %s", first.PodName, first.Message), map[string]bool{}
	for _, blocked := range blockedUpdates {
		if blocked.PodName != first.PodName {
			otherPods[blocked.PodName] = true
		} else if blocked.Reason != first.Reason {
			message += "; " + blocked.Message
		}
	}
	if len(otherPods) > 0 {
		message += fmt.Sprintf(" (other pods waiting: %d)", len(otherPods))
	}
	r.setConditionAndWarn(conditionBlocked, string(first.Reason), message)
}

// setConditionAndWarn sets a condition and also records an event, since this server does not write the status if
// spec.recommenders names another recommender.
func (r *reconciliation) setConditionAndWarn(conditionType vpav1.VerticalPodAutoscalerConditionType, reason, message string) {
	r.setConditionTrue(conditionType, reason, message)
	r.recordWarning(reason, message)
}

// recordWarning records a Warning event, unless the previous reconcile reported the same reason.
func (r *reconciliation) recordWarning(reason, message string) {
	r.warningReasons = append(r.warningReasons, reason)
	if !slices.Contains(r.state.warningReasons, reason) {
		r.config.Events.Event(r.autoscaler.Reference(), corev1.EventTypeWarning, reason, message)
	}
}
