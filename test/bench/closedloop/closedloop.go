// Package closedloop scores autoscalers by their workload's unserved demand and replica cost. Demand follows a trace,
// new pods become ready after a delay, and ready pods share the demand up to their CPU limits.
package closedloop

import (
	"fmt"

	"github.com/plimsoll-k8s/plimsoll/test/bench/report"
)

// RunSimulation simulates every trace and CPU limit in virtual time, for seedCount seeds starting at firstSeed.
// It also returns a message for each missed target.
func RunSimulation(firstSeed, seedCount uint64) (result *report.Result, missedTargets []string) {
	result = &report.Result{
		Name: "closedloop", Title: "Trace, CPU limit",
		Conditions: fmt.Sprintf("Simulated in virtual time with %d seeds, starting at seed %d.", seedCount, firstSeed),
	}
	for _, t := range listTraces() {
		for _, limit := range listCPULimits() {
			c := compareVariants(t, limit, firstSeed, seedCount)
			c.recordScores(result)
			missedTargets = append(missedTargets, c.findMissedTargets()...)
		}
	}
	return result, missedTargets
}
