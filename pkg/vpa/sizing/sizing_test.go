package sizing

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"
	"pgregory.net/rapid"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/policy"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/recommender"
)

type amounts = resources.Amounts

func newCPURequirements(request, limit int64) Requirements {
	return Requirements{amounts{request}, amounts{limit}}
}

func newTestPod(requirements ...Requirements) Pod {
	var pod Pod
	for i, r := range requirements {
		pod.Containers = append(pod.Containers, Container{Name: fmt.Sprint(i), Requirements: r})
	}
	return pod
}

func (p Pod) withOption(applyOption func(*Pod)) Pod {
	applyOption(&p)
	return p
}

func newTargetSpec(isRequestsOnly bool, targets ...amounts) *TargetSpec {
	spec := &TargetSpec{Policy: policy.New(&vpav1.VerticalPodAutoscalerSpec{}), IncludesAllSidecars: true}
	spec.Policy.ForContainer("").IsRequestsOnly = isRequestsOnly
	for i, target := range targets {
		spec.Recommendation = append(spec.Recommendation, recommender.Container{Name: fmt.Sprint(i), Target: target})
	}
	return spec
}

func newNodeCapacityFunc(allocatable amounts) func(amounts) amounts {
	return func(amounts) amounts { return allocatable }
}

func TestComputeResourcesAppliesConstraints(t *testing.T) {
	newContainerRange := func(r Range) Constraints { return Constraints{LimitRanges: LimitRanges{Container: r}} }
	newPodRange := func(r Range) Constraints { return Constraints{LimitRanges: LimitRanges{Pod: r}} }
	newQuota := func(r Requirements) Constraints { return Constraints{Quota: &r} }
	withSecondKind := func(kind inventory.ContainerKind) func(*Pod) { return func(p *Pod) { p.Containers[1].Kind = kind } }
	withPodLevel := func(r Requirements) func(*Pod) { return func(p *Pod) { p.PodLevel = r } }
	singleContainerPod, newTwoContainerPod := newTestPod(newCPURequirements(200, 600)), func() Pod { return newTestPod(newCPURequirements(100, 0), newCPURequirements(100, 0)) }
	for name, tc := range map[string]struct {
		pod            Pod
		constraints    Constraints
		isRequestsOnly bool
		expected       Pod
		expectedCaps   CapReasons
	}{
		"limit-to-request ratio is preserved":              {pod: singleContainerPod, expected: newTestPod(newCPURequirements(587, 1761))},
		"a LimitRange caps the limit":                      {pod: singleContainerPod, constraints: newContainerRange(Range{Max: amounts{1500}}), expected: newTestPod(newCPURequirements(500, 1500)), expectedCaps: CappedByLimitRange},
		"a LimitRange raises the request":                  {pod: singleContainerPod, constraints: newContainerRange(Range{Min: amounts{700}}), expected: newTestPod(newCPURequirements(700, 2100)), expectedCaps: CappedByLimitRange},
		"RequestsOnly preserves the limit":                 {pod: singleContainerPod, isRequestsOnly: true, expected: newTestPod(newCPURequirements(587, 600))},
		"RequestsOnly caps the request at the limit":       {pod: newTestPod(newCPURequirements(200, 300)), isRequestsOnly: true, expected: newTestPod(newCPURequirements(300, 300)), expectedCaps: CappedByLimit},
		"RequestsOnly respects maxLimitRequestRatio":       {pod: newTestPod(newCPURequirements(2000, 2000)), constraints: newContainerRange(Range{MaxRatio: amounts{2000}}), isRequestsOnly: true, expected: newTestPod(newCPURequirements(1000, 2000)), expectedCaps: CappedByLimitRange},
		"an unset limit stays unset":                       {pod: newTestPod(newCPURequirements(0, 0)), expected: newTestPod(newCPURequirements(587, 0))},
		"a limit without a request equals the new request": {pod: newTestPod(newCPURequirements(0, 100)), expected: newTestPod(newCPURequirements(587, 587))},
		"a default limit is scaled":                        {pod: newTestPod(newCPURequirements(100, 0)), constraints: Constraints{LimitRanges: LimitRanges{Default: newCPURequirements(50, 200)}}, expected: newTestPod(newCPURequirements(587, 1174))},
		"a pod maximum scales requests down":               {pod: newTestPod(newCPURequirements(100, 200), newCPURequirements(100, 200)), constraints: newPodRange(Range{Max: amounts{1000}}), expected: newTestPod(newCPURequirements(250, 500), newCPURequirements(250, 500)), expectedCaps: CappedByLimitRange},
		"a pod minimum scales requests up":                 {pod: newTestPod(newCPURequirements(1000, 0), newCPURequirements(1000, 0)), constraints: newPodRange(Range{Min: amounts{2000}}), expected: newTestPod(newCPURequirements(1000, 0), newCPURequirements(1000, 0)), expectedCaps: CappedByLimitRange},
		"a sidecar is sized like any container":            {pod: newTwoContainerPod().withOption(withSecondKind(inventory.Sidecar)), expected: newTestPod(newCPURequirements(587, 0), newCPURequirements(587, 0)).withOption(withSecondKind(inventory.Sidecar))},
		"an init container is unchanged":                   {pod: newTwoContainerPod().withOption(withSecondKind(inventory.Init)), expected: newTestPod(newCPURequirements(587, 0), newCPURequirements(100, 0)).withOption(withSecondKind(inventory.Init))},
		"pod-level requests bound the containers":          {pod: newTwoContainerPod().withOption(withPodLevel(newCPURequirements(600, 0))), expected: newTestPod(newCPURequirements(300, 0), newCPURequirements(300, 0)), expectedCaps: CappedByPodResources},
		"a pod-level limit bounds each limit":              {pod: singleContainerPod.withOption(withPodLevel(newCPURequirements(0, 900))), expected: newTestPod(newCPURequirements(300, 900)), expectedCaps: CappedByPodResources},
		"the total with overhead must fit the node":        {pod: newTwoContainerPod().withOption(func(p *Pod) { p.Overhead = amounts{200} }), constraints: Constraints{GetNodeCapacity: newNodeCapacityFunc(amounts{1000})}, expected: newTestPod(newCPURequirements(400, 0), newCPURequirements(400, 0)), expectedCaps: CappedByNode},
		"a quota on requests caps growth":                  {pod: singleContainerPod, constraints: newQuota(newCPURequirements(300, resources.Max)), expected: newTestPod(newCPURequirements(300, 900)), expectedCaps: CappedByQuota},
		"a quota on limits caps growth":                    {pod: singleContainerPod, constraints: newQuota(newCPURequirements(resources.Max, 1200)), expected: newTestPod(newCPURequirements(400, 1200)), expectedCaps: CappedByQuota},
		"an exhausted quota does not lower requests":       {pod: singleContainerPod, constraints: newQuota(newCPURequirements(0, 0)), expected: singleContainerPod, expectedCaps: CappedByQuota},
		"MinRequests overrides a lower target":             {pod: newTestPod(newCPURequirements(1000, 0)), constraints: Constraints{MinRequests: []amounts{{800}}}, expected: newTestPod(newCPURequirements(800, 0))},
	} {
		actual := ComputeResources(tc.pod, newTargetSpec(tc.isRequestsOnly, amounts{587}, amounts{587}), &tc.constraints)
		if !actual.HasSameResources(tc.expected) || actual.Caps[resources.CPU] != tc.expectedCaps {
			t.Errorf("%s: actual %v capped by %05b, expected %v capped by %05b", name, actual.Containers, actual.Caps[resources.CPU], tc.expected.Containers, tc.expectedCaps)
		}
	}
}

