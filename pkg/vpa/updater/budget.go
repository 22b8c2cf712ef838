package updater

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/podinfo"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/sizing"
)

// maxRefusedEvictions limits the refused eviction requests of one Plan, for a workload that is blocked entirely.
const maxRefusedEvictions = 10

// disruptionBudget holds the pod counts of one controller.
type disruptionBudget struct {
	// desiredReplicas is the controller's replica count, or its pod count if that is unknown.
	desiredReplicas int
	liveCount       int
	readyCount      int
	// disruptedCount is the number of pods that are terminating, or restarting after a resize.
	disruptedCount int
	// evictedCount is the number of pods in liveCount that the current Plan has evicted.
	evictedCount int
}

// tryReserve reports whether pod can be disrupted within evictionTolerance, a fraction of desiredReplicas, and if so
// counts it as disrupted. The tolerance is at least one pod.
func (b *disruptionBudget) tryReserve(pod *inventory.Pod, evictionTolerance float64) bool {
	tolerance := max(int(float64(b.desiredReplicas)*evictionTolerance), 1)
	switch {
	case pod.Phase() == corev1.PodPending:
		return true
	case b.desiredReplicas == 0:
		return false
	case pod.Ready() != corev1.ConditionTrue:
		// An unready pod serves no traffic, and may never become ready with its current resources.
		if b.disruptedCount >= tolerance {
			return false
		}
	case b.readyCount > b.desiredReplicas-tolerance:
		b.readyCount--
	default:
		return false
	}
	b.disruptedCount++
	return true
}

func (p *planner) computeBudgets() map[types.UID]*disruptionBudget {
	budgets := map[types.UID]*disruptionBudget{}
	for _, pod := range p.workload.Pods {
		owner := pod.Record.Owner().UID
		budget := budgets[owner]
		if budget == nil {
			budget = &disruptionBudget{}
			budgets[owner] = budget
		}
		if replicas, isKnown := p.workload.Replicas[owner]; isKnown {
			budget.desiredReplicas = replicas
		} else {
			budget.desiredReplicas++
		}
		isTerminating := p.tracker.isTerminating(pod.Record)
		if !isTerminating {
			budget.liveCount++
		}
		if p.isDisrupted(pod.Record) {
			budget.disruptedCount++
		} else if pod.Record.Ready() == corev1.ConditionTrue {
			budget.readyCount++
		}
	}
	return budgets
}

func (p *planner) isDisrupted(pod *inventory.Pod) bool {
	return p.tracker.isTerminating(pod) || p.tracker.isRestarting(pod.UID, p.now) || p.isAboutToRestart(pod)
}

func (p *planner) isServing(pod *inventory.Pod) bool {
	return pod.Ready() == corev1.ConditionTrue && !p.isDisrupted(pod)
}

func countReadyPods(budgets map[types.UID]*disruptionBudget) (readyCount int) {
	for _, budget := range budgets {
		readyCount += budget.readyCount
	}
	return readyCount
}

// isAboutToRestart reports whether a resize in progress will restart a container of pod. It reads only the pod, so it
// covers the resizes of a previous leader. A resize that has timed out does not count, so that the pod can be evicted.
func (p *planner) isAboutToRestart(pod *inventory.Pod) bool {
	info := podinfo.FromPodRecord(pod)
	resize := info.Resize()
	if resize.State != podinfo.ResizeInProgress || p.now.Sub(resize.Since) > resizeInProgressTimeout {
		return false
	}
	for _, c := range sizing.NewPod(pod).Containers {
		actual, isKnown := resize.Actual[c.Name]
		for k := range resources.KindCount {
			if isKnown && actual.Requests[k] != c.Requests[k] && info.IsRestartedByResize(c.Name, k) {
				return true
			}
		}
	}
	return false
}

// isAwaitingReplacement reports whether a pod of the workload is missing or is not scheduled. The pods alone suffice to
// determine that after a failover; the tracker adds the evictions of controllers without a replica count.
func (p *planner) isAwaitingReplacement(budgets map[types.UID]*disruptionBudget) bool {
	for _, budget := range budgets {
		if budget.liveCount < budget.desiredReplicas {
			return true
		}
	}
	return p.tracker.replacements != nil || slices.ContainsFunc(p.workload.Pods, func(pod Pod) bool { return !pod.isScheduled() })
}

// applyWithinLimits calls apply for each of p.decisions.Actions that is currently allowed, and removes the others.
func (p *planner) applyWithinLimits(apply func(*Action) *BlockedUpdate) {
	budgets, remainingEvictions, refusedCount := p.computeBudgets(), p.tracker.countAllowedEvictions(p.now), 0
	isAwaitingReplacement, minReplicas := p.isAwaitingReplacement(budgets), p.workload.TargetSpec.Policy.MinReplicas
	tryReserve := func(a *Action, budget *disruptionBudget) bool {
		switch {
		case !a.IsEviction && !a.RequiresRestart:
			return true
		case a.IsEviction && p.workload.IsSelf:
			p.block(a.Pod, OwnPod, "the pod belongs to the metrics server, which does not evict its own pods; set updateMode to InPlace")
		case a.IsEviction && remainingEvictions == 0:
			p.block(a.Pod, ReplacementsUnchanged, p.tracker.formatPauseMessage())
		case a.IsEviction && refusedCount >= maxRefusedEvictions:
		case a.isCappedByQuota && p.tracker.replacements != nil:
			// Simultaneous replacements share the freed quota equally, so that of a larger pod could be smaller.
		case a.fitsNoNode && a.Pod.NodeName() != "" && isAwaitingReplacement:
			p.block(a.Pod, ReplacementPending, "its replacement fits no existing node, so pods are replaced one at a time, and another pod is not scheduled yet")
		case budget.liveCount < minReplicas && budget.desiredReplicas >= minReplicas,
			budget.liveCount >= minReplicas && budget.liveCount-budget.evictedCount < minReplicas && a.Pod.Phase() != corev1.PodPending:
			// The missing pods are being replaced.
		case budget.liveCount < minReplicas:
			p.block(a.Pod, TooFewReplicas, fmt.Sprintf("the update requires a restart of the pod, and its controller has fewer than %d pods (updatePolicy.minReplicas)", minReplicas))
		case a.Reason != OutOfMemory && p.isServing(a.Pod) && countReadyPods(budgets) <= p.workload.MinReadyPods:
			p.block(a.Pod, DisruptionBudget, "the update requires a restart of the pod, and the remaining pods could not serve the current demand")
		default:
			// An action beyond the tolerance is postponed to a later Plan, so it is not reported as blocked.
			return !p.tracker.isRestarting(a.Pod.UID, p.now) && budget.tryReserve(a.Pod, p.workload.TargetSpec.Policy.EvictionTolerance)
		}
		return false
	}
	p.decisions.Actions = slices.DeleteFunc(p.decisions.Actions, func(a Action) bool {
		budget := budgets[a.Pod.Owner().UID]
		budgetBefore := *budget
		if !tryReserve(&a, budget) {
			return true
		}
		if blocked := apply(&a); blocked != nil {
			p.decisions.Blocked = append(p.decisions.Blocked, *blocked)
		}
		if a.isRefused {
			*budget = budgetBefore
		}
		switch {
		case a.IsEviction && a.isRefused:
			refusedCount++
		case a.IsEviction:
			remainingEvictions--
			budget.evictedCount++
			isAwaitingReplacement = true
		}
		return false
	})
}
