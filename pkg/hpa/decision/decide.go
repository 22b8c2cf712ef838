// Package decision computes a target's desired replica count. It proposes a count from the metrics,
// spec.burst and spec.forecast, then constrains it by stabilization windows, scaling policies and replica bounds.
//
// Invariants:
//
//   - Decide is a pure function of rules, input and history. It reads no clock, mutates no argument, and
//     returns its reasons as data.
//   - Given the same pods and samples, the first decision for an HPA equals the upstream controller's, except
//     for the differences that docs/horizontal-autoscaling.md lists.
//   - Deciding more often never scales further than deciding once per sync period could have.
//   - The replica count never decreases while a metric fails or is above its target, unless it exceeds maxReplicas
//     or is pinned.
//
// Rules is safe for concurrent use. History is not.
package decision

import (
	"fmt"
	"slices"
	"strings"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
)

// Result is a decision plus the data for the autoscaler's status and events.
type Result struct {
	v1alpha1.Decision
	// CurrentMetrics is in the spec's order, with an empty entry for a metric that failed.
	CurrentMetrics []autoscalingv2.MetricStatus
	// Conditions holds only the conditions that this decision sets, without transition times.
	Conditions []autoscalingv2.HorizontalPodAutoscalerCondition
	Warnings   []Problem
	// Demand is nil without spec.forecast, and if it is unknown.
	Demand        *Demand
	ReadyPodCount int32
	// NeedsFrequentSamples is set if a pod's usage has risen, which the other pods' next samples can confirm, and during a burst.
	NeedsFrequentSamples bool

	// overloadByPod holds the ratios of usage to target that exceeded usageRiseFactor, until usage returns to the target.
	overloadByPod map[podMetric]float64
	// replicasWithoutBurst is the proposal excluding extra burst replicas.
	replicasWithoutBurst int32
	// shouldSkipStabilization excludes the proposal from the scale-down stabilization window.
	shouldSkipStabilization bool
	// isRising is set if a metric that is sampled often proposes more than the current replicas.
	isRising        bool
	scaleDownWindow time.Duration
	burst           burstState
}

// evaluation is the working state of one call to Decide.
type evaluation struct {
	rules      *Rules
	input      *Input
	history    *History
	lowerBound lowerBound
	proposals  []proposal
	result     *Result
	// burstReplicas is the proposal of a burst that a higher forecast has replaced.
	burstReplicas int32
}

// Decide returns the desired replica count of the target at input.Now.
func Decide(rules *Rules, input *Input, history *History) *Result {
	e := &evaluation{rules: rules, input: input, history: history, lowerBound: rules.computeLowerBound(input.Now)}
	e.initResult()
	switch {
	case e.pauseIfZeroReplicas(), input.Pause == nil && e.clampIfOutOfBounds():
	case e.propose():
		e.constrain()
	case input.Replicas < e.lowerBound.replicas:
		e.clampToLowerBound() // The target is at zero replicas, and the bound requires no metric.
	}
	e.applyPause()
	e.detectUsageRise()
	e.result.Demand, e.result.ReadyPodCount = e.measureDemand(), history.servingPodCount
	return e.result
}

// propose sets the desired replicas from the metrics, spec.burst and spec.forecast. It returns false if no proposal is
// safe to use.
func (e *evaluation) propose() bool {
	hasProposal := e.proposeFromMetrics()
	if hasProposal {
		e.proposeBurst()
	}
	return e.proposeForecast() || hasProposal
}

func (e *evaluation) initResult() {
	const usualConditionCount = 3 // AbleToScale, ScalingActive and ScalingLimited.
	e.result = &Result{
		Decision:        v1alpha1.Decision{Time: metav1.NewTime(e.input.Now), CurrentReplicas: e.input.Replicas, DesiredReplicas: e.input.Replicas},
		Conditions:      make([]autoscalingv2.HorizontalPodAutoscalerCondition, 0, usualConditionCount),
		scaleDownWindow: e.rules.scaleDown.window,
	}
	e.setCondition(autoscalingv2.AbleToScale, true, "SucceededGetScale", "the target's current replica count was read")
	if len(e.rules.scheduleErrors) > 0 {
		e.result.SetFailedCondition(v1alpha1.SchedulesValid, Problem{Reason: "InvalidSchedule", Message: strings.Join(e.rules.scheduleErrors, "; ")})
	} else if len(e.rules.schedules) > 0 {
		e.setCondition(v1alpha1.SchedulesValid, true, "ValidSchedules", "all schedules are valid")
	}
}

// pauseIfZeroReplicas keeps a target at zero replicas and returns true, unless the autoscaler scaled it to zero
// and is able to scale it up again.
func (e *evaluation) pauseIfZeroReplicas() bool {
	canScaleFromZero := e.lowerBound.replicas > 0 || slices.ContainsFunc(e.rules.metrics, func(m metric) bool { return m.isObjectOrExternal() })
	if e.input.Replicas > 0 || e.input.IsScaledToZero && canScaleFromZero {
		return false
	}
	const message = "scaling is disabled because the target was set to zero replicas"
	e.setCondition(autoscalingv2.ScalingActive, false, "ScalingDisabled", message)
	e.setDesiredReplicas(0, v1alpha1.RulePaused, message)
	return true
}

