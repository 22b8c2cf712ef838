package updater

import (
	"math"
	"slices"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/podinfo"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/policy"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/sizing"
)

const (
	// ShortHistoryThreshold is the history length below which no pod is disrupted to lower its requests.
	ShortHistoryThreshold = time.Hour
	// constrainedTolerance is the relative difference from a constrained target within which a request is acceptable.
	constrainedTolerance = 0.1
)

// UpdateReason is the reason to update a pod. A higher value has a higher priority.
type UpdateReason uint8

// The values of UpdateReason.
const (
	NoUpdate UpdateReason = iota
	Drifted
	TooLarge
	TooSmall
	OutOfMemory
)

func (r UpdateReason) String() string {
	return [...]string{
		NoUpdate:    "its requests match the recommendation",
		Drifted:     "its requests have drifted from the recommendation",
		TooLarge:    "a request is above the recommended range",
		TooSmall:    "a request is below the recommended range",
		OutOfMemory: "it ran out of memory",
	}[r]
}

// podChange holds a pod's current and desired resources.
type podChange struct {
	pod        *Pod
	targetSpec *sizing.TargetSpec
	from, to   sizing.Pod
	caps       [resources.KindCount]sizing.CapReasons
	// fitsNoNode and exceedsQuota describe to, as in sizing.Result.
	fitsNoNode, exceedsQuota bool
	// isDisruptive is set if the change restarts a container or replaces the pod.
	isDisruptive bool
}

// requestChange is the change to one resource of one container that has a target.
type requestChange struct {
	container              string
	kind                   resources.Kind
	from, to               int64
	lowerBound, upperBound int64
	historyLength          time.Duration
	isAboveMaxAllowed      bool
}

func (c *podChange) iterateRequests(yield func(requestChange) bool) {
	for i := range c.from.Containers {
		container := &c.from.Containers[i]
		for k, target := range c.targetSpec.GetTargetRequests(container) {
			if target == 0 {
				continue
			}
			kind, recommended, containerPolicy := resources.Kind(k), c.targetSpec.Recommendation.ForContainer(container.Name), c.targetSpec.Policy.ForContainer(container.Name)
			request := requestChange{
				container: container.Name, kind: kind, from: container.Requests[k], to: c.to.Containers[i].Requests[k],
				lowerBound: containerPolicy.Clamp(kind, recommended.LowerBound[k]), upperBound: containerPolicy.Clamp(kind, resources.LimitOrMax(recommended.UpperBound[k])),
				historyLength: recommended.HistoryLength, isAboveMaxAllowed: container.Requests[k] > resources.LimitOrMax(containerPolicy.Max[k]),
			}
			if tolerance := int64(constrainedTolerance * float64(request.to)); request.to < target {
				request.lowerBound = min(request.lowerBound, request.to-tolerance)
			} else if request.to > target {
				request.upperBound = max(request.upperBound, request.to+tolerance)
			}
			if !yield(request) {
				return
			}
		}
	}
}

// discountOOMRaise returns the part of request that can justify c. An OOM kill justifies disrupting only the killed
// container's pod: no other pod is disrupted to apply the raise, and none to revert it.
func (c *podChange) discountOOMRaise(request requestChange, now time.Time) requestChange {
	raise := c.targetSpec.Recommendation.ForContainer(request.container).OOMRaise
	if !c.isDisruptive || request.kind != resources.Memory || !raise.IsPresent() {
		return request
	}
	containerPolicy := c.targetSpec.Policy.ForContainer(request.container)
	isOOMKilled := slices.ContainsFunc(podinfo.FromPodRecord(c.pod.Record).OOMKills(), func(oomKill podinfo.OOMKill) bool {
		return oomKill.Container == request.container && now.Sub(oomKill.At) <= containerPolicy.PeakInterval
	})
	switch {
	case request.to > request.from && !isOOMKilled:
		request.to = min(request.to, max(request.from, containerPolicy.Clamp(request.kind, raise.UsageTarget)))
		request.lowerBound = min(request.lowerBound, containerPolicy.Clamp(request.kind, raise.UsageLowerBound))
	case request.to < request.from && !request.isAboveMaxAllowed && c.pod.isScheduled() && raise.ExplainsRequest(request.from, c.pod.Record.CreatedAt.Time()):
		request.to = request.from
	}
	return request
}