func TestComputeResourcesSkipsExcludedResources(t *testing.T) {
	original := Requirements{Requests: amounts{100, 100}}
	memoryOnly, cpuAndMemory := Requirements{Requests: amounts{100, 900}}, Requirements{Requests: amounts{500, 900}}
	for container, expected := range map[string]Pod{"": newTestPod(memoryOnly, memoryOnly), "1": newTestPod(cpuAndMemory, memoryOnly)} {
		spec := newTargetSpec(false, cpuAndMemory.Requests, cpuAndMemory.Requests)
		spec.ExcludedResources = []ExcludedResource{{resources.CPU, container}}
		if actual := ComputeResources(newTestPod(original, original), spec, &Constraints{}); !actual.HasSameResources(expected) {
			t.Errorf("CPU excluded for container %q: actual %v, expected %v", container, actual.Containers, expected.Containers)
		}
	}
}

func TestGetTargetRequestsSkipsSidecarUnlessPolicyNamesIt(t *testing.T) {
	for policyName, expected := range map[string]amounts{"*": {}, "0": {587}} {
		spec := &TargetSpec{
			Recommendation: recommender.Recommendation{{Name: "0", Target: amounts{587}}},
			Policy: policy.New(&vpav1.VerticalPodAutoscalerSpec{ResourcePolicy: &vpav1.PodResourcePolicy{
				ContainerPolicies: []vpav1.ContainerResourcePolicy{{ContainerName: policyName}},
			}}),
		}
		if actual := spec.GetTargetRequests(&Container{Name: "0", Kind: inventory.Sidecar}); actual != expected {
			t.Errorf("policy for %q: actual %v, expected %v", policyName, actual, expected)
		}
	}
}

