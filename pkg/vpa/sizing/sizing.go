// Package sizing computes a pod's desired requests and limits from a recommendation and a set of constraints.
//
// ComputeResources is a pure function. Invariants:
//   - If the API server accepts the input pod, it accepts the result, unless a floor exceeds a ResourceQuota.
//   - Node capacity and ResourceQuotas trim only headroom: they lower no request below minAllowed or its Floor.
//   - The limit-to-request ratio is preserved, and no limit is added that a LimitRange would not add.
//   - A ResourceQuota caps increases, and never forces a decrease.
//   - ComputeResources is idempotent.
package sizing

import (
	"cmp"
	"slices"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/policy"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/recommender"
)

// maxIterations bounds the fixed-point iteration in ComputeResources. Two iterations nearly always suffice.
const maxIterations = 64

// CapReasons is a bit set of the reasons why a pod's requests differ from the recommendation.
type CapReasons uint8

// The bits of CapReasons.
const (
	CappedByNode CapReasons = 1 << iota
	CappedByQuota
	CappedByLimitRange
	CappedByPodResources
	// CappedByLimit means that the target exceeds a limit that is fixed by controlledValues: RequestsOnly.
	CappedByLimit
)

// ExcludedResource identifies a request that must not change, such as one that an HPA uses to compute utilization.
// Changing that would create a feedback loop between the two autoscalers.
type ExcludedResource struct {
	Resource resources.Kind
	// Container is a container name, or empty for all containers.
	Container string
}

// TargetSpec holds the inputs that determine the target requests of a workload's pods.
type TargetSpec struct {
	Policy            *policy.Policy
	Recommendation    recommender.Recommendation
	ExcludedResources []ExcludedResource
	// IncludesAllSidecars also sizes the native sidecars that no container policy names.
	IncludesAllSidecars bool
	// RunningRequests holds the running pods' requests by container name. They are the targets of ExcludedResources
	// for a new pod. It is nil for an existing pod.
	RunningRequests map[string]resources.Amounts
}

// GetTargetRequests returns the target requests of c. A resource that must not change is zero.
func (s *TargetSpec) GetTargetRequests(c *Container) resources.Amounts {
	var target resources.Amounts
	recommended, containerPolicy := s.Recommendation.ForContainer(c.Name), s.Policy.ForContainer(c.Name)
	if !c.IsLongRunning() || c.Kind == inventory.Sidecar && !s.IncludesAllSidecars && !s.Policy.HasNamedPolicy(c.Name) {
		return target
	}
	for k := range resources.KindCount {
		switch {
		case !containerPolicy.ControlledResources[k] || c.hasExplicitZero[k]:
		case s.isExcluded(k, c.Name):
			target[k] = s.RunningRequests[c.Name][k]
		case recommended != nil && recommended.Target[k] > 0:
			target[k] = containerPolicy.Clamp(k, recommended.Target[k])
		}
	}
	return target
}

func (s *TargetSpec) isExcluded(k resources.Kind, container string) bool {
	return slices.Contains(s.ExcludedResources, ExcludedResource{k, ""}) || slices.Contains(s.ExcludedResources, ExcludedResource{k, container})
}

// Constraints holds the namespace and node limits on one pod. The zero value is unconstrained.
type Constraints struct {
	LimitRanges LimitRanges
	// GetNodeCapacity returns the capacity available to the pod on the node that best fits the desired requests.
	GetNodeCapacity func(desired resources.Amounts) resources.Amounts
	// CanSchedule reports whether a node can hold requests beside all its DaemonSet pods, including those that
	// GetNodeCapacity ignores. It may be nil.
	CanSchedule func(requests resources.Amounts) bool
	// IsPinnedToNode is set if the pod can use only one node, so that a node autoscaler cannot help it.
	IsPinnedToNode bool
	// Quota is the maximum effective resources that ResourceQuotas allow the pod, or nil.
	Quota *Requirements
	// ReplacementQuota is nil for a new pod, and if no ResourceQuota applies.
	ReplacementQuota *ReplacementQuota
	// MinRequests holds lower bounds on the requests, by container index.
	MinRequests []resources.Amounts
	// Floors limits the node and quota caps, by container index. It may be nil.
	Floors []Floor
	// IsExistingPod leaves a resource unchanged if its floor exceeds Quota. A new pod gets the floor.
	IsExistingPod bool
}

// Result is a pod with its desired resources.
type Result struct {
	Pod
	// Caps holds, for each resource, the reasons why the requests differ from the recommendation.
	Caps [resources.KindCount]CapReasons
	// FitsNoNode is set if no existing node can hold the pod, so that it needs a node autoscaler to add one.
	FitsNoNode bool
	// ExceedsQuota is set if a ResourceQuota may reject the pod's replacement, or lower a request that must not decrease.
	ExceedsQuota bool
}

// ComputeResources returns pod with the requests and limits that are closest to spec within constraints.
func ComputeResources(pod Pod, spec *TargetSpec, constraints *Constraints) Result {
	result := solveOnce(pod, spec, constraints)
	if result.Caps == [resources.KindCount]CapReasons{} {
		return result
	}
	// Iterate to a fixed point: a limit that was rounded down can allow a slightly higher request.
	for range maxIterations {
		next := solveOnce(result.Pod, spec, constraints)
		if next.HasSameResources(result.Pod) {
			break
		}
		result.Pod = next.Pod
	}
	return result
}

func solveOnce(pod Pod, spec *TargetSpec, constraints *Constraints) Result {
	result := Result{Pod: applyDefaults(pod, constraints.LimitRanges.Default)}
	var solvers [resources.KindCount]*resourceSolver
	for k := range resources.KindCount {
		solvers[k] = newResourceSolver(k, result.Pod, spec, constraints)
		solvers[k].fitPod(&constraints.LimitRanges.Pod)
	}
	result.FitsNoNode = !fitNode(result.Pod, solvers, constraints)
	for k, solver := range solvers {
		if constraints.Quota != nil && !solver.fitQuota(constraints.Quota) {
			result.ExceedsQuota = true
			solver.isInfeasible = solver.isInfeasible || constraints.IsExistingPod
		}
		if constraints.ReplacementQuota != nil && !solver.canReplacePod(constraints.ReplacementQuota) {
			result.ExceedsQuota = true
		}
		solver.finalizeResources(pod, &constraints.LimitRanges.Pod)
		result.Caps[k] = solver.caps
	}
	if constraints.CanSchedule != nil && !result.FitsNoNode {
		result.FitsNoNode = !constraints.CanSchedule(result.ComputeEffectiveResources().Requests)
	}
	return result
}

// applyDefaults returns a copy of pod with the LimitRange defaults set. If another webhook injected a container, the
// API server applies them only after this webhook has run.
func applyDefaults(pod Pod, defaults Requirements) Pod {
	pod = pod.Clone()
	for i := range pod.Containers {
		c := &pod.Containers[i]
		for k := range resources.KindCount {
			c.Requests[k] = cmp.Or(c.Requests[k], defaults.Requests[k])
			c.Limits[k] = cmp.Or(c.Limits[k], defaults.Limits[k])
		}
	}
	return pod
}
