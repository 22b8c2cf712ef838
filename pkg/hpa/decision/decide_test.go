package decision

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

func TestDecideComputesReplicasAndRule(t *testing.T) {
	setRequest400m := func(p *Pod) { p.Containers[0].Requests = resources.NewCPUList(400) }
	setPodLevelRequests := func(p *Pod) {
		p.Containers[0].Requests, p.PodRequests, p.Overhead = resources.List{}, resources.NewCPUList(400), resources.NewCPUList(100)
	}
	const containerMetricSpec = "metrics: [{type: ContainerResource, containerResource: {name: cpu, container: app, target: {type: Utilization, averageUtilization: 60}}}]"
	formatCPUSpec := func(percent int) string { return "metrics: [" + formatCPUMetric(percent) + "]" }
	formatQueueSpec := func(target string) string {
		return unlimitedBehavior + ", metrics: [" + formatExternalMetric(target) + "]"
	}
	cpuAndQueue := unlimitedBehavior + ", metrics: [" + formatCPUMetric(50) + ", " + formatExternalMetric("averageValue: 10") + "]"
	surgeFixture := newFixture(t, formatQueueSpec("averageValue: 10"), 4, newPods(5, 0)).setSeries(50)
	surgeFixture.input.StatusReplicas = 5

	for _, tc := range []struct {
		name      string
		fixture   *fixture
		expected  int32
		rule      v1alpha1.Rule
		value     string
		condition string
	}{
		{"10 pods at 70% with a 60% target scale to 12", newHPAFixture(t, formatCPUSpec(60), 10, newPods(10, 700)), 12, "Metric", "70%", "DesiredWithinRange"},
		{"4 pods at 50% with a 25% target scale to 8", newHPAFixture(t, formatCPUSpec(25), 4, newPods(4, 500)), 8, "Metric", "50%", "ReadyForNewScale"},
		{"45% against 50% is within the tolerance", newHPAFixture(t, unlimitedBehavior, 20, newPods(20, 450)), 20, "Tolerance", "45%", ""},
		{"55% against 50% is within the tolerance", newHPAFixture(t, unlimitedBehavior, 20, newPods(20, 550)), 20, "Tolerance", "55%", ""},
		{"utilization is rounded down", newHPAFixture(t, "", 4, newPods(4, 559)), 4, "Tolerance", "55%", ""},
		{"56% exceeds the tolerance", newHPAFixture(t, "", 4, newPods(4, 560)), 5, "Metric", "56%", "ValidMetricFound"},
		{"53% is within the tolerance", newHPAFixture(t, "", 4, newPods(4, 530)), 4, "Tolerance", "53%", ""},
		{"scaleUp overrides the tolerance", newHPAFixture(t, "behavior: {scaleUp: {tolerance: 0.05, policies: [{type: Pods, value: 4, periodSeconds: 15}]}}", 4, newPods(4, 530)), 5, "Metric", "53%", ""},
		{"a missing pod is assumed fully utilized on scale-down", newHPAFixture(t, unlimitedBehavior, 4, newPods(3, 100), newPods(1, 0, clearUsage)), 3, "Metric", "10%", ""},
		{"pending pods are assumed idle on scale-up", newHPAFixture(t, "", 4, newPods(2, 800), newPods(2, 0, setPending)), 4, "UncertainPods", "80%", ""},
		{"a Resource metric includes the sidecar", newHPAFixture(t, formatCPUSpec(60), 3, newPods(3, 380, setRequest400m, withSidecar(resources.NewCPUList(100), 20))), 4, "Metric", "80%", ""},
		{"a ContainerResource metric excludes the sidecar", newHPAFixture(t, containerMetricSpec, 3, newPods(3, 380, setRequest400m, withSidecar(resources.NewCPUList(100), 20))), 5, "Metric", "95%", ""},
		{"pod-level requests include the overhead", newHPAFixture(t, "", 2, newPods(2, 500, setPodLevelRequests)), 4, "Metric", "100%", ""},
		{"external series are summed", newHPAFixture(t, formatQueueSpec("averageValue: 20"), 4).setSeries(70, 60), 7, "Metric", "32500m", ""},
		{"a Value target multiplies the ready pod count", newHPAFixture(t, formatQueueSpec("value: 10"), 4, newPods(3, 0), newPods(1, 0, setPending)).setSeries(20), 6, "Metric", "20", ""},
		{"without behavior 1 replica scales up to 4", newHPAFixture(t, "", 1, newPods(1, 5000)), 4, "Policy", "", "ScaleUpLimit"},
		{"with an empty behavior 1 replica scales up to 5", newHPAFixture(t, "behavior: {"+defaultScaleUp+"}", 1, newPods(1, 5000)), 5, "Policy", "", "ScaleUpLimit"},
		{"floating-point error rounds replicas up", newHPAFixture(t, "", 25, newPods(25, 560)), 29, "Metric", "", ""},
		{"floating-point error rounds a policy limit up", newHPAFixture(t, "behavior: {scaleUp: {policies: [{type: Percent, value: 10, periodSeconds: 60}]}}", 50, newPods(50, 1000)), 56, "Policy", "", ""},
		{"selectPolicy Disabled prevents scaling", newHPAFixture(t, "behavior: {scaleUp: {selectPolicy: Disabled}}", 4, newPods(4, 1000)), 4, "Policy", "", "ScaleUpLimit"},
		{"maxReplicas is reported when it equals the rate limit", newHPAFixture(t, "maxReplicas: 8", 4, newPods(4, 2000)), 8, "Bound", "", "TooManyReplicas"},
		{"minReplicas limits a scale-down", newHPAFixture(t, unlimitedBehavior+", minReplicas: 3", 4, newPods(4, 10)), 3, "Bound", "", "TooFewReplicas"},
		{"replicas above maxReplicas are clamped without metrics", newHPAFixture(t, "maxReplicas: 5", 9), 5, "Bound", "", "SucceededGetScale"},
		{"manually set zero replicas pause scaling", newHPAFixture(t, "", 0), 0, "Paused", "", "ScalingDisabled"},
		{"the initial replica count seeds the stabilization window", newHPAFixture(t, "", 8, newPods(8, 10)), 8, "Window", "", "ScaleDownStabilized"},
		{"missing samples prevent scaling", newHPAFixture(t, unlimitedBehavior, 4, newPods(4, 0, clearUsage)), 4, "NoMetrics", "", "FailedGetResourceMetric"},
		{"the highest proposal is selected", newHPAFixture(t, cpuAndQueue, 4, newPods(4, 750)).setSeries(90), 9, "Metric", "", ""},
		{"a failed metric blocks a scale-down", newHPAFixture(t, cpuAndQueue, 4, newPods(4, 100)).setSeries(), 4, "NoMetrics", "", "FailedGetExternalMetric"},
		{"a failed metric allows a scale-up", newHPAFixture(t, cpuAndQueue, 4, newPods(4, 750)).setSeries(), 6, "Metric", "", "ValidMetricFound"},
		{"large values do not overflow", newHPAFixture(t, formatQueueSpec("averageValue: 1"), 4).setSeries(math.MaxInt64/1000, math.MaxInt64/1000), 1000, "Bound", "", ""},
		{"a crashed pod is missing, not idle", newHPAFixture(t, unlimitedBehavior, 4, newPods(2, 400), newPods(2, 1, setCrashed)), 4, "UncertainPods", "40%", ""},
		{"a sample from before readiness is excluded", newHPAFixture(t, "", 4, newPods(3, 500), newPods(1, 3000, withAge(5*time.Second))), 4, "Tolerance", "50%", ""},

		{"HPA counts pods of another owner", newHPAFixture(t, "", 2, newPods(2, 500), newPods(1, 1000, setOtherOwner)), 4, "Metric", "66%", ""},
		{"HorizontalAutoscaler ignores pods of another owner", newFixture(t, "", 2, newPods(2, 500), newPods(1, 1000, setOtherOwner)), 2, "Tolerance", "50%", ""},
		{"HPA scales up on surge pods", newHPAFixture(t, "", 4, newPods(5, 420)), 5, "Metric", "", ""},
		{"HorizontalAutoscaler discounts surge pods", newFixture(t, "", 4, newPods(5, 420)), 4, "Surge", "", ""},
		{"HorizontalAutoscaler discounts surge pods for an AverageValue within the tolerance", surgeFixture, 4, "Surge", "", ""},
		{"HorizontalAutoscaler scales up on load during a rollout", newFixture(t, "", 4, newPods(5, 750)), 6, "Surge", "", ""},
		{"HPA fails on a sidecar without a request", newHPAFixture(t, "", 2, newPods(2, 1000, withSidecar(resources.List{}, 900))), 2, "NoMetrics", "", "FailedGetResourceMetric"},
		{"HorizontalAutoscaler excludes a sidecar without a request", newFixture(t, "", 2, newPods(2, 1000, withSidecar(resources.List{}, 900))), 4, "Metric", "100%", ""},
		{"HorizontalAutoscaler requires a request on one container", newFixture(t, "", 2, newPods(2, 1000, func(p *Pod) { p.Containers[0].Requests = resources.List{} })), 2, "NoMetrics", "", ""},
		{"startup CPU causes a scale-up without warmUpSeconds", newFixture(t, "", 4, newPods(2, 500), newPods(2, 1000, withAge(time.Minute))), 6, "Metric", "", ""},
		{"startup CPU is ignored within warmUpSeconds", newFixture(t, "warmUpSeconds: 90", 4, newPods(2, 500), newPods(2, 1000, withAge(time.Minute))), 4, "Tolerance", "50%", ""},
		{"all pods warming up is not an error", newFixture(t, "warmUpSeconds: 90", 4, newPods(4, 1000, withAge(time.Minute))), 4, "UncertainPods", "", "ValidMetricFound"},
		{"pods past warmUpSeconds cause a scale-up", newFixture(t, "warmUpSeconds: 90", 4, newPods(3, 1000), newPods(1, 1000, withAge(time.Minute))), 6, "Metric", "", ""},
		{"samples count after warmUpSeconds", newFixture(t, "warmUpSeconds: 45", 4, newPods(4, 1000, withAge(time.Minute))), 8, "Metric", "", ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			result := tc.fixture.expectDecision(t, tc.expected, tc.rule)
			if tc.value != "" && result.Metrics[0].Value != tc.value {
				t.Errorf("value = %q, expected %q", result.Metrics[0].Value, tc.value)
			}
			if tc.condition != "" && !slices.Contains(listConditionReasons(result), tc.condition) {
				t.Errorf("condition reasons = %v, expected to contain %s", listConditionReasons(result), tc.condition)
			}
		})
	}
}