func TestLimitRangesAddIntersectsRanges(t *testing.T) {
	var actual LimitRanges
	for _, bounds := range [][2]string{{"100m", "2"}, {"200m", "3"}} {
		actual.Add(&corev1.LimitRange{Spec: corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{{
			Type: corev1.LimitTypeContainer,
			Min:  corev1.ResourceList{"cpu": resource.MustParse(bounds[0])}, Max: corev1.ResourceList{"cpu": resource.MustParse(bounds[1])},
			MaxLimitRequestRatio: corev1.ResourceList{"memory": resource.MustParse(bounds[1])},
		}}}})
	}
	if expected := (Range{Min: amounts{200}, Max: amounts{2000}, MaxRatio: amounts{0, 2000}}); actual != (LimitRanges{Container: expected}) {
		t.Errorf("actual %+v, expected container range %+v", actual, expected)
	}
}

// findRejectionReason returns why the API server or the scheduler would reject the pod's CPU resources, or "".
func findRejectionReason(pod Pod, constraints *Constraints) string {
	isOutOfRange := func(r Requirements, allowedRange Range) bool {
		request, limit := r.Requests[0], r.Limits[0]
		return request < allowedRange.Min[0] || max(request, limit) > resources.LimitOrMax(allowedRange.Max[0]) ||
			allowedRange.MaxRatio[0] > 0 && limit*ratioUnit > request*allowedRange.MaxRatio[0]
	}
	for _, c := range pod.Containers {
		if c.Requests[0] > resources.LimitOrMax(c.Limits[0]) || c.Limits[0] > resources.LimitOrMax(pod.PodLevel.Limits[0]) || isOutOfRange(c.Requirements, constraints.LimitRanges.Container) {
			return "container " + c.Name
		}
	}
	switch effective := pod.ComputeEffectiveResources(); {
	case pod.aggregateContainers().Requests[0] > resources.LimitOrMax(pod.PodLevel.Requests[0]), pod.computeTotalResources().Requests[0] > resources.LimitOrMax(pod.PodLevel.Limits[0]):
		return "pod-level resources"
	case isOutOfRange(pod.computeTotalResources(), constraints.LimitRanges.Pod):
		return "pod range"
	case effective.Requests[0] > constraints.GetNodeCapacity(amounts{})[0]:
		return "node"
	case effective.Requests[0] > constraints.Quota.Requests[0] || effective.Limits[0] > constraints.Quota.Limits[0]:
		return "quota"
	}
	return ""
}

