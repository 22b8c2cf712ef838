package decision

import (
	"fmt"
	"math"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
)

// constrain restricts the proposed replica count by stabilization windows, then by policies and bounds.
func (e *evaluation) constrain() {
	e.applyStabilization()
	e.applyLimits()
}

// applyStabilization defers a proposal until it has persisted for the whole stabilization window.
func (e *evaluation) applyStabilization() {
	proposed := e.result.DesiredReplicas
	stabilizedReplicas := max(proposed, findFirstAfter(e.history.maxProposals, e.input.Now.Add(-e.rules.scaleDown.window), proposed))
	if e.rules.hasBehavior {
		minProposal := min(proposed, findFirstAfter(e.history.minProposals, e.input.Now.Add(-e.rules.scaleUp.window), proposed))
		stabilizedReplicas = min(max(e.input.Replicas, minProposal), stabilizedReplicas)
	}
	switch {
	case stabilizedReplicas == proposed:
		e.setCondition(autoscalingv2.AbleToScale, true, "ReadyForNewScale", "the proposed replica count is not restricted by a stabilization window")
	case e.rules.hasBehavior && proposed >= e.input.Replicas:
		e.setCondition(autoscalingv2.AbleToScale, true, "ScaleUpStabilized", "scale-up is delayed by a lower proposal within the stabilization window")
		e.setDesiredReplicas(stabilizedReplicas, v1alpha1.RuleWindow, fmt.Sprintf("metrics propose a replica count of %d, but scale-up is limited to the lowest proposal of the last %v (stabilization window)", proposed, e.rules.scaleUp.window))
	default:
		e.setCondition(autoscalingv2.AbleToScale, true, "ScaleDownStabilized", "scale-down is delayed by a higher proposal within the stabilization window")
		e.setDesiredReplicas(stabilizedReplicas, v1alpha1.RuleWindow, fmt.Sprintf("metrics propose a replica count of %d, but the highest proposal of the last %v applies (scale-down stabilization window)", proposed, e.rules.scaleDown.window))
	}
}

// applyLimits applies the scaling policies and the replica bounds. If both give the same count, the bound is
// reported.
func (e *evaluation) applyLimits() {
	desired, scaleUpLimit, scaleDownLimit := e.result.DesiredReplicas, e.computeScaleUpLimit(), e.computeScaleDownLimit()
	switch {
	case desired > scaleUpLimit && scaleUpLimit < e.rules.maxReplicas:
		e.setCondition(autoscalingv2.ScalingLimited, true, "ScaleUpLimit", "the desired replica count exceeds the scale-up rate limit")
		e.setDesiredReplicas(scaleUpLimit, v1alpha1.RulePolicy, fmt.Sprintf("the desired replica count is %d, but the scale-up rate limit currently allows at most %d", desired, scaleUpLimit))
	case desired > e.rules.maxReplicas:
		e.setCondition(autoscalingv2.ScalingLimited, true, "TooManyReplicas", "the desired replica count is above maxReplicas")
		e.clampToMaxReplicas()
	case desired < scaleDownLimit && scaleDownLimit > e.lowerBound.replicas:
		e.setCondition(autoscalingv2.ScalingLimited, true, "ScaleDownLimit", "the desired replica count exceeds the scale-down rate limit")
		e.setDesiredReplicas(scaleDownLimit, v1alpha1.RulePolicy, fmt.Sprintf("the desired replica count is %d, but the scale-down rate limit currently requires at least %d", desired, scaleDownLimit))
	case desired < e.lowerBound.replicas && (desired < e.input.Replicas || !e.rules.hasBehavior):
		e.setCondition(autoscalingv2.ScalingLimited, true, "TooFewReplicas", "the desired replica count is below the minimum replica count")
	default:
		e.setCondition(autoscalingv2.ScalingLimited, false, "DesiredWithinRange", "the desired replica count is within the replica bounds and rate limits")
	}
	if e.result.DesiredReplicas < e.lowerBound.replicas {
		e.clampToLowerBound()
	}
}

