package decision

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func TestDecideHoldsReplicasOnSamplesOfUnreadyPods(t *testing.T) {
	setRestarted := func(p *Pod) { p.Ready, p.ReadyTransitionTime = corev1.ConditionFalse, getStartTime() }
	runForBothKinds(t, func(t *testing.T, create fixtureConstructor) {
		for _, metric := range []string{formatCPUMetric(50), appContainerMetric, podsMetric} {
			// The pods started an hour ago, and are idle because they are unready.
			f := create(t, formatUnlimitedSpec(metric), 6, newPods(6, 1, setRestarted))
			f.setAdapterResponse(0).expectDecision(t, 6, "UncertainPods")
			f.advanceTime(time.Minute, newPods(2, 450), newPods(4, 1, setRestarted)).setAdapterResponse(0).expectDecision(t, 6, "UncertainPods")
			f.advanceTime(time.Minute, newPods(2, 450), newPods(4, 1)).setAdapterResponse(0).expectDecision(t, 6, "UncertainPods")
			f.advanceTime(time.Minute, newPods(6, 250)).setAdapterResponse(0).expectDecision(t, 3, "Metric")
		}
	})
}
