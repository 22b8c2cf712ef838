package vpa

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/objectmetrics/objectmetricstest"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpacache"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpatest"
)

// listSeries returns the series that contain substring, without their prefix and the identity of the autoscaler web.
func (f *fixture) listSeries(substring string) []string {
	return objectmetricstest.ListSeries(f.t, f.controller.NewAutoscalerCollector(), substring,
		"plimsoll_vertical_autoscaler_", `autoscaler="web",autoscaler_namespace="default",`)
}

func TestAutoscalerCollectorExportsRecommendationsBesideRequests(t *testing.T) {
	runWithFixture(t, ModeRecommend, func(t *testing.T, f *fixture) {
		f.createVPA("web", nil)
		objectmetricstest.AssertSeries(t, f.listSeries("_recommendation{"))

		f.publishUsage("web", 200*vpatest.Mi)
		advanceTime(reconcileInterval)
		objectmetricstest.AssertSeries(t, f.listSeries("_recommendation{"),
			`recommendation{container_name="app",resource="cpu"} 0.587`,
			fmt.Sprint(`recommendation{container_name="app",resource="memory"} `, float64(f.getTarget("web")[resources.Memory])))
		objectmetricstest.AssertSeries(t, f.listSeries("_request{"),
			`request{container_name="app",resource="cpu"} 0.1`, `request{container_name="app",resource="memory"} 1.048576e+08`)
		objectmetricstest.AssertSeries(t, f.listSeries("_info{"), `info{target_kind="ReplicaSet",target_name="web-1",update_mode="Off"} 1`)

		f.setPod("web", func(pod *corev1.Pod) { delete(pod.Spec.Containers[0].Resources.Requests, corev1.ResourceMemory) })
		objectmetricstest.AssertSeries(t, f.listSeries("_request{"), `request{container_name="app",resource="cpu"} 0.1`)

		f.inventory.DeletePod("default", "web")
		objectmetricstest.AssertSeries(t, f.listSeries("_request{"))

		f.stopLeader()
		advanceTime(time.Second)
		objectmetricstest.AssertSeries(t, f.listSeries(""))
	})
}

func TestAutoscalerCollectorDropsDuplicatesInAnotherRecommendersStatus(t *testing.T) {
	runWithFixture(t, ModeRecommend, func(t *testing.T, f *fixture) {
		container := jsonObject{"containerName": "app", "target": jsonObject{"cpu": "2"}}
		condition := jsonObject{"type": "Custom", "status": "True", "reason": strings.Repeat("x", 10_000)}
		f.createObject(vpacache.Resource(), "VerticalPodAutoscaler", "web", jsonObject{
			"spec":   jsonObject{"targetRef": newTargetRef("web-1"), "recommenders": []any{jsonObject{"name": "other"}}},
			"status": jsonObject{"conditions": []any{condition, condition}, "recommendation": jsonObject{"containerRecommendations": []any{container, container}}},
		})
		objectmetricstest.AssertSeries(t, f.listSeries("_recommendation{"), `recommendation{container_name="app",resource="cpu"} 2`)
		objectmetricstest.AssertSeries(t, f.listSeries("_condition{"), `condition{condition="Custom",reason="`+strings.Repeat("x", 253)+`",status="True"} 1`)

		if err := f.dynamic.Tracker().Delete(vpacache.Resource(), "default", "web"); err != nil {
			t.Fatal(err)
		}
		advanceTime(time.Second)
		objectmetricstest.AssertSeries(t, f.listSeries(""))
	})
}
