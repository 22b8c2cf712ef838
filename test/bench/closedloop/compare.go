package closedloop

import (
	"fmt"
	"math"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/simulator"
	"github.com/plimsoll-k8s/plimsoll/test/bench/report"
)

// Seeds below FirstHeldOutSeed are for tuning the rules. Published results use seeds starting at FirstHeldOutSeed.
const FirstHeldOutSeed = 1000

// listCPULimits returns the pods' CPU limits as multiples of their request. A lower limit hides more of a load
// increase from the autoscaler.
func listCPULimits() []float64 { return []float64{1, 2} }

// comparison holds each variant's mean score on one trace and CPU limit.
type comparison struct {
	trace    string
	cpuLimit float64
	scores   map[variant]score
}

// compareVariants simulates each variant seedCount times. A 24-hour trace uses a tenth of the seeds, because one
// run of it already contains more repetition.
func compareVariants(t trace, limit float64, firstSeed, seedCount uint64) comparison {
	if t.duration > time.Hour {
		seedCount = (seedCount + 9) / 10
	}
	result := comparison{trace: t.name, cpuLimit: limit, scores: map[variant]score{}}
	for _, v := range listVariants() {
		for seed := range seedCount {
			result.addRun(v, simulateTrace(t, limit, v, firstSeed+seed), float64(seedCount))
		}
	}
	return result
}

// addRun adds one of a variant's runCount runs to its mean score.
func (c comparison) addRun(v variant, timeline []simulator.Snapshot, runCount float64) {
	mean, s := c.scores[v], simulator.ComputeScore(timeline, time.Second)
	mean.unservedCoreSeconds += s.Unserved / runCount
	mean.replicaSeconds += 3600 * s.ReplicaHours / runCount
	mean.reversals += float64(s.Reversals) / runCount
	c.scores[v] = mean
}

// findMissedTargets returns a message for each target that c does not meet.
func (c comparison) findMissedTargets() (messages []string) {
	baseline := c.scores[upstreamVariant]
	checkLimit := func(v variant, metricName string, actual, limit float64) {
		if actual > limit {
			messages = append(messages, fmt.Sprintf("%s, limit %gx, %s: %s = %.1f, expected at most %.1f", c.trace, c.cpuLimit, v, metricName, actual, limit))
		}
	}
	if c.trace == "step" || c.trace == "ramp" {
		checkLimit(burstVariant, "unserved core-seconds", c.scores[burstVariant].unservedCoreSeconds, baseline.unservedCoreSeconds/2)
	}
	for _, v := range []variant{defaultVariant, burstVariant} {
		checkLimit(v, "replica-seconds", c.scores[v].replicaSeconds, 1.1*baseline.replicaSeconds)
		if c.trace == "noise" {
			checkLimit(v, "reversals", c.scores[v].reversals, baseline.reversals)
		}
	}
	return messages
}

// recordScores adds one table row to result. Values are rounded to the precision at which they are published.
func (c comparison) recordScores(result *report.Result) {
	reportVariants := map[variant]report.Variant{upstreamVariant: report.Peer, defaultVariant: report.Plimsoll, burstVariant: report.PlimsollWithBurst}
	roundToTenth := func(value float64) float64 { return math.Round(10*value) / 10 }
	for _, v := range listVariants() {
		recordValue := func(aspect string, unit report.Unit, value float64) {
			result.Record(reportVariants[v], report.Metric{Name: fmt.Sprintf("%s, %gx", c.trace, c.cpuLimit), Aspect: aspect, Unit: unit}, value)
		}
		s := c.scores[v]
		recordValue("Unserved core-seconds", report.Count, math.Round(s.unservedCoreSeconds))
		recordValue("Reversals", report.Count, roundToTenth(s.reversals))
		if v == upstreamVariant {
			recordValue("Upstream replica-seconds", report.Count, math.Round(s.replicaSeconds))
		} else {
			recordValue("Change in replica-seconds", report.PercentChange, roundToTenth(100*(s.replicaSeconds/c.scores[upstreamVariant].replicaSeconds-1)))
		}
	}
}