func TestDecideExplainsMetrics(t *testing.T) {
	addProxy := withSidecar(resources.List{}, 5)
	result := newFixture(t, "", 10, newPods(4, 700, addProxy), newPods(4, 0, addProxy, setPending), newPods(1, 0, addProxy, setCrashed, clearUsage), newPods(1, 0, addProxy, clearUsage),
		newPods(1, 0, setOtherOwner), newPods(1, 0, func(p *Pod) { p.Phase = corev1.PodFailed })).decideAndApply()
	expected := v1alpha1.MetricDecision{
		Name: "cpu", Value: "70%", Target: "50%", Proposal: new(int32(10)), GrowsAt: "56%", ShrinksAt: "44%", CountedPods: 4,
		LeftOut: []v1alpha1.LeftOutPods{
			{Reason: "Pending", Count: 4, Examples: []string{"pod-4", "pod-5", "pod-6"}},
			{Reason: "Crashed", Count: 1, Examples: []string{"pod-8"}},
			{Reason: "NoReading", Count: 1, Examples: []string{"pod-9"}},
			{Reason: "OtherOwner", Count: 1, Examples: []string{"pod-10"}},
			{Reason: "Failed", Count: 1, Examples: []string{"pod-11"}},
		},
		ContainersWithoutRequest: []string{"proxy"},
	}
	if !equality.Semantic.DeepEqual(result.Metrics[0], expected) {
		t.Errorf("actual   %+v\nexpected %+v", result.Metrics[0], expected)
	}
	if message := result.Conditions[1].Message; !strings.Contains(message, "without a request: proxy") {
		t.Errorf("ScalingActive message = %q, expected it to name the excluded container", message)
	}
}

