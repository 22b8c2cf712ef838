package closedloop

import (
	"testing"
	"time"
)

// This test uses the tuning seeds, so that fixing a failure does not overfit the rules to the held-out seeds.
func TestSimulationMeetsTargets(t *testing.T) {
	for _, trace := range listTraces() {
		if trace.duration > time.Hour {
			continue
		}
		t.Run(trace.name, func(t *testing.T) {
			t.Parallel()
			for _, limit := range listCPULimits() {
				for _, message := range compareVariants(trace, limit, 0, 30).findMissedTargets() {
					t.Error(message)
				}
			}
		})
	}
}
