package inventory

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestNewPodMarksPossibleResize(t *testing.T) {
	for name, testCase := range map[string]struct {
		generation int64
		status     corev1.PodStatus
		expected   bool
	}{
		"no generation":           {0, corev1.PodStatus{}, false},
		"unchanged spec":          {1, corev1.PodStatus{}, false},
		"completed resize":        {2, corev1.PodStatus{ObservedGeneration: 2}, false},
		"unobserved change":       {3, corev1.PodStatus{ObservedGeneration: 2}, true},
		"no observed generation":  {2, corev1.PodStatus{}, true},
		"pending resize":          {2, corev1.PodStatus{ObservedGeneration: 2, Conditions: []corev1.PodCondition{{Type: corev1.PodResizePending}}}, true},
		"resize in progress":      {2, corev1.PodStatus{ObservedGeneration: 2, Conditions: []corev1.PodCondition{{Type: corev1.PodResizeInProgress}}}, true},
		"resize before 1.33 only": {0, corev1.PodStatus{Resize: "InProgress"}, true},
	} {
		if actual := NewPod(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Generation: testCase.generation}, Status: testCase.status}).MayBeResizing; actual != testCase.expected {
			t.Errorf("%s: MayBeResizing = %t, expected %t", name, actual, testCase.expected)
		}
	}
}
