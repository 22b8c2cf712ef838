package updater

import (
	"cmp"
	"slices"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/podinfo"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/recommender"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/sizing"
)

// computeInPlaceChange returns the resources that can safely be set on a running pod. Unless canRestart is set, it
// excludes resources whose resizePolicy restarts the container.
func (p *planner) computeInPlaceChange(pod *Pod, canRestart bool) *podChange {
	from, targetSpec, constraints := getActualResources(pod.Record, &p.workload.TargetSpec), p.workload.TargetSpec, pod.Constraints
	targetSpec.ExcludedResources, constraints.MinRequests = slices.Clone(targetSpec.ExcludedResources), make([]resources.Amounts, len(from.Containers))
	for i, container := range from.Containers {
		recommended := targetSpec.Recommendation.ForContainer(container.Name)
		if recommended == nil {
			continue
		}
		for k := range resources.KindCount {
			requiresRestart, request := podinfo.FromPodRecord(pod.Record).IsRestartedByResize(container.Name, k), container.Requests[k]
			if requiresRestart && !canRestart {
				targetSpec.ExcludedResources = append(targetSpec.ExcludedResources, sizing.ExcludedResource{Resource: k, Container: container.Name})
			}
			// While the history is short, a request is not lowered only because another request must change.
			isAcceptable := request <= targetSpec.Policy.ForContainer(container.Name).Clamp(k, request) && (requiresRestart || request <= recommended.UpperBound[k])
			if recommended.HistoryLength < ShortHistoryThreshold && isAcceptable {
				constraints.MinRequests[i][k] = request
			}
		}
		floor := &constraints.MinRequests[i][resources.Memory]
		// If the request is unset, the limit is set to the new request, so the floor must protect the limit.
		currentMemory := cmp.Or(container.Requests[resources.Memory], container.Limits[resources.Memory])
		*floor = max(*floor, min(currentMemory, pod.estimateMemoryUsage(container.Name)))
	}
	change := newPodChange(pod, &targetSpec, constraints, canRestart)
	for i := range change.to.Containers {
		c := &change.to.Containers[i]
		if boost := podinfo.FromPodRecord(pod.Record).FindBoost(c.Name); boost != nil && boost.State == podinfo.BoostEnded {
			c.AvoidBoostedRequest(boost, &change.from.Containers[i])
		}
	}
	return change
}

// estimateMemoryUsage returns the container's memory usage plus the safety margin. Without a sample, it returns
// resources.Max for a scheduled pod, whose usage is unknown.
func (pod *Pod) estimateMemoryUsage(container string) int64 {
	if pod.Usage != nil {
		if usage, ok := pod.Usage.Container(container); ok {
			return recommender.AddSafetyMargin(usage.Memory)
		}
	}
	if !pod.isScheduled() {
		return 0
	}
	return resources.Max
}

func newPodChange(pod *Pod, targetSpec *sizing.TargetSpec, constraints sizing.Constraints, isDisruptive bool) *podChange {
	return newPodChangeFrom(getActualResources(pod.Record, targetSpec), pod, targetSpec, constraints, isDisruptive)
}

func newPodChangeFrom(from sizing.Pod, pod *Pod, targetSpec *sizing.TargetSpec, constraints sizing.Constraints, isDisruptive bool) *podChange {
	sizingResult := sizing.ComputeResources(from, targetSpec, &constraints)
	return &podChange{
		pod: pod, targetSpec: targetSpec, from: from, to: sizingResult.Pod, caps: sizingResult.Caps,
		fitsNoNode: sizingResult.FitsNoNode, exceedsQuota: sizingResult.ExceedsQuota, isDisruptive: isDisruptive,
	}
}

// getActualResources returns the resources that the containers run with, which lag behind the spec during a resize.
// Values that targetSpec does not control are those of the spec, so that another party's pending resize is preserved.
func getActualResources(pod *inventory.Pod, targetSpec *sizing.TargetSpec) sizing.Pod {
	current, statusResources := sizing.NewPod(pod), podinfo.FromPodRecord(pod).Resize().Actual
	for i := range current.Containers {
		c := &current.Containers[i]
		actual, isKnown := statusResources[c.Name]
		if !isKnown {
			continue
		}
		for k, target := range targetSpec.GetTargetRequests(c) {
			if target == 0 {
				continue
			}
			c.Requests[k] = actual.Requests[k]
			if !targetSpec.Policy.ForContainer(c.Name).IsRequestsOnly {
				c.Limits[k] = actual.Limits[k]
			}
		}
	}
	return current
}

// hasLowerRequest reports whether any request in a is lower than in b, so that a resize to a might succeed where one to
// b failed.
func hasLowerRequest(a, b sizing.Pod) bool {
	for i := range a.Containers {
		for k, request := range a.Containers[i].Requests {
			if request > 0 && request < b.Containers[i].Requests[k] {
				return true
			}
		}
	}
	return false
}
