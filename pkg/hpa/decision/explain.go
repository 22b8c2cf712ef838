package decision

import (
	"fmt"
	"math"
	"sort"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
)

// explainProposal converts a proposal to its entry in Decision.Metrics.
func (e *evaluation) explainProposal(candidate *proposal) v1alpha1.MetricDecision {
	m := candidate.metric
	entry := v1alpha1.MetricDecision{Name: m.name, Target: m.formatValue(m.target)}
	if groups := candidate.groups; groups != nil {
		entry.CountedPods, entry.LeftOut, entry.ContainersWithoutRequest = int32(len(groups.counted)), groups.leftOut, groups.containersWithoutRequest
	}
	if candidate.err != nil {
		entry.Error = candidate.err.Error()
		return entry
	}
	entry.Proposal = new(candidate.replicas)
	if candidate.hasValue() {
		entry.Value = m.formatValue(candidate.value)
	}
	if e.input.Replicas < e.rules.maxReplicas {
		entry.GrowsAt = m.formatValue(e.findMinValueForReplicas(m, e.input.Replicas+1))
	}
	if e.input.Replicas > e.lowerBound.replicas {
		if value := e.findMinValueForReplicas(m, e.input.Replicas) - 1; value >= 0 {
			entry.ShrinksAt = m.formatValue(value)
		}
	}
	return entry
}

// findMinValueForReplicas returns the lowest value of m that proposes at least replicas. It uses binary search
// instead of inverting the formula, so that the result matches the formula's rounding.
func (e *evaluation) findMinValueForReplicas(m *metric, replicas int32) int64 {
	maxValue := ceilSaturating(float64(m.target)*(2+e.rules.scaleUp.tolerance) + 1)
	return int64(sort.Search(int(min(maxValue, math.MaxInt)), func(value int) bool {
		ratio := float64(value) / float64(m.target)
		if e.input.Replicas > 0 && e.rules.isWithinTolerance(ratio) {
			return e.input.Replicas >= replicas
		}
		return ceilReplicas(ratio*float64(max(e.input.Replicas, 1))) >= replicas
	}))
}

// formatMessage returns the user-facing explanation of the proposal.
func (p *proposal) formatMessage() string {
	m := p.metric
	if !p.hasValue() {
		return "all pods with metrics are still within warmUpSeconds"
	}
	summary := fmt.Sprintf("%s is at %s against a target of %s", m.name, m.formatValue(p.value), m.formatValue(m.target))
	switch p.rule {
	case v1alpha1.RuleTolerance:
		return summary + ", which is within the tolerance"
	case v1alpha1.RuleUncertainPods:
		return summary + ", but pods that are unready, were just removed or have no usable metrics could offset the difference"
	case v1alpha1.RuleStaleReadings:
		return summary + ", but it was sampled before the last scaling operation"
	case v1alpha1.RuleSurge:
		return summary + "; extra pods of a rollout do not increase the replica count"
	case v1alpha1.RuleSlightRise:
		return summary + "; waiting to confirm that this small increase persists"
	case v1alpha1.RuleResize:
		return fmt.Sprintf("%s, relative to the lowest request while the VerticalPodAutoscaler changes the pods; that requires a replica count of %d", summary, p.replicas)
	default:
		return fmt.Sprintf("%s, which requires a replica count of %d", summary, p.replicas)
	}
}
