package sizing

import (
	"cmp"
	"slices"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

// ApplyBoost returns pod with the start-up boosts of spec.Policy, as far as constraints allow, and a record of each. It
// raises only CPU, and only so that EndBoost can revert it in place. isEligible selects containers by name.
func ApplyBoost(pod Pod, spec *TargetSpec, constraints *Constraints, isEligible func(container string) bool) (Pod, []inventory.Boost) {
	const k = resources.CPU
	s := &resourceSolver{kind: k, pod: applyDefaults(pod, constraints.LimitRanges.Default)}
	for i := range pod.Containers {
		container := &s.pod.Containers[i]
		// A resize cannot remove a request, so a container without one is not boosted.
		if pod.Containers[i].Requests[k] == 0 || !spec.canBoost(container) || !isEligible(container.Name) {
			continue
		}
		containerPolicy, base, limit := spec.Policy.ForContainer(container.Name), container.Requests[k], container.Limits[k]
		c := containerBounds{
			containerIndex: i, oldRequest: base, oldLimit: limit, isLimitFixed: containerPolicy.IsRequestsOnly,
			minRequest: base, maxRequest: resources.LimitOrMax(spec.Policy.MaxCPUBoost),
		}
		if c.isLimitFixed && limit > 0 {
			// A request equal to the limit could make the pod Guaranteed, and a resize cannot change the QoS class.
			c.maxRequest = min(c.maxRequest, limit-1)
		}
		boost := containerPolicy.StartupBoost
		s.addContainer(c, resources.Scale(base, max(boost.Factor, 1), 1)+boost.Quantity, &constraints.LimitRanges.Container)
	}
	s.fitPod(&constraints.LimitRanges.Pod)
	if !s.scaleDownRequests(CappedByNode|CappedByQuota, getMinRequest, func() bool { return s.canAdmitBoost(constraints) }) {
		return pod, nil
	}
	s.finalizeResources(pod, &constraints.LimitRanges.Pod)
	var boosts []inventory.Boost
	for _, c := range s.bounds {
		if request := s.getRequest(&c); request > c.oldRequest {
			boosts = append(boosts, inventory.Boost{
				Container: pod.Containers[c.containerIndex].Name, BaseRequest: c.oldRequest, BaseLimit: c.oldLimit, BoostedRequest: request,
			})
		}
	}
	if boosts == nil {
		return pod, nil
	}
	return s.pod, boosts
}

func (s *TargetSpec) canBoost(c *Container) bool {
	containerPolicy := s.Policy.ForContainer(c.Name)
	isSized := c.Kind == inventory.Regular || c.Kind == inventory.Sidecar && (s.IncludesAllSidecars || s.Policy.HasNamedPolicy(c.Name))
	return isSized && containerPolicy.StartupBoost.IsEnabled() && !containerPolicy.IsOff() && !c.hasExplicitZero[resources.CPU]
}

// addContainer sets a container's request to desired, within c and allowedRange. It skips the container if those
// exclude each other.
func (s *resourceSolver) addContainer(c containerBounds, desired int64, allowedRange *Range) {
	if s.applyContainerConstraints(&c, desired, allowedRange); c.minRequest <= c.maxRequest {
		s.bounds = append(s.bounds, c)
		s.setRequest(&c, min(max(desired, c.minRequest), c.maxRequest))
	}
}

// canAdmitBoost reports whether the pod fits the quota and an existing node. Unlike a recommendation, a boost has no
// floor for which it may exceed either.
func (s *resourceSolver) canAdmitBoost(constraints *Constraints) bool {
	requests := s.pod.ComputeEffectiveResources().Requests
	return (constraints.Quota == nil || s.isWithinQuota(constraints.Quota)) &&
		(constraints.GetNodeCapacity == nil || constraints.GetNodeCapacity(requests).IsAtLeast(requests)) &&
		(constraints.CanSchedule == nil || constraints.CanSchedule(requests))
}

// RemoveBoosts returns pod with the base CPU of each boost that findBoost returns for a container name. It raises
// nothing.
func RemoveBoosts(pod Pod, findBoost func(container string) *inventory.Boost) Pod {
	const k = resources.CPU
	pod = pod.Clone()
	for i := range pod.Containers {
		c := &pod.Containers[i]
		if boost := findBoost(c.Name); boost != nil && c.IsLongRunning() && boost.BaseRequest > 0 && boost.BaseRequest < c.Requests[k] {
			c.Requests[k], c.Limits[k] = boost.BaseRequest, min(resources.LimitOrMax(boost.BaseLimit), c.Limits[k])
		}
	}
	return pod
}

// EndBoosts returns pod without the boosts that findBoost returns. Each of those containers gets its CPU request in
// targets, or else its base request. The result raises nothing and has the same QoS class, so any node can apply it.
// A request falls by at least 1m, because the change is what records the end of the boost.
func EndBoosts(pod Pod, findBoost func(container string) *inventory.Boost, targets map[string]int64, limitRanges *LimitRanges) Pod {
	const k = resources.CPU
	s := &resourceSolver{kind: k, pod: RemoveBoosts(pod, findBoost)}
	for i, boosted := range pod.Containers {
		boost, base := findBoost(boosted.Name), &s.pod.Containers[i]
		if boost == nil || !boosted.IsLongRunning() {
			continue
		}
		s.addContainer(containerBounds{
			containerIndex: i, oldRequest: base.Requests[k], oldLimit: base.Limits[k], minRequest: 1, maxRequest: boosted.Requests[k] - 1,
			isLimitFixed: boost.BaseLimit == 0 || boost.BaseLimit == boosted.Limits[k],
		}, cmp.Or(targets[boosted.Name], base.Requests[k]), &limitRanges.Container)
	}
	s.scaleUpRequests(limitRanges.Pod.Min[k])
	for i, boosted := range pod.Containers {
		s.pod.Containers[i].preserveQOSClass(&boosted)
	}
	if targets != nil && !s.pod.meetsMinCPU(limitRanges) {
		return EndBoosts(pod, findBoost, nil, limitRanges)
	}
	return s.pod
}

// AvoidBoostedRequest lowers by 1m a CPU request of c that equals the one of boost, which has ended, so that the
// container does not appear boosted again. current holds the container's resources before the resize to c.
func (c *Container) AvoidBoostedRequest(boost *inventory.Boost, current *Container) {
	const k = resources.CPU
	if request := c.Requests[k]; request == boost.BoostedRequest && request > 1 {
		bounds := containerBounds{oldRequest: current.Requests[k], oldLimit: current.Limits[k], isLimitFixed: c.Limits[k] == current.Limits[k]}
		c.Requests[k], c.Limits[k] = request-1, bounds.computeLimit(request-1)
	}
}

// meetsMinCPU reports whether the CPU requests satisfy the minimums and the limit-to-request ratios of limitRanges.
func (p Pod) meetsMinCPU(limitRanges *LimitRanges) bool {
	isBelowRange := func(r Requirements, allowedRange *Range) bool {
		return r.Requests[resources.CPU] < allowedRange.computeMinRequest(resources.CPU, r.Limits[resources.CPU])
	}
	return !isBelowRange(p.computeTotalResources(), &limitRanges.Pod) &&
		!slices.ContainsFunc(p.Containers, func(c Container) bool { return isBelowRange(c.Requirements, &limitRanges.Container) })
}

// preserveQOSClass keeps the CPU request of c equal to its limit if that of boosted is, and below it otherwise.
func (c *Container) preserveQOSClass(boosted *Container) {
	const k = resources.CPU
	switch boostedLimit := boosted.Limits[k]; {
	case boostedLimit == 0:
	case boosted.Requests[k] < boostedLimit:
		c.Limits[k] = min(max(c.Limits[k], c.Requests[k]+1), boostedLimit)
	case c.Limits[k] >= boostedLimit:
		c.Requirements = boosted.Requirements
	default:
		c.Limits[k] = c.Requests[k]
	}
}
