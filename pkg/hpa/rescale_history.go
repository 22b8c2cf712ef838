package hpa

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/decision"
)

// appendRescale adds result to status.history. It must precede applyResult, which makes the status pending.
func (r *statusRecord) appendRescale(result *decision.Result, isObserved bool) {
	entry := v1alpha1.Rescale{Time: result.Time, From: result.CurrentReplicas, To: result.DesiredReplicas, Rule: result.Rule, Observed: isObserved}
	var highestProposal *int32
	for _, m := range result.Metrics {
		if m.Proposal != nil && (highestProposal == nil || *m.Proposal > *highestProposal) {
			highestProposal, entry.Metric, entry.Value, entry.Target = m.Proposal, m.Name, m.Value, m.Target
		}
	}
	truncateTexts(&entry.Metric)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.history = slices.Concat(r.history[max(len(r.history)+1-v1alpha1.MaxHistoryLength, 0):], []v1alpha1.Rescale{entry})
}

func (r *statusRecord) getDesiredReplicas() int32 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.desired.DesiredReplicas
}

// recordObservedRescale records what an autoscaler in Observe mode would do, once for each desired count.
func (c *leaderController) recordObservedRescale(s *autoscalerState, result *decision.Result) {
	if result.DesiredReplicas != result.CurrentReplicas && result.DesiredReplicas != s.status.getDesiredReplicas() {
		s.status.appendRescale(result, true)
		c.events.recordf(s, corev1.EventTypeNormal, "WouldRescale", "Would scale from %d to %d; reason: %s", result.CurrentReplicas, result.DesiredReplicas, result.Message)
	}
}
