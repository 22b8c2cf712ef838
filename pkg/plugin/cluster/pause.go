package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
)

// pauseFieldManager must not start with "kubectl", because Flux removes the fields of such managers.
const pauseFieldManager = "plimsoll-pause"

// A VPA's condition and its reasons that indicate no fault.
const (
	conditionUpdateBlocked   = "UpdateBlocked"
	reasonPaused             = "Paused"
	reasonWaitingForReplicas = "WaitingForReplicas"
)

// GetRequestedPause returns the pause in the annotation, or nil if it is absent, has expired at now, or is malformed.
func (a Autoscaler) GetRequestedPause(now time.Time) (*v1alpha1.Pause, error) {
	return v1alpha1.FindActivePause(a.Metadata.Annotations, now)
}

// GetReportedPause returns the message of the condition with which a controller reports a pause. It ignores a pause
// that has ended, whose condition another controller may keep.
func (a Autoscaler) GetReportedPause() (message string, isPaused bool) {
	message, isPaused = a.findPauseMessage()
	if pause, isParsed := v1alpha1.ParsePauseMessage(message); isParsed && !pause.Until.After(time.Now()) {
		return "", false
	}
	return message, isPaused
}

// MayUpdatePods reports whether a is a VPA whose pods some updater may evict or resize.
func (a Autoscaler) MayUpdatePods() bool {
	return !a.IsHorizontal() && a.IsActive() && a.UpdateMode() != vpav1.UpdateModeInitial
}

func (a Autoscaler) findPauseMessage() (message string, isPaused bool) {
	if a.Vertical != nil {
		for _, c := range a.Vertical.Status.Conditions {
			if c.Type == conditionUpdateBlocked && c.Status == corev1.ConditionTrue && c.Reason == reasonPaused {
				return c.Message, true
			}
		}
		return "", false
	}
	for _, c := range a.Horizontal.Status.Conditions {
		if c.Type == v1alpha1.Paused && c.Status == corev1.ConditionTrue {
			return c.Message, true
		}
	}
	return "", false
}

// DescribeUnconfirmedPause states why a controller of the kind may not apply a requested pause.
func (k Kind) DescribeUnconfirmedPause() string {
	return map[Kind]string{
		KindHorizontalAutoscaler: "no Plimsoll controller has confirmed the pause",
		KindHPA:                  "no Plimsoll controller has confirmed the pause, and kube-controller-manager ignores it",
		KindVPA:                  "no Plimsoll controller has confirmed the pause, and other VPA updaters ignore it",
	}[k]
}

// PatchPauseAnnotation sets a's pause annotation to value, or removes it if value is nil.
func (c *Client) PatchPauseAnnotation(ctx context.Context, a Autoscaler, value *string) error {
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"annotations": map[string]*string{v1alpha1.PauseAnnotation: value}}})
	if err != nil {
		return err
	}
	_, err = c.Metadata.Resource(a.Kind.groupVersionResource()).Namespace(a.Metadata.Namespace).
		Patch(ctx, a.Metadata.Name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: pauseFieldManager})
	if err != nil {
		return fmt.Errorf("patching %s: %w", a, err)
	}
	return nil
}
