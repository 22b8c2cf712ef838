package decision

import "github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"

// applyPause overrides the desired replicas. The metrics are still evaluated, so that the status shows them and the
// stabilization windows are current when the pause ends.
func (e *evaluation) applyPause() {
	switch pause := e.input.Pause; {
	case pause == nil:
	case pause.Replicas == nil:
		e.setDesiredReplicas(e.input.Replicas, v1alpha1.RuleHeld, pause.FormatMessage())
	default:
		e.setDesiredReplicas(*pause.Replicas, v1alpha1.RulePinned, pause.FormatMessage())
	}
}
