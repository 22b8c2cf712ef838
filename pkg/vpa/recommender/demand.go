package recommender

import (
	"encoding/json"
	"slices"
	"time"

	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/demand"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/policy"
)

const (
	// DemandAnnotation holds the demand.History of CPU and of memory, as a JSON array.
	DemandAnnotation = "autoscaling.plimsoll.dev/demand"
	// demandRetention is how long demand is kept after its last sample.
	demandRetention = 8 * 24 * time.Hour
	// memoryHeadroom keeps memory that does not depend on the load below the utilization target.
	memoryHeadroom = 1.25
)

// ObserveDemand records a sample of the container's usage summed over an unknown number of pods.
func (h *History) ObserveDemand(sample Sample) { h.ObservePodDemand(sample, 0) }

// ObservePodDemand records a sample of the container's usage summed over podCount pods.
func (h *History) ObservePodDemand(sample Sample, podCount int) {
	for k, total := range sample.Usage {
		h.getOrCreateDemand()[k].Observe(sample.Timestamp, sample.Window, total, podCount)
	}
}

func (h *History) getOrCreateDemand() *[resources.KindCount]demand.History {
	if h.demand == nil {
		h.demand = new([resources.KindCount]demand.History)
	}
	return h.demand
}

// SizeFromDemand replaces resource k of c, the result of Recommend, with the request at which the usual peak needs
// goal.PreferredReplicas. The resource is zero while the pods' request is unknown.
func (h *History) SizeFromDemand(c *Container, k resources.Kind, containerCount int, containerPolicy *policy.Container, goal demand.Goal, pods demand.Pods, now time.Time) {
	limits := demand.Limits{
		Clamp:         func(request int64) int64 { return ClampRequest(request, k, containerCount, containerPolicy) },
		DecreaseFloor: demand.ComputeUndilutedRequest(goal.Utilization, pods.UnusedSiblingRequest),
	}
	if k == resources.Memory {
		// A process rarely returns memory when its load falls.
		limits.DecreaseFloor = max(limits.DecreaseFloor, resources.Truncate(memoryHeadroom*float64(resources.LimitOrMax(h.highMemoryPeak))/goal.Utilization))
		limits.MinRequest = c.OOMRaise.RequiredBytes
	}
	c.SetFixedTarget(k, h.getOrCreateDemand()[k].Resize(now, goal, pods, limits))
	if limits.MinRequest < c.Target[k] {
		h.basis[k].Bound = v1alpha1.BoundPreferredReplicas
	}
}

// ClampRequest applies the pod minimum, the rounding and the policy to a request for resource k.
func ClampRequest(request int64, k resources.Kind, containerCount int, containerPolicy *policy.Container) int64 {
	e := estimator{k, containerPolicy, containerCount}
	return containerPolicy.Clamp(k, e.roundUp(max(request, e.getMinAmount())))
}

// SetFixedTarget sets the target of resource k, with bounds so narrow that every pod is updated to it.
func (c *Container) SetFixedTarget(k resources.Kind, request int64) {
	c.Target[k], c.UncappedTarget[k] = request, request
	c.LowerBound[k], c.UpperBound[k] = resources.Truncate(float64(request)*(1-demand.TargetTolerance)), resources.Truncate(float64(request)*(1+demand.TargetTolerance))
}

// ReleaseSize forgets the request that SizeFromDemand chose for resource k, and drops demand that has expired.
func (h *History) ReleaseSize(k resources.Kind, now time.Time) {
	if h.demand == nil {
		return
	}
	h.demand[k].Sizing = demand.Sizing{}
	isInUse := func(d demand.History) bool {
		return d.Sizing != demand.Sizing{} || now.Sub(time.Unix(d.SampledAt, 0)) <= demandRetention
	}
	if !slices.ContainsFunc(h.demand[:], isInUse) {
		h.demand = nil
	}
}

func (h *History) mergeDemand(other *History) {
	if other.demand != nil {
		for k := range other.demand {
			h.getOrCreateDemand()[k].Merge(&other.demand[k])
		}
	}
}

func (h *History) saveDemand(checkpoint *vpav1.VerticalPodAutoscalerCheckpoint) error {
	if h.demand == nil {
		delete(checkpoint.Annotations, DemandAnnotation)
		return nil
	}
	return setJSONAnnotation(checkpoint, DemandAnnotation, h.demand)
}

// loadDemand ignores a missing or malformed annotation. The request is then held until new history exists.
func (h *History) loadDemand(checkpoint *vpav1.VerticalPodAutoscalerCheckpoint) {
	var saved [resources.KindCount]demand.History
	if json.Unmarshal([]byte(checkpoint.Annotations[DemandAnnotation]), &saved) == nil && saved[resources.CPU].IsValid() && saved[resources.Memory].IsValid() {
		h.demand = &saved
	}
}