func TestDecideScalesToAndFromZero(t *testing.T) {
	f := newHPAFixture(t, unlimitedBehavior+", minReplicas: 0, metrics: ["+formatExternalMetric("value: 10")+"]", 2, newPods(2, 0))
	f.setSeries(0).expectDecision(t, 0, "Metric")
	f.advanceTime(sampleWindow, nil).setSeries(0).expectDecision(t, 0, "Metric")
	f.advanceTime(sampleWindow).setSeries(25).expectDecision(t, 3, "Metric")

	f.input.Replicas = 0
	f.advanceTime(sampleWindow).setSeries(25).expectDecision(t, 0, "Paused")
}

func TestDecideReportsAdapterError(t *testing.T) {
	f := newFixture(t, "metrics: ["+formatExternalMetric("value: 10")+"]", 2, newPods(2, 0))
	f.input.AdapterResults = []AdapterResult{{Err: errors.New("adapter unavailable")}}
	if result := f.expectDecision(t, 2, "NoMetrics"); !strings.Contains(result.Warnings[0].Message, "adapter unavailable") || result.Metrics[0].Error == "" {
		t.Errorf("result = %+v, expected the adapter error in Warnings and Metrics", result)
	}
}

func TestMilliValueConversionPreservesOrder(t *testing.T) {
	var values []int64
	for _, text := range []string{"-1e30", "0", "1n", "1.5", "8Pi", "9E"} {
		values = append(values, ToMilliValue(resource.MustParse(text)))
	}
	if !slices.IsSortedFunc(values, cmp.Compare) || values[2] != 1 || values[5] != math.MaxInt64 {
		t.Errorf("values = %v, expected ascending order with 1n as 1 and 9E as MaxInt64", values)
	}
}
