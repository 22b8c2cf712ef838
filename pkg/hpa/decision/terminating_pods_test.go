package decision

import "testing"

func TestDecideExcludesTerminatingPodsFromValueTarget(t *testing.T) {
	runForBothKinds(t, func(t *testing.T, create fixtureConstructor) {
		// The value is 80% of its target. Multiplied by five ready pods, that would propose 4 replicas.
		f := create(t, formatUnlimitedSpec(formatExternalMetric("value: 10")), 3, newPods(3, 400), newPods(2, 400, setTerminating))
		if actual := f.setSeries(8).decideAndApply().DesiredReplicas; actual != 3 {
			t.Errorf("desired replicas: expected 3, actual %d", actual)
		}
	})
}
