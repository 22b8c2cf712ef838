package hpa

import (
	"context"
	"errors"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

// resolveScaledToZero reports whether an autoscaler, not a user, set target to zero replicas. It updates the
// ScaledToZero condition if a replica count that s did not write contradicts it.
func (c *leaderController) resolveScaledToZero(ctx context.Context, s *autoscalerState, target *workload.Workload) bool {
	conditions := s.status.getConditions()
	isScaledToZero := hasScaledToZeroCondition(conditions)
	switch {
	case isScaledToZero && target.Replicas > 0:
		// The cached target may predate the write of zero replicas.
		if current, err := c.workloads.ReadScale(ctx, target.Ref); err != nil || current.Replicas == 0 {
			return true
		}
	case !isScaledToZero && target.Replicas == 0 && c.shouldInheritZero(s.object, conditions):
	default:
		return isScaledToZero
	}
	s.status.setCondition(s.object, newScaledToZeroCondition(!isScaledToZero))
	return !isScaledToZero
}

// recordZeroInAdvance writes ScaledToZero before the target is set to zero replicas. If the process exited between
// the two writes in the other order, the next leader would take the zero for a user's, and never scale up.
func (c *leaderController) recordZeroInAdvance(ctx context.Context, s *autoscalerState) error {
	s.status.setCondition(s.object, newScaledToZeroCondition(true))
	if c.statuses.writeSynchronously(ctx, s); s.status.hasPendingChange() {
		return errors.New("the condition ScaledToZero could not be written first")
	}
	return nil
}

// shouldInheritZero reports whether another autoscaler is taken to have scaled the target of object to zero. If that
// autoscaler was deleted, its status is lost, so a new autoscaler with minReplicas 0 assumes that it did.
func (c *leaderController) shouldInheritZero(object *hpacache.Autoscaler, conditions []condition) bool {
	hasOtherAutoscaler := false
	for _, other := range c.autoscalers.ListByTarget(object.Target) {
		if other.Key != object.Key && other.IsScalingEnabled() {
			if hasScaledToZeroCondition(other.Status.Conditions) {
				return true
			}
			hasOtherAutoscaler = true
		}
	}
	hasDecided := slices.ContainsFunc(conditions, func(c condition) bool {
		return c.Type == autoscalingv2.ScalingActive || c.Type == autoscalingv2.ScaledToZero
	})
	return !hasOtherAutoscaler && !hasDecided && ptr.Deref(object.Spec.MinReplicas, 1) == 0
}

func hasScaledToZeroCondition(conditions []condition) bool {
	return slices.ContainsFunc(conditions, func(c condition) bool {
		return c.Type == autoscalingv2.ScaledToZero && c.Status == corev1.ConditionTrue
	})
}

func newScaledToZeroCondition(isScaledToZero bool) condition {
	if isScaledToZero {
		return condition{
			Type: autoscalingv2.ScaledToZero, Status: corev1.ConditionTrue, Reason: "ScaledToZero",
			Message: "the target was autoscaled to zero replicas, and will be scaled up when its metrics require pods",
		}
	}
	return condition{
		Type: autoscalingv2.ScaledToZero, Status: corev1.ConditionFalse, Reason: "NotScaledToZero",
		Message: "the target was last scaled to at least one replica",
	}
}
