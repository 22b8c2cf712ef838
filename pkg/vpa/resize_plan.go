package vpa

import (
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/demand"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/podinfo"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/policy"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpacache"
)

// PlanResize tells the horizontal autoscaler of pods what to provide capacity for. For each request that is sized from
// demand, it returns the lowest of the target and the pods' values, by container name. needsSpareReplica is true while
// reaching the target disrupts a pod.
func (c *Controller) PlanResize(pods []*inventory.Pod) (requests map[string]resources.Amounts, needsSpareReplica bool) {
	if len(pods) == 0 || !c.hasSynced.Load() || c.upstream.detectComponents(time.Now(), pods[0].Namespace).isRunning() {
		return nil, false
	}
	a := c.vpas.FindControllingVPA(pods[0])
	if a == nil || a.Status.FindCondition(vpacache.ConditionSizedByDemand) == nil {
		return nil, false
	}
	requests = map[string]resources.Amounts{}
	for _, t := range c.vpas.FindUtilizationTargets(a, pods[0]) {
		for _, recommended := range a.Status.Recommendation {
			if target := recommended.Target[t.Resource]; target > 0 && t.IsCombined() && t.Covers(recommended.Name) && a.Status.IsSizedByDemand(t.Resource) {
				planned := requests[recommended.Name]
				var isDisruptive bool
				planned[t.Resource], isDisruptive = planRequest(pods, recommended.Name, t.Resource, target, a.Policy)
				requests[recommended.Name], needsSpareReplica = planned, needsSpareReplica || isDisruptive
			}
		}
	}
	return requests, needsSpareReplica
}

func planRequest(pods []*inventory.Pod, container string, k resources.Kind, target int64, vpaPolicy *policy.Policy) (request int64, isDisruptive bool) {
	request = target
	for _, pod := range pods {
		c := pod.Container(container)
		if c == nil || pod.IsDeleting || podinfo.IsFinished(pod) || podinfo.IsBoosted(pod) {
			continue
		}
		low, high := getRequestRange(pod, c, k)
		if low > 0 {
			request = min(request, low)
		}
		if !demand.IsAtTarget(low, target) || !demand.IsAtTarget(high, target) {
			isDisruptive = isDisruptive || isUpdateDisruptive(pod, container, k, vpaPolicy)
		}
	}
	return request, isDisruptive
}

func isUpdateDisruptive(pod *inventory.Pod, container string, k resources.Kind, vpaPolicy *policy.Policy) bool {
	info := podinfo.FromPodRecord(pod)
	canResize := vpaPolicy.CanResize() && info.Resize().State <= podinfo.ResizeInProgress
	return canResize && info.IsRestartedByResize(container, k) || !canResize && vpaPolicy.CanEvict()
}
