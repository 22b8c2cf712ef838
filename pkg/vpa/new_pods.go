package vpa

import (
	"slices"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/admission"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/recommender"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/sizing"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpacache"
)

// sizeNewPodOrSkip sizes and boosts pod, and admits it unchanged after a panic.
func (c *Controller) sizeNewPodOrSkip(pod *inventory.Pod) (decision admission.Decision) {
	_ = c.config.Recoverer.Call(func() {
		sized, vpaName := c.sizeNewPod(pod)
		if vpaName == "" {
			return
		}
		boosted, boosts := c.boostNewPod(pod, sized)
		if !boosted.HasSameResources(sizing.NewPod(pod)) {
			c.metrics.admittedPods.Inc()
		}
		decision = admission.Decision{VPAName: vpaName, Resources: boosted, Boosts: boosts}
	})
	return decision
}

// sizeNewPod uses status.recommendation, which every replica has cached and any recommender may have written. The
// result has no start-up boost, even if an earlier webhook call added one.
func (c *Controller) sizeNewPod(pod *inventory.Pod) (sizing.Pod, string) {
	if !c.hasSynced.Load() {
		return sizing.Pod{}, ""
	}
	upstream := c.upstream.detectComponents(time.Now(), pod.Namespace)
	if upstream.isRunning() {
		return sizing.Pod{}, ""
	}
	a := c.vpas.FindAdmittingVPA(pod)
	if a == nil {
		return sizing.Pod{}, ""
	}
	template := getTemplate(c.config.Workloads, pod)
	before := getUnboostedResources(pod, template)
	if !a.Policy.IsAppliedAtAdmission() {
		return before, a.Name
	}
	summary, targetSpec := c.config.summaries.get(a), buildNewPodTargetSpec(&c.config, c.vpas, a, pod)
	podConstraints := c.constraints.ForNamespace(pod.Namespace, summary.describeWorkload(c.config.Workloads.GetCached(a.Target), pod)).ForNewPod(pod)
	podConstraints.Floors = summary.buildFloors(pod, template)
	if isRecommenderFor(a, upstream) {
		targetSpec.Recommendation = removeOutdatedCaps(targetSpec.Recommendation, before, podConstraints.Floors)
	}
	return sizing.ComputeResources(before, &targetSpec, &podConstraints).Pod, a.Name
}

// buildNewPodTargetSpec returns the targets of a pod that is being created, or whose start-up boost ends.
func buildNewPodTargetSpec(config *Config, vpas *vpacache.Cache, a *vpacache.Autoscaler, pod *inventory.Pod) sizing.TargetSpec {
	targetSpec := sizing.TargetSpec{Policy: a.Policy, Recommendation: a.Status.Recommendation, IncludesAllSidecars: config.Options.IncludesAllSidecars}
	if targetSpec.ExcludedResources, _ = vpas.FindExcludedResources(a, pod); len(targetSpec.ExcludedResources) > 0 {
		targetSpec.RunningRequests = config.summaries.get(a).getRunningRequests(pod, getTemplate(config.Workloads, pod))
	}
	return targetSpec
}

// removeOutdatedCaps returns a copy of recommendation in which UncappedTarget replaces each Target below its floor.
// capRecommendation has capped that Target at an earlier, lower floor. ComputeResources applies the policy and the caps
// again.
func removeOutdatedCaps(recommendation recommender.Recommendation, pod sizing.Pod, floors []sizing.Floor) recommender.Recommendation {
	recommendation = slices.Clone(recommendation)
	for i, floor := range floors {
		if c := recommendation.ForContainer(pod.Containers[i].Name); c != nil {
			for k, target := range c.Target {
				if target > 0 && target < max(floor.Usage[k], floor.Template[k]) {
					c.Target[k] = max(target, c.UncappedTarget[k])
				}
			}
		}
	}
	return recommendation
}
