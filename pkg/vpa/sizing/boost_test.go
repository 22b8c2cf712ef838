package sizing

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/policy"
)

func isAlwaysEligible(string) bool { return true }

func newBoostFinder(boosts []inventory.Boost) func(string) *inventory.Boost {
	return func(container string) *inventory.Boost {
		if i := slices.IndexFunc(boosts, func(b inventory.Boost) bool { return b.Container == container }); i >= 0 {
			return &boosts[i]
		}
		return nil
	}
}

func TestApplyBoostStaysWithinConstraints(t *testing.T) {
	newPod := func() Pod { return newTestPod(newCPURequirements(200, 400)) }
	for name, tc := range map[string]struct {
		pod            Pod
		constraints    Constraints
		isRequestsOnly bool
		maxBoost       int64
		expected       Requirements
	}{
		"the limit scales":             {pod: newPod(), expected: newCPURequirements(1000, 2000)},
		"RequestsOnly":                 {pod: newPod(), isRequestsOnly: true, expected: newCPURequirements(399, 400)},
		"RequestsOnly at the limit":    {pod: newTestPod(newCPURequirements(200, 200)), isRequestsOnly: true, expected: newCPURequirements(200, 200)},
		"MaxCPUBoost":                  {pod: newPod(), maxBoost: 300, expected: newCPURequirements(300, 600)},
		"MaxCPUBoost below the base":   {pod: newPod(), maxBoost: 100, expected: newCPURequirements(200, 400)},
		"a LimitRange":                 {pod: newPod(), constraints: Constraints{LimitRanges: LimitRanges{Container: Range{Max: amounts{1000}}}}, expected: newCPURequirements(500, 1000)},
		"a quota":                      {pod: newPod(), constraints: Constraints{Quota: new(newCPURequirements(700, resources.Max))}, expected: newCPURequirements(700, 1400)},
		"a quota below the base":       {pod: newPod(), constraints: Constraints{Quota: new(newCPURequirements(100, resources.Max))}, expected: newCPURequirements(200, 400)},
		"a node beside its DaemonSets": {pod: newPod(), constraints: Constraints{CanSchedule: amounts{600}.IsAtLeast}, expected: newCPURequirements(600, 1200)},
		"pod-level resources":          {pod: newPod().withOption(func(p *Pod) { p.PodLevel = newCPURequirements(250, 0) }), expected: newCPURequirements(250, 500)},
		"an init container":            {pod: newPod().withOption(func(p *Pod) { p.Containers[0].Kind = inventory.Init }), expected: newCPURequirements(200, 400)},
	} {
		spec := newTargetSpec(tc.isRequestsOnly)
		spec.Policy.ForContainer("").StartupBoost, spec.Policy.MaxCPUBoost = policy.StartupBoost{Factor: 5}, tc.maxBoost
		actual, boosts := ApplyBoost(tc.pod, spec, &tc.constraints, isAlwaysEligible)
		if actual.Containers[0].Requirements != tc.expected || (boosts == nil) != actual.HasSameResources(tc.pod) {
			t.Errorf("%s: actual %+v with boosts %+v, expected %+v", name, actual.Containers[0].Requirements, boosts, tc.expected)
		}
	}
}

// hasSameQOSClass reports whether each container's CPU request equals its limit in both pods or in neither.
func hasSameQOSClass(a, b Pod) bool {
	return slices.EqualFunc(a.Containers, b.Containers, func(x, y Container) bool {
		return (x.Requests[0] == x.Limits[0]) == (y.Requests[0] == y.Limits[0]) && (x.Limits[0] == 0) == (y.Limits[0] == 0)
	})
}

func drawBoostedPod(t *rapid.T) (pod, boosted Pod, boosts []inventory.Boost, constraints *Constraints) {
	pod, spec, constraints := drawTestCase(t)
	spec.Policy.ForContainer("").StartupBoost = policy.StartupBoost{Factor: rapid.Int64Range(1, 10).Draw(t, "factor"), Quantity: rapid.Int64Range(0, 2000).Draw(t, "quantity")}
	boosted, boosts = ApplyBoost(pod, spec, constraints, isAlwaysEligible)
	return pod, boosted, boosts, constraints
}

func TestApplyBoostKeepsPodValidAndIsReversible(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pod, boosted, boosts, constraints := drawBoostedPod(t)
		if reason := findRejectionReason(boosted, constraints); reason != "" || !hasSameQOSClass(pod, boosted) {
			t.Fatalf("input %+v, result %+v (rejected by %q): expected no rejection and the same QoS class", pod, boosted, reason)
		}
		if actual := EndBoosts(boosted, newBoostFinder(boosts), nil, &constraints.LimitRanges); !actual.HasSameResources(pod) {
			t.Fatalf("actual %+v after the boost, expected %+v", actual, pod)
		}
	})
}

func TestEndBoostsKeepsPodValidForAnyTarget(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		_, boosted, boosts, constraints := drawBoostedPod(t)
		targets := map[string]int64{}
		for _, boost := range boosts {
			targets[boost.Container] = rapid.Int64Range(0, 5000).Draw(t, "target")
		}
		actual := EndBoosts(boosted, newBoostFinder(boosts), targets, &constraints.LimitRanges)
		if reason := findRejectionReason(actual, constraints); reason != "" || !hasSameQOSClass(actual, boosted) {
			t.Fatalf("input %+v, result %+v (rejected by %q), %+v: expected no rejection and the same QoS class", boosted, actual, reason, constraints.LimitRanges)
		}
	})
}

func TestEndBoostsOnlyLowersCPUForAnyAnnotation(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pod, _, _ := drawTestCase(t)
		drawAmount := func() int64 { return rapid.Int64Range(0, 5000).Draw(t, "amount") }
		boost := inventory.Boost{Container: "0", BaseRequest: drawAmount(), BaseLimit: drawAmount(), BoostedRequest: drawAmount()}
		actual := EndBoosts(pod, newBoostFinder([]inventory.Boost{boost}), map[string]int64{"0": drawAmount()}, &LimitRanges{})
		before, after := pod.Containers[0], actual.Containers[0]
		if !before.Requests.IsAtLeast(after.Requests) || !before.Limits.IsAtLeast(after.Limits) || after.Requests[0] == 0 ||
			after.Requests[0] > resources.LimitOrMax(after.Limits[0]) || !hasSameQOSClass(pod, actual) {
			t.Fatalf("%+v changes %+v to %+v, expected a valid decrease in the same QoS class", boost, before, after)
		}
	})
}