func (e *evaluation) clampToMaxReplicas() {
	e.setDesiredReplicas(e.rules.maxReplicas, v1alpha1.RuleBound, fmt.Sprintf("maxReplicas is %d", e.rules.maxReplicas))
}

func (e *evaluation) clampToLowerBound() {
	if e.lowerBound.schedule != "" {
		e.setDesiredReplicas(e.lowerBound.replicas, v1alpha1.RuleSchedule, fmt.Sprintf("schedule %q sets the minimum replica count to %d", e.lowerBound.schedule, e.lowerBound.replicas))
		return
	}
	e.setDesiredReplicas(e.rules.minReplicas, v1alpha1.RuleBound, fmt.Sprintf("minReplicas is %d", e.rules.minReplicas))
}

func (e *evaluation) computeScaleUpLimit() int32 {
	switch {
	case e.rules.hasBehavior:
		return e.input.Replicas + e.computeMaxStep(&e.rules.scaleUp, e.history.untrackedRescales.Up, 1)
	case e.result.Rule == v1alpha1.RuleBurst:
		return math.MaxInt32 // The default limit below is not a user's policy, so a burst may exceed it.
	}
	// The upstream controller at most doubles the replicas per reconcile, and reconciles once per sync period.
	startReplicas, isKnown := e.computePeriodStartReplicas(e.rules.settings.SyncPeriod, e.history.untrackedRescales.Up)
	if !isKnown {
		return max(e.input.Replicas, e.burstReplicas)
	}
	return max(e.input.Replicas, e.burstReplicas, ceilReplicas(2*float64(min(startReplicas, e.input.Replicas))), 4)
}

func (e *evaluation) computeScaleDownLimit() int32 {
	if !e.rules.hasBehavior {
		return 0
	}
	return e.input.Replicas - e.computeMaxStep(&e.rules.scaleDown, e.history.untrackedRescales.Down, -1)
}

// computeMaxStep returns the number of replicas that directionRules allows to be added (sign 1) or removed (sign
// -1) now.
func (e *evaluation) computeMaxStep(directionRules *scalingRules, untrackedRescaleAt time.Time, sign float64) int32 {
	if directionRules.selectPolicy == autoscalingv2.DisabledPolicySelect {
		return 0
	}
	var selectedStep int32
	for i, policy := range directionRules.policies {
		var step int32
		if startReplicas, isKnown := e.computePeriodStartReplicas(secondsToDuration(policy.PeriodSeconds), untrackedRescaleAt); isKnown {
			step = max(0, int32(sign)*(computePolicyLimit(policy, startReplicas, sign)-e.input.Replicas))
		}
		if i == 0 || (step < selectedStep) == (directionRules.selectPolicy == autoscalingv2.MinChangePolicySelect) {
			selectedStep = step
		}
	}
	return selectedStep
}

// computePolicyLimit returns the replica count that policy allows, given startReplicas at the start of its period.
func computePolicyLimit(policy autoscalingv2.HPAScalingPolicy, startReplicas int32, sign float64) int32 {
	change := sign * float64(policy.Value)
	if policy.Type == autoscalingv2.PodsScalingPolicy {
		return ceilReplicas(float64(startReplicas) + change)
	}
	exact := float64(startReplicas) * (1 + change/100)
	if sign < 0 {
		exact = math.Trunc(exact)
	}
	return ceilReplicas(exact)
}

// computePeriodStartReplicas returns the replica count one period ago. isKnown is false if untrackedRescaleAt is
// later, and the caller must then treat the policy's budget as exhausted. An untracked rescale in the opposite
// direction can only have increased that budget, so it is safe to omit.
func (e *evaluation) computePeriodStartReplicas(period time.Duration, untrackedRescaleAt time.Time) (replicas int32, isKnown bool) {
	start := e.input.Now.Add(-period)
	return e.history.computeReplicasAt(start, e.input.Replicas), !untrackedRescaleAt.After(start)
}
