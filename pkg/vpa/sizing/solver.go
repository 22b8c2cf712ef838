package sizing

import (
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

// resourceSolver computes one resource for all containers of pod, which it modifies in place.
type resourceSolver struct {
	kind   resources.Kind
	pod    Pod
	bounds []containerBounds
	caps   CapReasons
	// isInfeasible is set when no requests satisfy the constraints. The resource is then left unchanged.
	isInfeasible bool
}

// containerBounds holds the original values and the allowed range of one resource of one container.
type containerBounds struct {
	containerIndex       int
	oldRequest, oldLimit int64
	isLimitFixed         bool
	// The request must be in [minRequest, maxRequest].
	minRequest, maxRequest int64
	// nodeFloor and quotaFloor are the requests below which the respective cap does not go.
	nodeFloor, quotaFloor int64
	// isAboveFloor is set if a ResourceQuota can give a replacement pod less than oldRequest.
	isAboveFloor bool
}

func (c *containerBounds) computeLimit(request int64) int64 {
	switch {
	case c.isLimitFixed || c.oldLimit == 0 || request == c.oldRequest:
		return c.oldLimit
	case c.oldRequest == 0:
		return request
	}
	return max(resources.Scale(c.oldLimit, request, c.oldRequest), request)
}

// computeMaxRequest returns the highest request whose scaled limit does not exceed limit. A limit of zero means unset.
func (c *containerBounds) computeMaxRequest(limit int64) int64 {
	if limit == 0 || c.isLimitFixed || c.oldRequest == 0 || c.oldLimit <= c.oldRequest {
		return resources.LimitOrMax(limit)
	}
	return resources.Scale(limit, c.oldRequest, c.oldLimit)
}

// newResourceSolver sets each container's request to its target, clamped to the per-container constraints.
func newResourceSolver(k resources.Kind, pod Pod, spec *TargetSpec, constraints *Constraints) *resourceSolver {
	s := &resourceSolver{kind: k, pod: pod}
	for i := range pod.Containers {
		container := &pod.Containers[i]
		desired := spec.GetTargetRequests(container)[k]
		if desired == 0 {
			continue
		}
		c := containerBounds{
			containerIndex: i, oldRequest: container.Requests[k], oldLimit: container.Limits[k],
			isLimitFixed: spec.Policy.ForContainer(container.Name).IsRequestsOnly, minRequest: 1, maxRequest: resources.Max,
		}
		if constraints.MinRequests != nil {
			c.minRequest = max(c.minRequest, constraints.MinRequests[i][k])
			desired = max(desired, c.minRequest)
		}
		s.applyContainerConstraints(&c, desired, &constraints.LimitRanges.Container)
		if c.minRequest <= c.maxRequest {
			c.setFloors(k, container.Name, spec, constraints)
			s.bounds = append(s.bounds, c)
			s.setRequest(&c, min(max(desired, c.minRequest), c.maxRequest))
		}
	}
	return s
}

func (s *resourceSolver) applyContainerConstraints(c *containerBounds, desired int64, allowedRange *Range) {
	k := s.kind
	narrowBounds := func(reason CapReasons, low, high int64) {
		c.minRequest, c.maxRequest = max(c.minRequest, low), min(c.maxRequest, high)
		if desired < low || desired > high {
			s.caps |= reason
		}
	}
	narrowBounds(CappedByLimitRange, allowedRange.Min[k], c.computeMaxRequest(allowedRange.Max[k]))
	narrowBounds(CappedByPodResources, 0, c.computeMaxRequest(s.pod.PodLevel.Limits[k]))
	if c.isLimitFixed {
		narrowBounds(CappedByLimit, 0, resources.LimitOrMax(c.oldLimit))
		narrowBounds(CappedByLimitRange, allowedRange.computeMinRequest(k, c.oldLimit), resources.Max)
	}
}

func (s *resourceSolver) getRequest(c *containerBounds) int64 {
	return s.pod.Containers[c.containerIndex].Requests[s.kind]
}

func (s *resourceSolver) setRequest(c *containerBounds, request int64) {
	container := &s.pod.Containers[c.containerIndex]
	container.Requests[s.kind], container.Limits[s.kind] = request, c.computeLimit(request)
}

// fitPod applies the pod-wide constraints: pod-level resources, and LimitRanges of type Pod.
func (s *resourceSolver) fitPod(allowedRange *Range) {
	k := s.kind
	s.scaleUpRequests(allowedRange.Min[k])
	podLevelMax := min(resources.LimitOrMax(s.pod.PodLevel.Requests[k]), resources.LimitOrMax(s.pod.PodLevel.Limits[k]))
	isWithinPodLevel := s.scaleDownRequests(CappedByPodResources, getMinRequest, func() bool { return s.pod.aggregateContainers().Requests[k] <= podLevelMax })
	isWithinRange := s.scaleDownRequests(CappedByLimitRange, getMinRequest, func() bool {
		total := s.pod.computeTotalResources()
		return max(total.Requests[k], total.Limits[k]) <= resources.LimitOrMax(allowedRange.Max[k])
	})
	s.isInfeasible = !isWithinPodLevel || !isWithinRange
}

func getMinRequest(c *containerBounds) int64 { return c.minRequest }

// scaleUpRequests raises all requests proportionally until their sum reaches minTotal.
func (s *resourceSolver) scaleUpRequests(minTotal int64) {
	if s.pod.computeTotalResources().Requests[s.kind] >= minTotal {
		return
	}
	s.caps |= CappedByLimitRange
	var controlledSum, uncontrolledSum int64
	for i := range s.bounds {
		controlledSum += s.getRequest(&s.bounds[i])
	}
	for _, c := range s.pod.Containers {
		if c.IsLongRunning() {
			uncontrolledSum += c.Requests[s.kind]
		}
	}
	uncontrolledSum -= controlledSum
	for i := range s.bounds {
		c := &s.bounds[i]
		s.setRequest(c, min(resources.ScaleUp(s.getRequest(c), max(minTotal-uncontrolledSum, controlledSum), controlledSum), c.maxRequest))
	}
}

// scaleDownRequests lowers all requests proportionally, by the smallest amount that makes isWithinLimit true, and none
// below getFloor. It reports whether that succeeded; if not, all requests are at their floors.
func (s *resourceSolver) scaleDownRequests(reason CapReasons, getFloor func(*containerBounds) int64, isWithinLimit func() bool) bool {
	if len(s.bounds) == 0 || isWithinLimit() {
		return true
	}
	s.caps |= reason
	initialRequests, maxInitialRequest := make([]int64, len(s.bounds)), int64(1)
	for i := range s.bounds {
		initialRequests[i] = s.getRequest(&s.bounds[i])
		maxInitialRequest = max(maxInitialRequest, initialRequests[i])
	}
	tryScale := func(scaledMaxRequest int64) bool {
		for i := range s.bounds {
			c := &s.bounds[i]
			s.setRequest(c, max(resources.Scale(initialRequests[i], scaledMaxRequest, maxInitialRequest), min(getFloor(c), initialRequests[i])))
		}
		return isWithinLimit()
	}
	feasible, infeasible := int64(0), maxInitialRequest
	for infeasible-feasible > 1 {
		if midpoint := (feasible + infeasible) / 2; tryScale(midpoint) {
			feasible = midpoint
		} else {
			infeasible = midpoint
		}
	}
	return tryScale(feasible)
}

// finalizeResources removes the defaults that applyDefaults added, and restores original if the result is infeasible.
func (s *resourceSolver) finalizeResources(original Pod, allowedRange *Range) {
	k := s.kind
	if total := s.pod.computeTotalResources(); len(s.bounds) > 0 && total.Requests[k] < allowedRange.computeMinRequest(k, total.Limits[k]) {
		s.isInfeasible = true
		s.caps |= CappedByLimitRange
	}
	final := original.Clone()
	for _, c := range s.bounds {
		if from := &s.pod.Containers[c.containerIndex]; !s.isInfeasible && from.Requests[k] > 0 {
			final.Containers[c.containerIndex].Requests[k] = from.Requests[k]
			if from.Limits[k] != c.oldLimit {
				final.Containers[c.containerIndex].Limits[k] = from.Limits[k]
			}
		}
	}
	for i, from := range final.Containers {
		to := &s.pod.Containers[i]
		to.Requests[k], to.Limits[k] = from.Requests[k], from.Limits[k]
	}
}
