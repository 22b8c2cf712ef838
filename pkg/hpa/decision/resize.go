package decision

import (
	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

// ResizePlan describes the changes that a vertical autoscaler is making to the requests behind a utilization target.
type ResizePlan struct {
	// Requests holds, by container name, the lowest request that any pod has or is about to get. Pods share the load
	// equally, so utilization is relative to it. A zero amount is not planned.
	Requests map[string]resources.Amounts
	// NeedsSpareReplica is set while the changes evict or restart pods.
	NeedsSpareReplica bool
}

// getRequests returns the requests of container, lowered to the planned ones.
func (p *ResizePlan) getRequests(container *Container) resources.List {
	requests := container.Requests
	for k, planned := range p.Requests[container.Name] {
		requests.Amounts[k] = min(requests.Amounts[k], resources.LimitOrMax(planned))
	}
	return requests
}

// isLoweringRequests reports whether the plan lowers the named resource of any of pods.
func (p *ResizePlan) isLoweringRequests(pods []podSample, name corev1.ResourceName) bool {
	k, _ := resources.ParseKind(name)
	for _, s := range pods {
		for i := range s.pod.Containers {
			if c := &s.pod.Containers[i]; p.getRequests(c).Amounts[k] != c.Requests.Amounts[k] {
				return true
			}
		}
	}
	return false
}

func (p *ResizePlan) sumCPURequests() (total int64) {
	for _, requests := range p.Requests {
		total += requests[resources.CPU]
	}
	return total
}

// proposeForResize explains a proposal that rests on planned requests, and adds the spare replica.
func (e *evaluation) proposeForResize(candidate *proposal) {
	plan := &e.input.ResizePlan
	if plan.Requests == nil || !candidate.metric.isUtilization() || !candidate.hasValue() {
		return
	}
	// The measured pods alone give the load, because assumed usage of the spare replica would call for another one.
	if replicas := ceilReplicas(candidate.ratio*float64(len(candidate.groups.counted))) + 1; plan.NeedsSpareReplica && replicas > candidate.replicas {
		candidate.replicas, candidate.rule = replicas, v1alpha1.RuleResize
	} else if candidate.rule == v1alpha1.RuleMetric && plan.isLoweringRequests(candidate.groups.counted, candidate.metric.resource) {
		candidate.rule = v1alpha1.RuleResize
	}
}
