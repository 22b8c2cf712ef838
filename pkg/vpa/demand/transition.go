package demand

import (
	"math"

	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

const (
	// TargetTolerance is the relative distance from the target within which a pod needs no update. It is below the
	// distance between two sizes.
	TargetTolerance = 0.05
	// overloadTolerance exceeds a horizontal autoscaler's default tolerance, within which it adds no replica.
	overloadTolerance = 0.15
)

// IsAtTarget reports whether request is within TargetTolerance of target.
func IsAtTarget(request, target int64) bool {
	return math.Abs(float64(request-target)) <= TargetTolerance*float64(target)
}

// Transition is the change of the requests behind one utilization target.
type Transition struct {
	// Replicas is the workload's desired count.
	Replicas int

	podCount int
	// lowestRequest is the sum of each container's lowest request before and after the change.
	total, lowestRequest                  int64
	isPending, isDecreasing, isUnmeasured bool
}

// AddContainer adds the containers of one name. target is zero if their request does not change.
func (t *Transition) AddContainer(pods Pods, target int64) {
	if pods.MinRequest == 0 {
		return // The horizontal autoscaler ignores a container without a request.
	}
	// The samples may predate the loss of a pod, and then lack its share.
	pods.Total = resources.Scale(pods.Total, int64(max(t.Replicas, pods.Count)), int64(pods.Count))
	t.podCount, t.total, t.isUnmeasured = max(t.podCount, pods.Count), t.total+pods.Total, t.isUnmeasured || !pods.IsMeasured
	if target == 0 {
		t.lowestRequest += pods.MinRequest
		return
	}
	t.lowestRequest += min(pods.MinRequest, target)
	t.isPending = t.isPending || !IsAtTarget(pods.MinRequest, target) || !IsAtTarget(pods.MaxRequest, target)
	t.isDecreasing = t.isDecreasing || pods.MaxRequest > target && !IsAtTarget(pods.MaxRequest, target)
}

func (t *Transition) countRequiredPods(goal Goal) int {
	return int(math.Ceil(float64(t.total) / ((1 + overloadTolerance) * goal.Utilization * float64(t.lowestRequest))))
}

// CanProceed is false while a decrease must wait for the horizontal autoscaler to add ready pods.
func (t *Transition) CanProceed(goal Goal) bool {
	return !t.isDecreasing || !t.isUnmeasured && t.podCount >= t.countRequiredPods(goal)
}

// CountMinReadyPods returns the number of pods that must stay ready during the change. At goal.MaxReplicas one pod may
// always be disrupted, since only larger pods can add capacity.
func (t *Transition) CountMinReadyPods(goal Goal) int {
	switch {
	case !t.isPending:
		return 0
	case t.isUnmeasured:
		return t.podCount
	default:
		return min(t.countRequiredPods(goal), goal.MaxReplicas-1)
	}
}