// clampIfOutOfBounds returns true if the current replica count is out of bounds, and then selects the nearest
// bound regardless of metrics, stabilization windows and policies.
func (e *evaluation) clampIfOutOfBounds() bool {
	switch {
	case e.input.Replicas > e.rules.maxReplicas:
		e.clampToMaxReplicas()
	case e.input.Replicas < e.lowerBound.replicas && (e.input.Replicas > 0 || e.lowerBound.schedule != ""):
		e.clampToLowerBound()
	default:
		return false
	}
	return true
}

// proposeFromMetrics selects the highest proposal of all metrics. It returns false if none is safe to use.
func (e *evaluation) proposeFromMetrics() bool {
	if e.input.SelectorProblem != nil {
		return e.failWithoutMetrics(*e.input.SelectorProblem)
	}
	var highestProposal *proposal
	var failures []Problem
	e.proposals = make([]proposal, len(e.rules.metrics))
	for i := range e.rules.metrics {
		e.proposals[i] = e.proposeForMetric(i)
		candidate := &e.proposals[i]
		e.recordMetricStatus(candidate)
		if candidate.err != nil {
			failures = append(failures, Problem{Reason: candidate.metric.formatFailureReason(), Message: fmt.Sprintf("cannot use metric %s: %v", candidate.metric.name, candidate.err)})
		} else if highestProposal == nil || candidate.replicas > highestProposal.replicas {
			highestProposal = candidate
		}
	}
	// A failed metric might require the current replica count, so it blocks a scale-down.
	if len(failures) > 0 && (highestProposal == nil || highestProposal.replicas < e.input.Replicas) {
		e.result.Warnings = append(e.result.Warnings, failures[1:]...)
		return e.failWithoutMetrics(failures[0])
	}
	e.result.Warnings = append(e.result.Warnings, failures...)
	e.setCondition(autoscalingv2.ScalingActive, true, "ValidMetricFound", highestProposal.formatActiveMessage())
	e.result.ProposedReplicas, e.result.replicasWithoutBurst = new(highestProposal.replicas), highestProposal.replicas
	e.setDesiredReplicas(highestProposal.replicas, highestProposal.rule, highestProposal.formatMessage())
	return true
}

func (p *proposal) formatActiveMessage() string {
	message := "the replica count is computed from metric " + p.metric.name
	if p.groups != nil && len(p.groups.containersWithoutRequest) > 0 {
		message += ", excluding containers without a request: " + strings.Join(p.groups.containersWithoutRequest, ", ")
	}
	return message
}

func (e *evaluation) recordMetricStatus(candidate *proposal) {
	var status autoscalingv2.MetricStatus
	if candidate.hasValue() {
		status = candidate.metric.buildStatus(candidate.current)
	}
	e.result.CurrentMetrics = append(e.result.CurrentMetrics, status)
	e.result.Metrics = append(e.result.Metrics, e.explainProposal(candidate))
}

func (e *evaluation) failWithoutMetrics(problem Problem) bool {
	e.result.SetFailedCondition(autoscalingv2.ScalingActive, problem)
	e.result.Warnings = append(e.result.Warnings, Problem{Reason: "FailedComputeMetricsReplicas", Message: problem.Message})
	e.setDesiredReplicas(e.input.Replicas, v1alpha1.RuleNoMetrics, problem.Message)
	return false
}

// setDesiredReplicas overwrites the result, so the last step that calls it determines the reported rule.
func (e *evaluation) setDesiredReplicas(replicas int32, rule v1alpha1.Rule, message string) {
	e.result.DesiredReplicas, e.result.Rule, e.result.Message = replicas, rule, message
}

func (e *evaluation) setCondition(conditionType autoscalingv2.HorizontalPodAutoscalerConditionType, isTrue bool, reason, message string) {
	e.result.SetCondition(conditionType, isTrue, reason, message)
}

// SetCondition adds a condition, or replaces the one of its type.
func (r *Result) SetCondition(conditionType autoscalingv2.HorizontalPodAutoscalerConditionType, isTrue bool, reason, message string) {
	condition := autoscalingv2.HorizontalPodAutoscalerCondition{Type: conditionType, Status: corev1.ConditionFalse, Reason: reason, Message: message}
	if isTrue {
		condition.Status = corev1.ConditionTrue
	}
	for i := range r.Conditions {
		if r.Conditions[i].Type == conditionType {
			r.Conditions[i] = condition
			return
		}
	}
	r.Conditions = append(r.Conditions, condition)
}

// SetFailedCondition sets the condition to False and appends problem to r.Warnings.
func (r *Result) SetFailedCondition(conditionType autoscalingv2.HorizontalPodAutoscalerConditionType, problem Problem) {
	r.SetCondition(conditionType, false, problem.Reason, problem.Message)
	r.Warnings = append(r.Warnings, problem)
}
