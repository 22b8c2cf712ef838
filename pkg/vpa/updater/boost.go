package updater

import (
	"slices"

	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/podinfo"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/sizing"
)

// BoostStatus is whether a pod runs with a start-up boost.
type BoostStatus uint8

// The values of BoostStatus.
const (
	NotBoosted BoostStatus = iota
	Boosted
	// BoostStuck means that the resize that ends the boost is overdue.
	BoostStuck
)

// planBoostedPod only raises the memory of a pod that was OOM-killed, which might otherwise never become ready. An
// eviction for any other reason would repeat without end, because the replacement is boosted too.
func (p *planner) planBoostedPod(pod *Pod) {
	info := podinfo.FromPodRecord(pod.Record)
	if pod.BoostStatus == BoostStuck {
		p.block(pod.Record, ResizeFailed, "its start-up boost has expired, and the in-place resize that ends it has not succeeded yet; see the pod's events and conditions")
	}
	if len(info.OOMKills()) == 0 {
		return
	}
	w := *p.workload
	w.TargetSpec.ExcludedResources = append(slices.Clone(w.TargetSpec.ExcludedResources), sizing.ExcludedResource{Resource: resources.CPU})
	memoryPlanner := planner{workload: &w, tracker: p.tracker, now: p.now}
	memoryPlanner.planUpdate(pod)
	for _, a := range memoryPlanner.decisions.Actions {
		if isLoweringPendingResize := !a.IsEviction && info.Resize().State != podinfo.ResizeDone; a.Reason >= TooSmall || isLoweringPendingResize {
			p.decisions.Actions = append(p.decisions.Actions, a)
		}
	}
	p.decisions.Blocked = append(p.decisions.Blocked, memoryPlanner.decisions.Blocked...)
}

// getAdmittedResources returns the resources for which the webhook sized a new pod, before any start-up boost.
func getAdmittedResources(pod *Pod, targetSpec *sizing.TargetSpec) sizing.Pod {
	if info := podinfo.FromPodRecord(pod.Record); info.Boosts() != nil {
		return sizing.RemoveBoosts(sizing.NewPod(pod.Record), info.FindActiveBoost)
	}
	return getActualResources(pod.Record, targetSpec)
}