// drawTestCase generates a pod, a TargetSpec, and constraints that the pod satisfies.
func drawTestCase(t *rapid.T) (Pod, *TargetSpec, *Constraints) {
	drawInt := func(low, high int64) int64 { return rapid.Int64Range(low, high).Draw(t, "") }
	drawIntOrZero := func(low, high int64) int64 { return drawInt(0, 1) * drawInt(low, high) }
	drawEnclosingRange := func(requirements ...Requirements) Range {
		minValue, maxValue, ratio := resources.Max, int64(1), int64(ratioUnit)
		for _, r := range requirements {
			minValue, maxValue = min(minValue, r.Requests[0]), max(maxValue, r.Requests[0], r.Limits[0])
			ratio = max(ratio, resources.ScaleUp(r.Limits[0], ratioUnit, r.Requests[0]))
		}
		return Range{Min: amounts{drawIntOrZero(0, minValue)}, Max: amounts{drawIntOrZero(maxValue, 2*maxValue)}, MaxRatio: amounts{drawIntOrZero(ratio, 2*ratio)}}
	}
	var requirements []Requirements
	var targets []amounts
	for range drawInt(1, 4) {
		request := drawInt(1, 1000)
		requirements, targets = append(requirements, newCPURequirements(request, drawIntOrZero(request, 4*request))), append(targets, amounts{drawInt(0, 5000)})
	}
	pod := newTestPod(requirements...)
	for i := 1; i < len(requirements); i++ {
		pod.Containers[i].Kind = inventory.ContainerKind(drawInt(0, 2))
	}
	aggregate := pod.aggregateContainers()
	pod.PodLevel = newCPURequirements(drawIntOrZero(aggregate.Requests[0], 5000), drawIntOrZero(max(aggregate.Limits[0], 5000), 20000))
	effective := pod.ComputeEffectiveResources()
	quota := newCPURequirements(drawInt(effective.Requests[0], 9000), drawInt(effective.Limits[0], 40000))
	return pod, newTargetSpec(drawInt(0, 1) == 1, targets...), &Constraints{
		LimitRanges:     LimitRanges{Container: drawEnclosingRange(requirements...), Pod: drawEnclosingRange(pod.computeTotalResources())},
		GetNodeCapacity: newNodeCapacityFunc(amounts{drawInt(effective.Requests[0], 9000)}), Quota: &quota,
	}
}

func TestComputeResourcesKeepsValidPodValid(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pod, spec, constraints := drawTestCase(t)
		actual := ComputeResources(pod, spec, constraints)
		if before, after := findRejectionReason(pod, constraints), findRejectionReason(actual.Pod, constraints); before != "" || after != "" {
			t.Fatalf("input %+v (rejected by %q), result %+v (rejected by %q), constraints %+v: expected no rejection", pod, before, actual, after, constraints)
		}
	})
}

func TestComputeResourcesIsIdempotent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pod, spec, constraints := drawTestCase(t)
		firstResult := ComputeResources(pod, spec, constraints)
		if secondResult := ComputeResources(firstResult.Pod, spec, constraints); !secondResult.HasSameResources(firstResult.Pod) {
			t.Fatalf("input %+v: first result %+v differs from second result %+v; constraints %+v, quota %+v", pod, firstResult, secondResult, constraints, constraints.Quota)
		}
	})
}

func TestComputeResourcesReportsEveryCap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pod, spec, constraints := drawTestCase(t)
		actual := ComputeResources(pod, spec, constraints)
		for _, c := range actual.Containers {
			if target := spec.GetTargetRequests(&c)[0]; target > 0 && c.Requests[0] != target && actual.Caps[0] == 0 {
				t.Fatalf("container %s has request %d and target %d, but Caps is empty", c.Name, c.Requests[0], target)
			}
		}
	})
}
