package sizing

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

func TestComputeResourcesTrimsOnlyHeadroom(t *testing.T) {
	node, quota := newNodeCapacityFunc(amounts{1000, 1}), &Requirements{amounts{1000}, amounts{resources.Max}}
	newFloors := func(template, usage int64) []Floor { return []Floor{{amounts{template}, amounts{usage}}} }
	for name, tc := range map[string]struct {
		constraints              Constraints
		minAllowed, expected     int64
		fitsNoNode, exceedsQuota bool
	}{
		"the node trims headroom":                {constraints: Constraints{GetNodeCapacity: node, Floors: newFloors(100, 900)}, expected: 1000},
		"usage above the node":                   {constraints: Constraints{GetNodeCapacity: node, Floors: newFloors(100, 1100)}, expected: 2300, fitsNoNode: true},
		"a template above the node":              {constraints: Constraints{GetNodeCapacity: node, Floors: newFloors(1100, 900)}, expected: 2300, fitsNoNode: true},
		"minAllowed above the node":              {constraints: Constraints{GetNodeCapacity: node, Floors: newFloors(100, 900)}, minAllowed: 1100, expected: 2300, fitsNoNode: true},
		"unknown usage is derived from a target": {constraints: Constraints{GetNodeCapacity: node, Floors: newFloors(100, 0)}, expected: 2300, fitsNoNode: true},
		"a pinned pod is capped at its node":     {constraints: Constraints{GetNodeCapacity: node, IsPinnedToNode: true, Floors: newFloors(100, 1100)}, expected: 1000},
		"a pinned pod below minAllowed is kept":  {constraints: Constraints{GetNodeCapacity: node, IsPinnedToNode: true}, minAllowed: 1100, expected: 100},
		"a node that other DaemonSets fill":      {constraints: Constraints{CanSchedule: func(amounts) bool { return false }}, expected: 2300, fitsNoNode: true},
		"the quota trims headroom":               {constraints: Constraints{Quota: quota, Floors: newFloors(100, 900)}, expected: 1000},
		"usage above the quota":                  {constraints: Constraints{Quota: quota, Floors: newFloors(100, 1100)}, expected: 1100, exceedsQuota: true},
		"minAllowed above the quota":             {constraints: Constraints{Quota: quota}, minAllowed: 1100, expected: 1100, exceedsQuota: true},
		"an existing pod stays within the quota": {constraints: Constraints{Quota: quota, IsExistingPod: true, Floors: newFloors(100, 1100)}, expected: 100, exceedsQuota: true},
	} {
		spec := newTargetSpec(false, amounts{2300})
		spec.Policy.ForContainer("").Min[resources.CPU] = tc.minAllowed
		actual := ComputeResources(newTestPod(newCPURequirements(100, 0)), spec, &tc.constraints)
		if request := actual.Containers[0].Requests[resources.CPU]; request != tc.expected || actual.FitsNoNode != tc.fitsNoNode || actual.ExceedsQuota != tc.exceedsQuota {
			t.Errorf("%s: actual %+v, expected request %d, FitsNoNode %t and ExceedsQuota %t", name, actual, tc.expected, tc.fitsNoNode, tc.exceedsQuota)
		}
	}
}

func TestComputeResourcesPrefersNodeThatHoldsFloors(t *testing.T) {
	getNodeCapacity := func(desired amounts) amounts {
		if desired[resources.Memory] > 1000 {
			return amounts{500, 4000}
		}
		return amounts{4000, 1000}
	}
	actual := ComputeResources(newTestPod(Requirements{}), newTargetSpec(false, amounts{2000, 1100}),
		&Constraints{GetNodeCapacity: getNodeCapacity, Floors: []Floor{{Usage: amounts{1800, 950}}}})
	if expected := (amounts{2000, 1000}); actual.Containers[0].Requests != expected || actual.FitsNoNode {
		t.Errorf("actual %+v, expected requests %v on an existing node", actual, expected)
	}
}

func TestComputeResourcesNeverCapsBelowFloors(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pod, spec, constraints := drawTestCase(t)
		constraints.LimitRanges, pod.PodLevel = LimitRanges{}, Requirements{}
		uncapped := ComputeResources(pod, spec, &Constraints{})
		for _, c := range pod.Containers {
			constraints.Floors = append(constraints.Floors, Floor{c.Requests, amounts{rapid.Int64Range(1, 5000).Draw(t, "usage")}})
		}
		for i, c := range ComputeResources(pod, spec, constraints).Containers {
			floor := constraints.Floors[i]
			if expected := min(uncapped.Containers[i].Requests[0], max(floor.Template[0], floor.Usage[0])); c.Requests[0] < expected {
				t.Fatalf("container %s has request %d, expected at least %d", c.Name, c.Requests[0], expected)
			}
		}
	})
}
