package vpa

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/podinfo"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/policy"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/sizing"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

const (
	// boostEndTimeout is how long after its deadline a boost that has not ended counts as stuck.
	boostEndTimeout = time.Minute
	// maxSampleAge exceeds the kubelet's longest housekeeping interval. A larger apparent age is clock skew.
	maxSampleAge = 20 * time.Second
)

// boostNewPod adds the start-up boost to sized, which is the result of sizeNewPod.
func (c *Controller) boostNewPod(pod *inventory.Pod, sized sizing.Pod) (sizing.Pod, []podinfo.Boost) {
	a := c.vpas.FindAdmittingVPA(pod)
	// If a pod that bypasses the scheduler does not fit its node, the kubelet fails it.
	if a == nil || !a.Policy.HasStartupBoost() || pod.NodeName() != "" {
		return sized, nil
	}
	info, template := podinfo.FromPodRecord(pod), getTemplate(c.config.Workloads, pod)
	// A template that was copied from a boosted pod includes the boost already. Its annotation stays for a reinvocation.
	var templateBoosts []podinfo.Boost
	for _, container := range sized.Containers {
		boost := info.FindActiveBoost(container.Name)
		if boost != nil && boost.BoostedRequest == container.Requests[resources.CPU] && hasTemplateCPU(pod, container.Name, template) {
			templateBoosts = append(templateBoosts, *boost)
		}
	}
	description := c.config.summaries.get(a).describeWorkload(c.config.Workloads.GetCached(a.Target), pod)
	podConstraints := c.constraints.ForNamespace(pod.Namespace, description).ForBoostedPod(pod)
	targetSpec := sizing.TargetSpec{Policy: a.Policy, IncludesAllSidecars: c.config.Options.IncludesAllSidecars}
	boosted, boosts := sizing.ApplyBoost(sized, &targetSpec, &podConstraints, func(container string) bool {
		return info.CanResizeCPUWithoutRestart(container) && !slices.ContainsFunc(templateBoosts, func(b podinfo.Boost) bool { return b.Container == container })
	})
	return boosted, append(boosts, templateBoosts...)
}

// hasTemplateCPU reports whether container has the CPU request of template, which may be nil. An annotation alone never
// lowers such a request.
func hasTemplateCPU(pod *inventory.Pod, container string, template *workload.Template) bool {
	requests, isKnown := template.GetRequests(container)
	return isKnown && requests[resources.CPU] == pod.Container(container).Requests().Amounts[resources.CPU]
}

// getUnboostedResources returns the resources of pod without its active start-up boosts. template may be nil.
func getUnboostedResources(pod *inventory.Pod, template *workload.Template) sizing.Pod {
	info := podinfo.FromPodRecord(pod)
	if info.Boosts() == nil {
		return sizing.NewPod(pod)
	}
	return sizing.RemoveBoosts(sizing.NewPod(pod), func(container string) *podinfo.Boost {
		if hasTemplateCPU(pod, container, template) {
			return nil
		}
		return info.FindActiveBoost(container)
	})
}

// getBoostDeadline returns when the boost of container expires, and false while pod is not ready.
func getBoostDeadline(pod *inventory.Pod, container string, vpaPolicy *policy.Policy) (time.Time, bool) {
	return pod.ReadyTransitionTime.Time().Add(vpaPolicy.ForContainer(container).StartupBoost.Duration), pod.Ready() == corev1.ConditionTrue
}

// isStartupSample reports whether the window of usage overlaps the start-up boost of container. The samples of a stuck
// boost count, or the workload would have no CPU history.
func isStartupSample(pod *inventory.Pod, container string, usage *store.Usage, vpaPolicy *policy.Policy) bool {
	boost := podinfo.FromPodRecord(pod).FindBoost(container)
	if boost == nil {
		return false
	}
	age := min(max(usage.LastNewSampleAt.Sub(usage.Timestamp.Time()), 0), maxSampleAge)
	windowStart := usage.LastNewSampleAt.Add(-age - usage.Window)
	if boost.State == podinfo.BoostEnded {
		return windowStart.Before(boost.EndedAt)
	}
	deadline, isReady := getBoostDeadline(pod, container, vpaPolicy)
	return !isReady || windowStart.Before(deadline.Add(boostEndTimeout))
}

// omitStartupCPU returns usage, which may be nil, with zero in place of each start-up CPU sample.
func omitStartupCPU(pod *inventory.Pod, usage *store.Usage, vpaPolicy *policy.Policy) *store.Usage {
	if usage == nil || podinfo.FromPodRecord(pod).Boosts() == nil {
		return usage
	}
	filtered := *usage
	filtered.Containers = nil
	for _, containerUsage := range usage.Containers {
		if isStartupSample(pod, containerUsage.Name, usage, vpaPolicy) {
			containerUsage.CPU = 0
		}
		filtered.Containers = append(filtered.Containers, containerUsage)
	}
	return &filtered
}
