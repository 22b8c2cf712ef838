package vpa

import (
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/podinfo"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/sizing"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/updater"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpacache"
)

// buildWorkload fills in r.workload with the unfinished pods, their constraints and their usage.
func (r *reconciliation) buildWorkload() {
	a, w := r.autoscaler, &r.workload
	summary := r.config.summaries.update(a, r.pods, r.now)
	namespace := r.constraints.ForNamespace(a.Namespace, summary.describeWorkload(r.config.Workloads.GetCached(a.Target), nil))
	for _, pod := range r.pods {
		if !podinfo.IsFinished(pod) {
			template := getTemplate(r.config.Workloads, pod)
			podConstraints := namespace.ForExistingPod(pod, template != nil && template.HasNodeName)
			podConstraints.Floors = summary.buildFloors(pod, template)
			w.Pods = append(w.Pods, updater.Pod{Record: pod, Constraints: podConstraints, Usage: r.config.Usage.Pod(pod)})
		}
	}
	w.TargetSpec = sizing.TargetSpec{Policy: a.Policy, Recommendation: a.Status.Recommendation, IncludesAllSidecars: r.config.Options.IncludesAllSidecars}
	for _, t := range r.findUtilizationTargets() {
		w.TargetSpec.ExcludedResources = append(w.TargetSpec.ExcludedResources, t.ExcludedResource)
		if !t.IsCombined() {
			r.setHorizontalConflictCondition(t)
		}
	}
}

// getRepresentativePod returns an unfinished pod, or nil.
func (r *reconciliation) getRepresentativePod() *inventory.Pod {
	if pods := r.workload.Pods; len(pods) > 0 {
		return pods[len(pods)-1].Record
	}
	return nil
}

func (r *reconciliation) findUtilizationTargets() []vpacache.UtilizationTarget {
	return r.vpas.FindUtilizationTargets(r.autoscaler, r.getRepresentativePod())
}

func (r *reconciliation) findPauseEnd() (until time.Time, isPaused bool) {
	return r.vpas.FindPauseEnd(r.autoscaler, r.getRepresentativePod(), r.now)
}
