package vpa

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/demand"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/policy"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/recommender"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/sizing"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpacache"
)

// combinedScaling sizes the requests that a horizontal autoscaler with spec.preferredReplicas depends on, during one
// reconcile. It is empty if the workload has no utilization target.
type combinedScaling struct {
	targets []vpacache.UtilizationTarget
	demand  map[string]*containerDemand
	// isPaused holds the requests, because the replicas would not follow a change.
	isPaused bool
}

// measureCombinedScaling records the total demand under any utilization target, since reports need it too.
func (r *reconciliation) measureCombinedScaling() combinedScaling {
	c := combinedScaling{targets: r.findUtilizationTargets()}
	if len(c.targets) > 0 {
		c.demand = measureDemand(r.workload.Pods)
		_, c.isPaused = r.findPauseEnd()
		r.state.recordDemand(c.demand, r.now, 2*r.config.Options.Interval)
	}
	return c
}

func (c combinedScaling) getPods(container string, k resources.Kind) demand.Pods {
	return cmp.Or(c.demand[container], &containerDemand{})[k]
}

// findGoal returns the goal with the lowest utilization among those for resource k of container.
func (c combinedScaling) findGoal(container string, k resources.Kind) (goal demand.Goal, isFound bool) {
	for _, t := range c.targets {
		if t.IsCombined() && t.Resource == k && t.Covers(container) && (!isFound || t.Goal.Utilization < goal.Utilization) {
			goal, isFound = t.Goal, true
		}
	}
	return goal, isFound
}

// sizeContainer replaces the shared resources of recommended. history is nil if the container has none; its shared
// resources then keep their target only if that was sized from demand. names lists the recommended containers.
func (c combinedScaling) sizeContainer(recommended *recommender.Container, history *recommender.History, names []string, a *vpacache.Autoscaler, now time.Time) {
	containerPolicy := a.Policy.ForContainer(recommended.Name)
	for k := range resources.KindCount {
		goal, isFound := c.findGoal(recommended.Name, k)
		switch isSized := isFound && containerPolicy.ControlledResources[k]; {
		case isSized && history != nil:
			pods := c.getPods(recommended.Name, k)
			goal.IsPaused = c.isPaused
			pods.UnusedSiblingRequest = c.sumUnusedSiblingRequests(recommended.Name, k, names, a.Policy)
			history.SizeFromDemand(recommended, k, len(names), containerPolicy, goal, pods, now)
		case isSized && !a.Status.IsSizedByDemand(k):
			recommended.SetFixedTarget(k, 0)
		case history != nil:
			history.ReleaseSize(k, now)
		}
	}
}

// sumUnusedSiblingRequests returns the usage that the other containers of a pod lack to be at a pod-wide utilization
// target, with the lowest requests that they can get.
func (c combinedScaling) sumUnusedSiblingRequests(container string, k resources.Kind, names []string, vpaPolicy *policy.Policy) (unused int64) {
	i := slices.IndexFunc(c.targets, func(t vpacache.UtilizationTarget) bool { return t.Resource == k && t.Container == "" })
	for name, d := range c.demand {
		if i < 0 || name == container || d[k].MaxRequest == 0 {
			continue
		}
		request := d[k].MaxRequest
		if siblingPolicy := vpaPolicy.ForContainer(name); slices.Contains(names, name) && siblingPolicy.ControlledResources[k] {
			request = recommender.ClampRequest(0, k, len(names), siblingPolicy)
		}
		unused += resources.Truncate(c.targets[i].Goal.Utilization*float64(request) - float64(d[k].Total/int64(d[k].Count)))
	}
	return unused
}

// applyCombinedScaling lets the updater change the shared requests as far as the ready pods can serve the demand.
func (r *reconciliation) applyCombinedScaling(c combinedScaling, recommendation recommender.Recommendation) {
	var reason, message string
	w := &r.workload
	for _, t := range c.targets {
		if !t.IsCombined() {
			continue
		}
		reason = vpacache.FormatSizedReason(t.Resource)
		message = fmt.Sprintf("Sized from total demand, so that the usual peak needs about %d replicas of %s", t.Goal.PreferredReplicas, t.HPA)
		r.applyLimitRanges(t, recommendation)
		transition := demand.Transition{Replicas: len(w.Pods)}
		if target := r.config.Workloads.GetCached(r.autoscaler.Target); target != nil {
			transition.Replicas = int(target.Replicas)
		}
		for name := range c.demand {
			if t.Covers(name) {
				transition.AddContainer(c.getPods(name, t.Resource), cmp.Or(recommendation.ForContainer(name), &recommender.Container{}).Target[t.Resource])
			}
		}
		w.MinReadyPods = max(w.MinReadyPods, transition.CountMinReadyPods(t.Goal))
		if i := slices.Index(w.TargetSpec.ExcludedResources, t.ExcludedResource); i >= 0 && transition.CanProceed(t.Goal) {
			w.TargetSpec.ExcludedResources = slices.Delete(w.TargetSpec.ExcludedResources, i, i+1)
		} else if !c.isPaused && r.autoscaler.Policy.IsAppliedAtAdmission() && r.config.Options.Mode == ModeApply {
			r.setConditionTrue(conditionBlocked, "WaitingForReplicas", fmt.Sprintf("The %s request is lowered once %s has added enough ready replicas", t.Resource.Name(), t.HPA))
		}
	}
	if message != "" {
		r.setConditionTrue(vpacache.ConditionSizedByDemand, reason, message)
	}
}

// applyLimitRanges replaces the targets that t depends on with the requests that a pod can get. The horizontal
// autoscaler would otherwise add replicas for a decrease that never happens.
func (r *reconciliation) applyLimitRanges(t vpacache.UtilizationTarget, recommendation recommender.Recommendation) {
	if len(r.workload.Pods) == 0 {
		return
	}
	pod, targetSpec := &r.workload.Pods[0], r.workload.TargetSpec
	targetSpec.Recommendation, targetSpec.ExcludedResources = recommendation, nil
	sized := sizing.ComputeResources(sizing.NewPod(pod.Record), &targetSpec, &sizing.Constraints{LimitRanges: pod.Constraints.LimitRanges})
	for _, c := range sized.Containers {
		if recommended := recommendation.ForContainer(c.Name); recommended != nil && t.Covers(c.Name) && recommended.Target[t.Resource] > 0 {
			recommended.SetFixedTarget(t.Resource, c.Requests[t.Resource])
		}
	}
}
