package model

import (
	"math"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
)

var (
	invariantBounds      = newSituation("invariant: a rescale stays within minReplicas and maxReplicas")
	invariantOverload    = newSituation("invariant: overload never lowers the count")
	invariantScaleIn     = newSituation("invariant: a scale-in leaves enough replicas for the load")
	invariantRatePolicy  = newSituation("invariant: a rescale obeys the rate policies")
	invariantDefaultRate = newSituation("invariant: without behavior, the count at most doubles or reaches 4 per sync period")
	invariantConvergence = newSituation("invariant: under constant load, the count settles at what the load requires")
	invariantNoRescale   = newSituation("invariant: a settled count does not change")
)

const (
	// tolerance is the default of 10%, and 2% for the truncation of utilization to whole percents.
	tolerance = 0.12
	// loadLookbackInPeriods bounds the age of the load behind a decision: a window of two scrape intervals, served for
	// two more.
	loadLookbackInPeriods = 4
	// settlingDuration covers the slowest generated behavior: a window of 5 minutes, then 11 steps of 2 minutes.
	settlingDuration = 35 * time.Minute
	// maxStartupDuration exceeds the time to add a node and start a pod on it.
	maxStartupDuration = 6 * time.Minute
)

type timedValue struct {
	at    time.Time
	value int64
}

// horizontalHistory is what the horizontal invariants remember of an app.
type horizontalHistory struct {
	// loads holds the CPU demand of each step within the lookback.
	loads []timedValue
	// rescales holds the replica count before each rescale.
	rescales []timedValue
	// disturbedAt is the last time of a load step, fault, rollout or disruption.
	disturbedAt time.Time
	// fullyServingAt is the last time at which every replica was serving.
	fullyServingAt time.Time
}

func (a *app) recordLoad(syncPeriod time.Duration) {
	a.loads = append(a.loads, timedValue{time.Now(), a.demand[cpu]})
	for time.Since(a.loads[0].at) > loadLookbackInPeriods*syncPeriod {
		a.loads = a.loads[1:]
	}
}

// computeRequiredReplicas returns the range of the fractional replica count at which the metric equals its target under
// load. The range is wider than a point only if the pods' requests differ.
func (a *app) computeRequiredReplicas(load int64) (low, high float64) {
	h := a.horizontal
	if h.metric != cpuUtilization {
		return float64(load) / float64(h.target), float64(load) / float64(h.target)
	}
	low = math.Inf(1)
	for _, p := range a.pods {
		for _, request := range []int64{p.desired.requests[cpu], p.actual.requests[cpu]} {
			required := float64(load) * 100 / float64(h.target*request)
			low, high = min(low, required), max(high, required)
		}
	}
	return min(low, high), high
}

// computeLowestRequiredReplicas uses the lowest load that a decision may have seen.
func (a *app) computeLowestRequiredReplicas() float64 {
	load := a.demand[cpu]
	for _, sample := range a.loads {
		load = min(load, sample.value)
	}
	required, _ := a.computeRequiredReplicas(load)
	return required
}

func (a *app) isSettled() bool {
	return a.autoscaler != nil && time.Since(a.disturbedAt) >= settlingDuration
}

// checkRescale checks a write of desired to spec.replicas, before it is applied.
func (c *cluster) checkRescale(a *app, desired int32) {
	h := a.horizontal
	c.checkInvariant(a, invariantBounds, h.minReplicas <= desired && desired <= h.maxReplicas, "%d replicas", desired)
	required := a.computeLowestRequiredReplicas()
	if required > float64(a.replicas) {
		c.checkInvariant(a, invariantOverload, desired >= a.replicas, "the load requires %.2f replicas", required)
	}
	if desired < a.replicas {
		c.checkInvariant(a, invariantScaleIn, float64(desired)*(1+tolerance) >= required, "the load requires %.2f replicas", required)
	}
	if a.isSettled() {
		c.checkInvariant(a, invariantNoRescale, false, "the last disturbance was %s ago", time.Since(a.disturbedAt))
	}
	c.checkRate(a, desired)
	a.rescales = append(a.rescales, timedValue{time.Now(), int64(a.replicas)})
}

// getReplicasBefore returns spec.replicas as it was period ago.
func (a *app) getReplicasBefore(period time.Duration) int32 {
	replicas := a.replicas
	for _, rescale := range slices.Backward(a.rescales) {
		if time.Since(rescale.at) >= period {
			break
		}
		replicas = int32(rescale.value)
	}
	return replicas
}

// checkRate applies the definition of autoscaling/v2: a policy limits the change from the count of one period ago.
func (c *cluster) checkRate(a *app, desired int32) {
	behavior, isScaleOut := a.horizontal.behavior, desired > a.replicas
	if behavior == nil {
		if isScaleOut {
			limit := max(2*a.getReplicasBefore(c.syncPeriod), 4)
			c.checkInvariant(a, invariantDefaultRate, desired <= limit, "the limit is %d", limit)
		}
		return
	}
	rules, sign := behavior.ScaleDown, int32(-1)
	if isScaleOut {
		rules, sign = behavior.ScaleUp, 1
	}
	var allowedChanges []int32
	for _, policy := range rules.Policies {
		start, change := a.getReplicasBefore(time.Duration(policy.PeriodSeconds)*time.Second), policy.Value
		if policy.Type == autoscalingv2.PercentScalingPolicy {
			change = (start*policy.Value + 99) / 100
		}
		allowedChanges = append(allowedChanges, change+sign*(start-a.replicas))
	}
	allowedChange := map[autoscalingv2.ScalingPolicySelect]int32{
		autoscalingv2.MaxChangePolicySelect: slices.Max(allowedChanges), autoscalingv2.MinChangePolicySelect: slices.Min(allowedChanges),
	}[*rules.SelectPolicy]
	c.checkInvariant(a, invariantRatePolicy, sign*(desired-a.replicas) <= allowedChange, "the policies allow a change of %d", allowedChange)
}

// checkConvergence checks the count of an app that nothing has disturbed for settlingDuration. Replicas that a quota
// or a crash loop keeps from serving are a disturbance.
func (c *cluster) checkConvergence(a *app) {
	if a.countPods((*pod).isServing) == a.replicas {
		a.fullyServingAt = time.Now()
	} else if time.Since(a.fullyServingAt) > maxStartupDuration {
		a.disturbedAt = time.Now()
	}
	if !a.isSettled() {
		return
	}
	c.counters[invariantNoRescale]++
	h := a.horizontal
	low, high := a.computeRequiredReplicas(a.demand[cpu])
	lowest := min(int32(math.Ceil(low/(1+tolerance))), h.maxReplicas)
	highest := max(int32(math.Ceil(high*1.01)), int32(high/(1-tolerance)), h.minReplicas)
	if h.behavior != nil && *h.behavior.ScaleUp.SelectPolicy == autoscalingv2.DisabledPolicySelect {
		lowest = h.minReplicas
	}
	if h.behavior != nil && *h.behavior.ScaleDown.SelectPolicy == autoscalingv2.DisabledPolicySelect {
		highest = h.maxReplicas
	}
	c.checkInvariant(a, invariantConvergence, lowest <= a.replicas && a.replicas <= highest, "expected %d to %d replicas, actual %d", lowest, highest, a.replicas)
}
