package demand

import (
	"math"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

const (
	// The request changes when the ideal one is higher by increaseThreshold, or when it exceeds the ideal one by
	// decreaseThreshold. The range between them spans more than one size and less than two.
	increaseThreshold = 0.05
	decreaseThreshold = 0.15
	// changeInterval is the minimum time between changes, and the history that an increase requires.
	changeInterval = time.Hour
	// maxFactor limits each change. Pods get equal load whatever their size, so sizes must not be far apart.
	maxFactor = 2.0
	// maxLoadedFactor limits a decrease that needs more replicas, because the first small pods get a full share of the load.
	maxLoadedFactor = 4.0 / 3
	// minRequestPerIdleUsage keeps idle usage at half of the utilization target. Above that, the two loops are unstable.
	minRequestPerIdleUsage = 2
	// runawayReplicaFactor is the multiple of the preferred replicas that a decrease is not expected to cause.
	runawayReplicaFactor = 2
	// minRunawayReplicas is the least excess over the preferred replicas that is a runaway. A spare replica is none.
	minRunawayReplicas = 3
	// idleUsageTTL ends the effect of a surge that was taken for a runaway.
	idleUsageTTL = 28 * 24 * time.Hour
	// learningPeriod is the start of the history in which samples of a much smaller request are discarded.
	learningPeriod = 6 * time.Hour
)

// Sizing is the state of a request that Resize controls.
type Sizing struct {
	Request int64 `json:"request"`
	// ChangedAt is in Unix seconds, and zero until Resize has changed the request.
	ChangedAt   int64 `json:"changedAt,omitempty"`
	IsDecreased bool  `json:"decreased,omitempty"`
	// IdleUsage is an upper bound of a pod's usage without load. It is zero until a decrease has made the replicas run away.
	IdleUsage int64 `json:"idleUsage,omitempty"`
	// RunawayAt is when IdleUsage was set, in Unix seconds.
	RunawayAt int64 `json:"runawayAt,omitempty"`
}

// Goal holds the horizontal autoscaler's parameters.
type Goal struct {
	// Utilization is the target as a fraction of the request.
	Utilization                    float64
	PreferredReplicas, MaxReplicas int
	// IsPaused is set while the replicas would not follow a change of the request.
	IsPaused bool
}

// Pods describes one resource of one container name in the pods that are ready.
type Pods struct {
	Count                  int
	MinRequest, MaxRequest int64
	// Total is the current usage, if IsMeasured.
	Total      int64
	IsMeasured bool
	// UnusedSiblingRequest is the argument of ComputeUndilutedRequest.
	UnusedSiblingRequest int64
}

// Limits holds the vertical autoscaler's constraints.
type Limits struct {
	// Clamp returns the allowed request that is nearest to request.
	Clamp func(request int64) int64
	// DecreaseFloor stops a decrease, and causes no increase.
	DecreaseFloor int64
	// MinRequest applies at once, without hysteresis.
	MinRequest int64
}

// Resize returns the request that the pods should have at time now, or zero if it is unknown.
func (h *History) Resize(now time.Time, goal Goal, pods Pods, limits Limits) int64 {
	s := &h.Sizing
	if s.ChangedAt == 0 && pods.MaxRequest > 0 {
		s.Request = pods.MaxRequest
	}
	if s.Request == 0 {
		return 0
	}
	request := s.Request
	if goal.IsPaused && s.IsDecreased {
		request = max(request, pods.MaxRequest) // New pods must not get a decrease that still waits for replicas.
	} else if !goal.IsPaused && pods.IsMeasured && pods.MinRequest > 0 {
		h.detectRunaway(now, goal, pods)
		request = h.computeNextRequest(now, goal, pods, limits)
	}
	if request = limits.Clamp(max(request, limits.MinRequest)); request != s.Request {
		s.Request, s.ChangedAt, s.IsDecreased = request, now.Unix(), request < s.Request
	}
	return request
}

// detectRunaway sets IdleUsage if the replicas that a decrease added have not lowered the usage of each pod.
func (h *History) detectRunaway(now time.Time, goal Goal, pods Pods) {
	s, podUsage := &h.Sizing, pods.Total/int64(pods.Count)
	isOverloaded := float64(podUsage) > (1+overloadTolerance)*goal.Utilization*float64(s.Request)
	hasTooManyPods := pods.Count >= max(runawayReplicaFactor*goal.PreferredReplicas, goal.PreferredReplicas+minRunawayReplicas) || pods.Count >= goal.MaxReplicas && isOverloaded
	if s.IsDecreased && hasTooManyPods && now.Sub(time.Unix(s.ChangedAt, 0)) < changeInterval {
		_, lowestPodUsage := h.findExtremes()
		s.IdleUsage, s.RunawayAt = min(resources.LimitOrMax(lowestPodUsage), podUsage), now.Unix()
	} else if now.Sub(time.Unix(s.RunawayAt, 0)) > idleUsageTTL {
		s.IdleUsage, s.RunawayAt = 0, 0
	}
}

func (h *History) computeNextRequest(now time.Time, goal Goal, pods Pods, limits Limits) int64 {
	// The highest total of the history must fit maxReplicas. A request below this floor is raised without delay.
	floor := max(float64(h.FindMaxTotal())/float64(goal.MaxReplicas), float64(minRequestPerIdleUsage*h.Sizing.IdleUsage)) / goal.Utilization
	ideal := max(float64(h.ComputeUsualPeak())/(goal.Utilization*float64(goal.PreferredReplicas)), floor, float64(min(limits.DecreaseFloor, h.Sizing.Request)), 1)
	current, goalSize := h.Sizing.Request, roundUpToSize(ideal/(1+increaseThreshold/2))
	isDue := now.Sub(time.Unix(h.Sizing.ChangedAt, 0)).Abs() >= changeInterval
	switch {
	case floor > (1+increaseThreshold)*float64(current), ideal > (1+increaseThreshold)*float64(current) && isDue && h.Length() >= changeInterval:
		next := max(current, min(goalSize, roundDownToSize(float64(pods.MinRequest)*maxFactor)))
		if limits.Clamp(next) > current && next < goalSize && h.Length() < learningPeriod {
			// The totals include the idle usage of far too many pods. Only the highest is kept, for the floor.
			h.HighestSteps, h.openStep = h.HighestSteps[:min(len(h.HighestSteps), 1)], accumulator{}
		}
		return next
	case ideal < float64(current)/(1+decreaseThreshold) && isDue && len(h.Days) > 0:
		// The current replicas can absorb a decrease by unusedFactor.
		unusedFactor := goal.Utilization * float64(pods.MaxRequest) * float64(pods.Count) / float64(max(pods.Total, 1))
		next := roundUpToSize(float64(pods.MaxRequest) / min(max(unusedFactor, maxLoadedFactor), maxFactor))
		// With coarse rounding, such as to whole cores, the smallest possible decrease exceeds the factor.
		for next > goalSize && limits.Clamp(next) >= pods.MaxRequest {
			next = min(next-1, roundDownToSize(float64(next)*0.95))
		}
		return min(current, max(goalSize, next))
	default:
		return current
	}
}

// ComputeUndilutedRequest returns the lowest request at which a container can still trigger a pod-wide utilization target
// before it reaches that request. unusedRequest is what the pod's other containers lack to be at the target; this
// container must use it in their place.
func ComputeUndilutedRequest(utilization float64, unusedRequest int64) int64 {
	const minExcess = 0.02
	excess := max(min(utilization/4, (1-(1+overloadTolerance)*utilization)/2), minExcess)
	return resources.Truncate(float64(unusedRequest) / excess)
}

// Requests are chosen from a fixed geometric series of sizes. Two workloads with the same demand therefore end at most
// one size apart, whatever their initial requests. roundingSlack absorbs the rounding of a size to an integer.
const (
	sizesPerDoubling = 6
	roundingSlack    = 0.1
)

func roundUpToSize(amount float64) int64 {
	return computeSize(math.Ceil(math.Log2(amount)*sizesPerDoubling - roundingSlack))
}

func roundDownToSize(amount float64) int64 {
	return computeSize(math.Floor(math.Log2(amount)*sizesPerDoubling + roundingSlack))
}

func computeSize(index float64) int64 {
	return max(resources.Truncate(math.Round(math.Exp2(index/sizesPerDoubling))), 1)
}
