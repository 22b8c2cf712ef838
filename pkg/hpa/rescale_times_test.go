package hpa

import (
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
)

func TestNewLeaderAppliesPoliciesPerDirection(t *testing.T) {
	type status = autoscalingv2.HorizontalPodAutoscalerStatus
	recordScaleUp := func(s *status) { recordRescaleTime(s, true, time.Now().Add(-time.Minute)) }
	recordScaleDown := func(s *status) { recordRescaleTime(s, false, time.Now().Add(-time.Second)) }
	setLastScaleTime := func(s *status) { s.LastScaleTime = new(metav1.NewTime(time.Now().Add(-30 * time.Second))) }
	for name, testCase := range map[string]struct {
		editStatus               func(*status)
		canScaleUp, canScaleDown bool
	}{
		"no rescale":                        {func(*status) {}, true, true},
		"scale-down":                        {recordScaleDown, true, false},
		"scale-up":                          {recordScaleUp, false, true},
		"scale-up, then scale-down":         {func(s *status) { recordScaleUp(s); recordScaleDown(s) }, false, false},
		"unknown direction":                 {func(s *status) { recordScaleUp(s); setLastScaleTime(s) }, false, false},
		"unknown direction, then a rescale": {func(s *status) { setLastScaleTime(s); recordScaleDown(s) }, false, false},
		"unrecorded scale-down":             {func(s *status) { s.CurrentReplicas, s.DesiredReplicas = 3, 3 }, true, false},
		"unrecorded scale-up":               {func(s *status) { s.CurrentReplicas, s.DesiredReplicas = 1, 1 }, false, true},
	} {
		for direction, change := range map[string]int32{"up": 1, "down": -1} {
			t.Run(name+"/"+direction, func(t *testing.T) {
				runWithFixture(t, func(_ *testing.T, f *fixture) {
					rules := &autoscalingv2.HPAScalingRules{
						StabilizationWindowSeconds: new(int32(0)),
						Policies:                   []autoscalingv2.HPAScalingPolicy{{Type: autoscalingv2.PodsScalingPolicy, Value: 1, PeriodSeconds: 600}},
					}
					autoscaler := newAutoscaler("web", "web")
					autoscaler.Spec.Behavior = &autoscalingv2.HorizontalPodAutoscalerBehavior{ScaleUp: rules, ScaleDown: rules}
					testCase.editStatus(&autoscaler.Status.HorizontalPodAutoscalerStatus)
					f.getMillicores = func(*inventory.Pod) int64 { return int64(1+change) * targetMillicores }
					f.createDeployment("web")
					f.autoscalers.Apply(autoscaler)
					f.startController()
					advanceTime(time.Minute)

					if change > 0 && testCase.canScaleUp || change < 0 && testCase.canScaleDown {
						f.assertReplicas("web", initialReplicas+change)
						f.assertCondition("web", map[int32]string{1: "LastScaleUp", -1: "LastScaleDown"}[change], "")
						return
					}
					f.assertReplicas("web", initialReplicas)
					advanceTime(10 * time.Minute)
					f.assertReplicas("web", initialReplicas+change)
				})
			})
		}
	}
}
