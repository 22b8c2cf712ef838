package hpa

import (
	"context"
	"errors"
	"fmt"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"

	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/decision"
)

var errReplicasChanged = errors.New("spec.replicas changed during reconcile")

// failedScaleWrite records a failed update of /scale, which is not retried for one sync period.
type failedScaleWrite struct {
	failedAt time.Time
	err      error
	result   *decision.Result
}

func (c *leaderController) rescaleTarget(ctx context.Context, s *autoscalerState, result *decision.Result) (bool, error) {
	if s.failedWrite == nil || time.Since(s.failedWrite.failedAt) >= c.options.SyncPeriod {
		s.failedWrite = nil
		if err := c.writeScale(ctx, s, result); errors.Is(err, errReplicasChanged) || apierrors.IsConflict(err) {
			return false, errReplicasChanged
		} else if err != nil {
			s.failedWrite = &failedScaleWrite{failedAt: time.Now(), err: err, result: result}
			c.metrics.writeFailures.WithLabelValues("scale").Inc()
		}
	}
	if s.failedWrite != nil {
		message := fmt.Sprintf("failed to scale %s to %d replicas: %v", s.object.Target, result.DesiredReplicas, s.failedWrite.err)
		result.SetCondition(autoscalingv2.AbleToScale, false, "FailedUpdateScale", message)
		result.Warnings = append(result.Warnings, decision.Problem{Reason: "FailedRescale", Message: message})
		return false, s.failedWrite.err
	}
	c.recordRescale(ctx, s, result)
	return true, nil
}

func (c *leaderController) writeScale(ctx context.Context, s *autoscalerState, result *decision.Result) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if result.DesiredReplicas == 0 {
		if err := c.recordZeroInAdvance(ctx, s); err != nil {
			return err
		}
	}
	// Every update of the target's status changes its resourceVersion, so conflicts are common.
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		current, err := c.workloads.ReadScale(ctx, s.object.Target)
		if err != nil {
			return err
		}
		if current.Replicas != result.CurrentReplicas {
			return errReplicasChanged
		}
		return c.workloads.WriteScale(ctx, current, result.DesiredReplicas)
	})
}

func (c *leaderController) recordRescale(ctx context.Context, s *autoscalerState, result *decision.Result) {
	s.history.RecordRescale(time.Now(), result)
	oldReplicas, newReplicas := result.CurrentReplicas, result.DesiredReplicas
	result.SetCondition(autoscalingv2.AbleToScale, true, "SucceededRescale", fmt.Sprintf("the replica count was set to %d", newReplicas))
	scaledToZero := newScaledToZeroCondition(newReplicas == 0)
	result.SetCondition(scaledToZero.Type, newReplicas == 0, scaledToZero.Reason, scaledToZero.Message)
	direction := "down"
	if newReplicas > oldReplicas {
		direction = "up"
	}
	c.metrics.rescales.WithLabelValues(direction).Inc()
	c.events.recordf(s, corev1.EventTypeNormal, "SuccessfulRescale", "New size: %d; reason: %s", newReplicas, result.Message)
	klog.FromContext(ctx).Info("Rescaled", "kind", s.key.Kind(), "autoscaler", klog.KRef(s.key.Namespace, s.key.Name), "from", oldReplicas, "to", newReplicas, "reason", result.Message)
}
