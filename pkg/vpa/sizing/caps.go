package sizing

import (
	"slices"

	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

// Floor holds the amounts below which node capacity and ResourceQuotas do not lower a container's requests. It never
// raises a request above its target.
type Floor struct {
	// Template holds the requests in the pod template.
	Template resources.Amounts
	// Usage is the highest recent usage of the workload's containers of this name, or zero if it is unknown.
	Usage resources.Amounts
}

// ReplacementQuota holds the effective resources that ResourceQuotas leave once a pod is evicted.
type ReplacementQuota struct {
	// Total is all that is left. Share is the part of one pod, if the workload's missing replicas get equal parts.
	Total, Share Requirements
}

func (c *containerBounds) setFloors(k resources.Kind, container string, spec *TargetSpec, constraints *Constraints) {
	if spec.isExcluded(k, container) {
		c.nodeFloor, c.quotaFloor = resources.Max, resources.Max // Any cap would change the HPA's utilization.
		return
	}
	var floor Floor
	if constraints.Floors != nil {
		floor = constraints.Floors[c.containerIndex]
	}
	configured := max(spec.Policy.ForContainer(container).Min[k], floor.Template[k])
	c.nodeFloor = max(c.minRequest, configured)
	c.isAboveFloor = c.oldRequest > max(configured, floor.Usage[k])
	if c.quotaFloor = max(configured, floor.Usage[k], c.oldRequest); c.quotaFloor > 0 {
		c.quotaFloor = max(c.quotaFloor, c.minRequest)
	}
	switch {
	case constraints.IsPinnedToNode: // The usage may be that of a pod on a larger node.
	case constraints.Floors != nil && floor.Usage == resources.Amounts{}:
		c.nodeFloor = max(c.nodeFloor, estimateUsage(k, container, spec))
	default:
		c.nodeFloor = max(c.nodeFloor, floor.Usage[k])
	}
}

// estimateUsage returns the usage on which the recommendation for container is based: its target without the safety margin.
func estimateUsage(k resources.Kind, container string, spec *TargetSpec) int64 {
	recommended := spec.Recommendation.ForContainer(container)
	return resources.Truncate(float64(max(recommended.Target[k], recommended.UncappedTarget[k])) / (1 + spec.Policy.ForContainer(container).Defaults.MarginFraction))
}

// fitNode lowers the requests of pod to the capacity of the node that fits best. If no node can hold the floors, it
// leaves the requests uncapped and returns false.
func fitNode(pod Pod, solvers [resources.KindCount]*resourceSolver, constraints *Constraints) bool {
	if constraints.GetNodeCapacity == nil {
		return true
	}
	desired := pod.ComputeEffectiveResources().Requests
	capacity := constraints.GetNodeCapacity(desired)
	if capacity.IsAtLeast(desired) {
		return true
	}
	if floor := computeNodeFloor(pod, solvers); !capacity.IsAtLeast(floor) && !constraints.IsPinnedToNode {
		if capacity = constraints.GetNodeCapacity(floor); !capacity.IsAtLeast(floor) {
			return false
		}
	}
	for k, s := range solvers {
		getFloor := func(c *containerBounds) int64 { return c.nodeFloor }
		if !s.scaleDownRequests(CappedByNode, getFloor, func() bool { return pod.ComputeEffectiveResources().Requests[k] <= capacity[k] }) {
			s.isInfeasible = true
		}
	}
	return true
}

// computeNodeFloor returns the lowest effective requests to which node capacity may cap pod.
func computeNodeFloor(pod Pod, solvers [resources.KindCount]*resourceSolver) resources.Amounts {
	pod = pod.Clone()
	for k, s := range solvers {
		for _, c := range s.bounds {
			request := &pod.Containers[c.containerIndex].Requests[k]
			*request = min(*request, c.nodeFloor)
		}
	}
	return pod.ComputeEffectiveResources().Requests
}

// fitQuota caps increases at quota. It never lowers a request below its original value, even if the pod exceeds quota.
// It returns false if the floors raise the pod above both quota and its original resources.
func (s *resourceSolver) fitQuota(quota *Requirements) bool {
	getFloor := func(c *containerBounds) int64 { return c.quotaFloor }
	if s.scaleDownRequests(CappedByQuota, getFloor, func() bool { return s.isWithinQuota(quota) }) {
		return true
	}
	var increase int64
	for i := range s.bounds {
		increase += s.getRequest(&s.bounds[i]) - s.bounds[i].oldRequest
	}
	return increase <= 0
}

func (s *resourceSolver) isWithinQuota(quota *Requirements) bool {
	effective := s.pod.ComputeEffectiveResources()
	return effective.Requests[s.kind] <= quota.Requests[s.kind] && effective.Limits[s.kind] <= quota.Limits[s.kind]
}

// canReplacePod reports whether quota admits a replacement pod, and lowers none of the requests that must not decrease.
func (s *resourceSolver) canReplacePod(quota *ReplacementQuota) bool {
	canBeLowered := func(c containerBounds) bool { return c.isAboveFloor && s.getRequest(&c) >= c.oldRequest }
	return s.isWithinQuota(&quota.Total) && (s.isWithinQuota(&quota.Share) || !slices.ContainsFunc(s.bounds, canBeLowered))
}
