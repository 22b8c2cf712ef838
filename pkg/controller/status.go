package controller

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// FieldManager is the field manager of every status patch.
const FieldManager = "plimsoll"

// NewStatusPatch returns a JSON patch that replaces the whole status. The API server rejects it unless
// metadata.uid equals uid, so it cannot apply to an object that was re-created under the same name.
func NewStatusPatch(uid types.UID, status any) ([]byte, error) {
	type operation struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value any    `json:"value"`
	}
	patch, err := json.Marshal([]operation{{"test", "/metadata/uid", uid}, {"add", "/status", status}})
	if err != nil {
		return nil, fmt.Errorf("encoding the status: %w", err)
	}
	return patch, nil
}

// ConditionAccessor returns the common fields of a condition of type C. The HPA and VPA APIs each
// define their own condition struct, so apimachinery's helpers for metav1.Condition do not apply.
type ConditionAccessor[C any] func(*C) (conditionType string, status corev1.ConditionStatus, lastTransitionTime *metav1.Time)

// SetTransitionTime sets the lastTransitionTime of condition to now, or to that of the condition in
// previous that has the same type and status.
func (a ConditionAccessor[C]) SetTransitionTime(condition *C, previous []C, now time.Time) {
	conditionType, status, transitionTime := a(condition)
	*transitionTime = metav1.NewTime(now)
	if i := a.findIndex(previous, conditionType); i >= 0 {
		if _, previousStatus, previousTime := a(&previous[i]); previousStatus == status {
			*transitionTime = *previousTime
		}
	}
}

// Merge returns a copy of previous in which each update replaces the condition of its type, or is appended.
func (a ConditionAccessor[C]) Merge(previous, updates []C, now time.Time) []C {
	merged := slices.Clone(previous)
	for _, update := range updates {
		a.SetTransitionTime(&update, merged, now)
		conditionType, _, _ := a(&update)
		if i := a.findIndex(merged, conditionType); i >= 0 {
			merged[i] = update
		} else {
			merged = append(merged, update)
		}
	}
	return merged
}

func (a ConditionAccessor[C]) findIndex(conditions []C, conditionType string) int {
	for i := range conditions {
		if candidateType, _, _ := a(&conditions[i]); candidateType == conditionType {
			return i
		}
	}
	return -1
}
