package decision

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
)

const (
	// defaultCapacityFactor is the multiple of its target that a pod is assumed to serve, if no limit or request says more.
	defaultCapacityFactor = 1.25
	// maxUnmeasuredFraction is the fraction of the serving pods whose demand may be inferred from the others'.
	maxUnmeasuredFraction = 0.25
)

// Demand is the workload's total of the first metric. Values are in its base unit, such as cores.
type Demand struct {
	Total float64
	// PodTarget is one pod's share at the metric's target, and PodCapacity the most that it is assumed to serve.
	PodTarget, PodCapacity float64
	// PodRequest is zero unless the target is a utilization.
	PodRequest float64
	// PodValue is the mean of the pods. It is zero for a metric that their capacity does not limit, such as a queue's length.
	PodValue float64
}

// measureDemand returns nil unless the spec has a forecast, and the first metric covers nearly all serving pods.
func (e *evaluation) measureDemand() *Demand {
	if !e.rules.hasForecast || len(e.proposals) == 0 || e.proposals[0].err != nil || !e.proposals[0].hasValue() {
		return nil
	}
	candidate := &e.proposals[0]
	m := candidate.metric
	demand := &Demand{PodTarget: float64(m.target) / 1000}
	switch {
	case m.resource == "" && (e.input.AdapterResults[0].PartialErr != nil || e.input.AdapterResults[0].IsIncomplete && m.isObjectOrExternal()):
		return nil
	case m.isWorkloadTotal():
		demand.Total = candidate.load * demand.PodTarget
	case m.isObjectOrExternal():
		demand.Total = float64(candidate.value) / 1000 * float64(max(e.history.servingPodCount, 1))
	case !demand.sumPods(m, candidate.groups):
		return nil
	}
	if demand.PodCapacity == 0 {
		demand.PodCapacity = max(demand.PodRequest, defaultCapacityFactor*demand.PodTarget)
	}
	return demand
}

func (d *Demand) sumPods(m *metric, groups *podGroups) (isMeasured bool) {
	var sum usageSum
	for _, s := range groups.counted {
		sum.add(s.value, s.request)
	}
	d.Total, d.PodValue = float64(sum.values)/1000, float64(sum.values)/1000/float64(sum.podCount)
	unmeasuredCount := 0
	for _, s := range groups.missing {
		d.Total += float64(s.attributableValue) / 1000
		if s.pod.isReady() && !s.isAttributed {
			unmeasuredCount++
		}
	}
	d.Total += float64(unmeasuredCount) * d.PodValue
	if m.isUtilization() {
		d.PodRequest = float64(sum.requests) / 1000 / float64(sum.podCount)
		d.PodTarget = d.PodRequest * float64(m.target) / 100
	}
	if m.resource == corev1.ResourceCPU {
		d.PodCapacity = groups.counted[0].pod.sumCPULimits(m.container)
	}
	return float64(unmeasuredCount) <= maxUnmeasuredFraction*float64(len(groups.counted)+len(groups.missing))
}

// sumCPULimits returns cores, or zero if a container has no limit. A non-empty containerName selects one container.
func (p *Pod) sumCPULimits(containerName string) (cores float64) {
	for _, c := range p.Containers {
		if containerName != "" && c.Name != containerName {
			continue
		}
		if c.CPULimit == 0 {
			return 0
		}
		cores += float64(c.CPULimit) / 1000
	}
	return cores
}

// proposeForecast raises the desired replicas to input.ForecastReplicas, and reports whether it did.
func (e *evaluation) proposeForecast() bool {
	replicas := min(e.input.ForecastReplicas, e.rules.maxReplicas)
	if replicas <= e.result.DesiredReplicas || e.input.SelectorProblem != nil {
		return false
	}
	if e.result.Rule == v1alpha1.RuleBurst {
		e.burstReplicas = e.result.DesiredReplicas
	}
	e.result.ProposedReplicas, e.result.replicasWithoutBurst = &replicas, max(replicas, e.result.replicasWithoutBurst)
	e.setDesiredReplicas(replicas, v1alpha1.RuleForecast, fmt.Sprintf("the forecast requires a replica count of %d within its lead time", replicas))
	return true
}
