package hpa

import (
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/decision"
)

// readRescaleTimes returns the times of the ScaledUp and ScaledDown conditions. If neither accounts for lastScaleTime,
// as when the upstream controller wrote it, the direction is unknown and lastScaleTime applies to both.
func readRescaleTimes(status *autoscalingv2.HorizontalPodAutoscalerStatus) (times decision.RescaleTimes) {
	for _, c := range status.Conditions {
		switch c.Type {
		case v1alpha1.ScaledUp:
			times.Up = c.LastTransitionTime.Time
		case v1alpha1.ScaledDown:
			times.Down = c.LastTransitionTime.Time
		}
	}
	if last := status.LastScaleTime; last != nil && last.After(times.Up) && last.After(times.Down) {
		return decision.RescaleTimes{Up: last.Time, Down: last.Time}
	}
	return times
}

// recordRescaleTime sets lastScaleTime and the condition of the rescale's direction to now.
func recordRescaleTime(status *autoscalingv2.HorizontalPodAutoscalerStatus, isScaleUp bool, now time.Time) {
	times := readRescaleTimes(status)
	if isScaleUp {
		times.Up = now
	} else {
		times.Down = now
	}
	status.LastScaleTime = new(metav1.NewTime(now))
	status.Conditions = slices.DeleteFunc(slices.Clone(status.Conditions), func(c condition) bool {
		return c.Type == v1alpha1.ScaledUp || c.Type == v1alpha1.ScaledDown
	})
	for _, c := range []condition{
		{Type: v1alpha1.ScaledUp, Reason: "LastScaleUp", LastTransitionTime: metav1.NewTime(times.Up), Message: "the autoscaler has not scaled up since lastTransitionTime"},
		{Type: v1alpha1.ScaledDown, Reason: "LastScaleDown", LastTransitionTime: metav1.NewTime(times.Down), Message: "the autoscaler has not scaled down since lastTransitionTime"},
	} {
		if !c.LastTransitionTime.IsZero() {
			c.Status = corev1.ConditionTrue
			status.Conditions = append(status.Conditions, c)
		}
	}
}
