package decision

import (
	"testing"
	"time"
)

func TestUsageRisesOnlyWhenOnePodExceedsTargetAndItsPreviousSample(t *testing.T) {
	f := newFixture(t, "", 20)
	// The target is 500m.
	for i, step := range []struct {
		milliCPU int64
		expected bool
	}{{100, false}, {540, false}, {600, true}, {600, false}, {650, false}, {750, true}, {500, false}, {600, true}, {545, false}, {555, false}, {545, false}, {555, false}} {
		f.advanceTime(5*time.Second, newPods(1, step.milliCPU), newPods(19, 490))
		if actual := f.decideAndApply().NeedsFrequentSamples; actual != step.expected {
			t.Errorf("step %d, at %dm: NeedsFrequentSamples = %t, expected %t", i, step.milliCPU, actual, step.expected)
		}
	}
}
