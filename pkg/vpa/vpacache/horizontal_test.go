package vpacache

import (
	"slices"
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/sizing"
)

func TestListUtilizationTargetsCombinesMemoryOnlyWithoutOtherMetrics(t *testing.T) {
	newMetric := func(name corev1.ResourceName) autoscalingv2.MetricSpec {
		return autoscalingv2.MetricSpec{Resource: &autoscalingv2.ResourceMetricSource{Name: name, Target: autoscalingv2.MetricTarget{AverageUtilization: new(int32(60))}}}
	}
	var hpa hpacache.Autoscaler
	hpa.Spec.PreferredReplicas, hpa.Spec.MaxReplicas, hpa.Spec.Metrics = new(int32(50)), 10, []autoscalingv2.MetricSpec{newMetric("memory")}
	if targets := listUtilizationTargets(&hpa); targets[0].Goal.PreferredReplicas != 10 {
		t.Errorf("memory alone: %+v, expected a goal of maxReplicas", targets)
	}
	hpa.Spec.Metrics = append(hpa.Spec.Metrics, newMetric("cpu"))
	if targets := listUtilizationTargets(&hpa); targets[0].IsCombined() || !targets[1].IsCombined() {
		t.Errorf("memory and CPU: %+v, expected a goal only for CPU", targets)
	}
}

func TestListUtilizationTargetsSkipsOtherTargetTypes(t *testing.T) {
	utilization := autoscalingv2.MetricTarget{AverageUtilization: new(int32(60))}
	for name, testCase := range map[string]struct {
		metrics  []autoscalingv2.MetricSpec
		expected []sizing.ExcludedResource
	}{
		"the default metric": {nil, []sizing.ExcludedResource{{Resource: resources.CPU}}},
		"an average value":   {[]autoscalingv2.MetricSpec{{Resource: &autoscalingv2.ResourceMetricSource{Name: "cpu"}}}, nil},
		"a container's utilization": {
			[]autoscalingv2.MetricSpec{{ContainerResource: &autoscalingv2.ContainerResourceMetricSource{Name: "memory", Container: "app", Target: utilization}}},
			[]sizing.ExcludedResource{{Resource: resources.Memory, Container: "app"}},
		},
	} {
		var hpa hpacache.Autoscaler
		hpa.Spec.Metrics = testCase.metrics
		var actual []sizing.ExcludedResource
		for _, target := range listUtilizationTargets(&hpa) {
			actual = append(actual, target.ExcludedResource)
		}
		if !slices.Equal(actual, testCase.expected) {
			t.Errorf("%s: expected %v, actual %v", name, testCase.expected, actual)
		}
	}
}