func (c *podChange) classifyChange(now time.Time) UpdateReason {
	reason := NoUpdate
	for request := range c.iterateRequests {
		request = c.discountOOMRaise(request, now)
		switch {
		case request.to > request.from && request.kind == resources.Memory && c.hasRecentOOMKill(request.container, now):
			return OutOfMemory
		case request.to > request.from && (request.from == 0 || request.from < request.lowerBound):
			reason = max(reason, TooSmall)
		case request.to < request.from && c.isTooLarge(request):
			reason = max(reason, TooLarge)
		}
	}
	if reason == NoUpdate && c.hasDrifted(now) {
		return Drifted
	}
	return reason
}

func (c *podChange) hasRecentOOMKill(container string, now time.Time) bool {
	threshold := c.targetSpec.Policy.EvictAfterOOM
	return slices.ContainsFunc(podinfo.FromPodRecord(c.pod.Record).OOMKills(), func(oomKill podinfo.OOMKill) bool {
		return oomKill.Container == container && now.Sub(oomKill.At) < threshold && (oomKill.RunDuration < threshold || !c.isDisruptive)
	})
}

func (c *podChange) isTooLarge(request requestChange) bool {
	isUnschedulable := !c.pod.isScheduled() && !c.fitsNoNode && c.caps[request.kind]&sizing.CappedByNode != 0
	return isUnschedulable || request.from > request.upperBound && (!c.isDisruptive || request.isAboveMaxAllowed || request.historyLength >= ShortHistoryThreshold)
}

// hasDrifted reports whether the requests differ from the target by UpdateThreshold, and the pod's age is at least
// MinAgeForDriftUpdate. A decrease also requires that much history. An increase without disruption has no minimum age.
func (c *podChange) hasDrifted(now time.Time) bool {
	minAge := c.targetSpec.Policy.MinAgeForDriftUpdate
	isOldEnough := c.pod.Record.StartTime != 0 && now.Sub(c.pod.Record.StartTime.Time()) >= minAge
	drift := c.sumRelativeChange(func(request requestChange) int64 {
		delta := c.discountOOMRaise(request, now).to - request.from
		if delta > 0 && (isOldEnough || !c.isDisruptive) || isOldEnough && request.historyLength >= max(minAge, ShortHistoryThreshold) {
			return delta
		}
		return 0
	})
	return drift > 0 && drift >= c.targetSpec.Policy.UpdateThreshold
}

// sumRelativeChange returns the relative change of the pod's total request, summed over CPU and memory. getDelta
// returns the amount by which a request counts as changed.
func (c *podChange) sumRelativeChange(getDelta func(requestChange) int64) float64 {
	var before, delta resources.Amounts
	for request := range c.iterateRequests {
		before[request.kind] += request.from
		delta[request.kind] += getDelta(request)
	}
	var sum float64
	for k := range resources.KindCount {
		sum += math.Abs(float64(delta[k])) / float64(max(before[k], 1))
	}
	return sum
}

func (c *podChange) computeRelativeChange() float64 {
	return c.sumRelativeChange(func(request requestChange) int64 { return request.to - request.from })
}

// requiresRestart reports whether an in-place resize to c.to restarts a container.
func (c *podChange) requiresRestart() bool {
	for request := range c.iterateRequests {
		if request.from != request.to && podinfo.FromPodRecord(c.pod.Record).IsRestartedByResize(request.container, request.kind) {
			return true
		}
	}
	return false
}

// meetsEvictionRequirements reports whether any container satisfies every eviction requirement, or has an unset
// request. An OOM raise counts only for the killed container.
func (c *podChange) meetsEvictionRequirements(now time.Time) bool {
	deltasByContainer := map[string]resources.Amounts{}
	for request := range c.iterateRequests {
		deltas := deltasByContainer[request.container]
		deltas[request.kind] = c.discountOOMRaise(request, now).to - request.from
		deltasByContainer[request.container] = deltas
	}
	return slices.ContainsFunc(c.from.Containers, func(from sizing.Container) bool {
		deltas, hasTarget := deltasByContainer[from.Name]
		isUnmet := func(r policy.EvictionRequirement) bool {
			for k, isListed := range r.Resources {
				if isListed && deltas[k] != 0 && r.IsTargetHigher == (deltas[k] > 0) {
					return false
				}
			}
			return true
		}
		return hasTarget && (!from.Requests.IsAtLeast(resources.Amounts{1, 1}) || !slices.ContainsFunc(c.targetSpec.Policy.EvictionRequirements, isUnmet))
	})
}
