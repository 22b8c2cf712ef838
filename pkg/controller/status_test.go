package controller

import (
	"slices"
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
)

func TestStatusPatchRequiresMatchingUID(t *testing.T) {
	type status = autoscalingv2.HorizontalPodAutoscalerStatus
	initial, updated := status{CurrentReplicas: 1, DesiredReplicas: 1}, status{DesiredReplicas: 5}
	for name, testCase := range map[string]struct {
		uid             types.UID
		isErrorExpected bool
		expected        status
	}{
		"matching UID replaces the whole status": {"current", false, updated},
		"UID of a deleted object is rejected":    {"deleted", true, initial},
	} {
		t.Run(name, func(t *testing.T) {
			client := fake.NewSimpleClientset(&autoscalingv2.HorizontalPodAutoscaler{
				ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web", UID: "current"}, Status: initial,
			}).AutoscalingV2().HorizontalPodAutoscalers("shop")
			patch, err := NewStatusPatch(testCase.uid, updated)
			if err != nil {
				t.Fatal(err)
			}
			if _, err := client.Patch(t.Context(), "web", types.JSONPatchType, patch, metav1.PatchOptions{}, "status"); (err != nil) != testCase.isErrorExpected {
				t.Errorf("expected an error: %t, actual %v", testCase.isErrorExpected, err)
			}
			stored, err := client.Get(t.Context(), "web", metav1.GetOptions{})
			if err != nil {
				t.Fatal(err)
			}
			if actual := stored.Status.String(); actual != testCase.expected.String() {
				t.Errorf("expected %s, actual %s", testCase.expected.String(), actual)
			}
		})
	}
}

func TestConditionMergeUpdatesTransitionTimeOnlyWithStatus(t *testing.T) {
	type condition struct {
		conditionType, reason string
		status                corev1.ConditionStatus
		transitionTime        metav1.Time
	}
	accessor := ConditionAccessor[condition](func(c *condition) (string, corev1.ConditionStatus, *metav1.Time) {
		return c.conditionType, c.status, &c.transitionTime
	})
	var unset metav1.Time
	earlier, now := metav1.NewTime(time.Unix(100, 0)), metav1.NewTime(time.Unix(200, 0))
	existing := condition{"Ready", "Old", "True", earlier}
	for name, testCase := range map[string]struct{ updates, expected []condition }{
		"no update":      {nil, []condition{existing}},
		"changed reason": {[]condition{{"Ready", "New", "True", unset}}, []condition{{"Ready", "New", "True", earlier}}},
		"changed status": {[]condition{{"Ready", "Old", "False", unset}}, []condition{{"Ready", "Old", "False", now}}},
		"new type":       {[]condition{{"Limited", "New", "True", unset}}, []condition{existing, {"Limited", "New", "True", now}}},
	} {
		t.Run(name, func(t *testing.T) {
			previous := []condition{existing}
			if actual := accessor.Merge(previous, testCase.updates, now.Time); !slices.Equal(actual, testCase.expected) {
				t.Errorf("expected %v, actual %v", testCase.expected, actual)
			}
			if previous[0] != existing {
				t.Errorf("Merge modified its argument: %v", previous)
			}
		})
	}
}
