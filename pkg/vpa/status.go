package vpa

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/controller"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpacache"
)

type condition = vpav1.VerticalPodAutoscalerCondition

// writtenStatus is the status last written. It is used instead of the cached status while the watch lags, and when an
// older CustomResourceDefinition prunes some of its fields.
type writtenStatus struct {
	vpacache.Status
	resourceVersion string
}

func (r *reconciliation) getCurrentStatus() *vpacache.Status {
	if written := r.state.lastWrittenStatus; written != nil {
		if order, err := resourceversion.CompareResourceVersion(r.autoscaler.ResourceVersion, written.resourceVersion); err == nil && order <= 0 {
			return &written.Status
		}
	}
	return &r.autoscaler.Status
}

// setConditionTrue sets a condition to True. Any condition that a reconcile does not set is removed.
func (r *reconciliation) setConditionTrue(conditionType vpav1.VerticalPodAutoscalerConditionType, reason, message string) {
	r.setCondition(condition{Type: conditionType, Status: corev1.ConditionTrue, Reason: reason, Message: message})
}

func (r *reconciliation) setCondition(c condition) {
	c.ObservedGeneration = r.autoscaler.Generation
	controller.ConditionAccessor[condition](getConditionFields).SetTransitionTime(&c, r.getCurrentStatus().Conditions, r.now)
	if existing := r.status.FindCondition(c.Type); existing != nil {
		existing.Message += ". " + c.Message
		return
	}
	r.status.Conditions = append(r.status.Conditions, c)
}

// preserveCondition copies a condition from the current status, for a reconcile that did not evaluate it.
func (r *reconciliation) preserveCondition(conditionType vpav1.VerticalPodAutoscalerConditionType) {
	if before := r.getCurrentStatus().FindCondition(conditionType); before != nil {
		r.setCondition(*before)
		r.warningReasons = append(r.warningReasons, before.Reason)
	}
}

// patchStatus writes the status, unless it is approximately equal to the current one.
func (r *reconciliation) patchStatus(ctx context.Context) error {
	a, current := r.autoscaler, r.getCurrentStatus()
	if provided := r.status.FindCondition(vpav1.RecommendationProvided); provided != nil && len(r.status.Recommendation) > 0 {
		if targetID := cmp.Or(a.TargetID(), current.TargetID()); targetID != "" {
			provided.Message = vpacache.TargetMessagePrefix + targetID
		}
	}
	// RecommendationProvided comes first, since some tools read only conditions[0].
	slices.SortStableFunc(r.status.Conditions, func(a, b condition) int { return getSortOrder(a) - getSortOrder(b) })
	if r.status.ObservedGeneration == current.ObservedGeneration && r.status.Recommendation.IsApproximatelyEqual(current.Recommendation) &&
		slices.EqualFunc(r.status.Conditions, current.Conditions, isSameCondition) {
		return nil
	}
	patch, err := controller.NewStatusPatch(a.UID, &vpav1.VerticalPodAutoscalerStatus{
		ObservedGeneration: &r.status.ObservedGeneration, Recommendation: r.status.Recommendation.ToStatus(), Conditions: r.status.Conditions,
	})
	if err != nil {
		return err
	}
	written, err := r.config.DynamicClient.Resource(vpacache.Resource()).Namespace(a.Namespace).
		Patch(ctx, a.Name, types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: controller.FieldManager}, "status")
	if apierrors.IsNotFound(err) && r.vpas.Get(a.NamespacedName) == nil {
		return nil
	}
	r.metrics.recordWrite("status", err)
	if err != nil {
		return fmt.Errorf("writing the status: %w", err)
	}
	r.state.lastWrittenStatus = &writtenStatus{r.status, written.GetResourceVersion()}
	return nil
}

func getSortOrder(c condition) int {
	if c.Type == vpav1.RecommendationProvided {
		return 0
	}
	return 1
}

func isSameCondition(a, b condition) bool {
	return a.Type == b.Type && a.Status == b.Status && a.Reason == b.Reason && a.Message == b.Message
}

func getConditionFields(c *condition) (string, corev1.ConditionStatus, *metav1.Time) {
	return string(c.Type), c.Status, &c.LastTransitionTime
}
