package vpa

import (
	"fmt"
	"slices"
	"strings"

	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/sizing"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpacache"
)

func (r *reconciliation) setHorizontalConflictCondition(t vpacache.UtilizationTarget) {
	containerDescription := "every container"
	if t.Container != "" {
		containerDescription = "container " + t.Container
	}
	if r.autoscaler.Policy.IsControlled(t.Resource, t.Container) {
		r.setConditionTrue(conditionHorizontalConflict, "UtilizationTarget", fmt.Sprintf("The %s request of %s is not changed, because %s scales on its utilization",
			t.Resource.Name(), containerDescription, t.HPA))
	}
}

// capRecommendation sets status.Recommendation. A target that exceeds node capacity or a ResourceQuota is lowered to
// the maximum request that any of the pods can be given.
func (r *reconciliation) capRecommendation() {
	targetSpec := &r.workload.TargetSpec
	var caps [resources.KindCount]sizing.CapReasons
	maxRequests := map[string]resources.Amounts{}
	for i := range r.workload.Pods {
		pod := &r.workload.Pods[i]
		// The webhook reads the status, so it must hold the floor even if the existing pod cannot grow to it.
		podConstraints := pod.Constraints
		podConstraints.IsExistingPod = false
		sized := sizing.ComputeResources(sizing.NewPod(pod.Record), targetSpec, &podConstraints)
		for k := range resources.KindCount {
			caps[k] |= sized.Caps[k]
			for _, c := range sized.Containers {
				maxRequest, limit := maxRequests[c.Name], resources.Max
				if sized.Caps[k]&(sizing.CappedByNode|sizing.CappedByQuota) != 0 && targetSpec.GetTargetRequests(&c)[k] > 0 {
					limit = resources.LimitOrMax(c.Requests[k])
				}
				maxRequest[k] = max(maxRequest[k], limit)
				maxRequests[c.Name] = maxRequest
			}
		}
	}
	r.status.Recommendation = slices.Clone(targetSpec.Recommendation)
	for i := range r.status.Recommendation {
		c := &r.status.Recommendation[i]
		for k, maxRequest := range maxRequests[c.Name] {
			c.Target[k], c.LowerBound[k] = min(c.Target[k], resources.LimitOrMax(maxRequest)), min(c.LowerBound[k], resources.LimitOrMax(maxRequest))
		}
	}
	r.setCappedCondition(caps)
}

func (r *reconciliation) setCappedCondition(caps [resources.KindCount]sizing.CapReasons) {
	for _, cause := range []struct {
		capReason           sizing.CapReasons
		reason, description string
	}{
		{sizing.CappedByNode, "NodeAllocatable", "the allocatable resources of the largest eligible node"},
		{sizing.CappedByQuota, "ResourceQuota", "the namespace's ResourceQuota"},
		{sizing.CappedByLimitRange, "LimitRange", "the namespace's LimitRange"},
		{sizing.CappedByPodResources, "PodResources", "their pod-level resources"},
		{sizing.CappedByLimit, "ContainerLimit", "a container limit that controlledValues excludes from updates"},
	} {
		var names []string
		for k := range resources.KindCount {
			if caps[k]&cause.capReason != 0 {
				names = append(names, string(k.Name()))
			}
		}
		if names != nil {
			r.setConditionTrue(conditionCapped, cause.reason, fmt.Sprintf("The pods' %s requests are constrained by %s", strings.Join(names, " and "), cause.description))
		}
	}
}
