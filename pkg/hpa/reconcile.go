package hpa

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/klog/v2"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/decision"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

// warningRepeatInterval is how often a persistent warning is emitted again. Events expire after one hour.
const warningRepeatInterval = 5 * time.Minute

// inputPool holds values of type *decision.Input, whose pods would otherwise be half of a reconcile's allocations. Nothing
// may refer to an input or its Pods after the reconcile.
var inputPool = sync.Pool{New: func() any { return &decision.Input{} }}

// reconcile computes and applies one decision for the autoscaler with key.
func (c *leaderController) reconcile(ctx context.Context, key hpacache.Key) {
	s := c.getOrCreateState(key)
	if s == nil {
		return
	}
	c.recordReconcileStart(s)
	defer c.scheduleNextReconcile(s)
	c.updateForecastState(s)
	if c.deferToCompetingController(ctx, s) {
		return
	}
	if c.isBeyondTargetLimit(s.object) {
		c.clearTransientState(s)
		c.reportProblem(ctx, s, autoscalingv2.ScalingActive, decision.Problem{
			Reason: "TooManyAutoscalers", Message: fmt.Sprintf("%s has more than %d autoscalers; delete some of them", s.object.Target, hpacache.MaxAutoscalersPerTarget),
		})
		return
	}
	input := inputPool.Get().(*decision.Input)
	defer inputPool.Put(input)
	target, err := c.fillInput(ctx, s, input)
	if err != nil && ctx.Err() == nil {
		c.reportProblem(ctx, s, autoscalingv2.AbleToScale, decision.Problem{Reason: "FailedGetScale", Message: fmt.Sprintf("failed to get the scale of %s: %v", s.object.Target, err)})
	}
	if target == nil {
		return
	}

	if failedWrite := s.failedWrite; failedWrite != nil && failedWrite.result.DesiredReplicas == input.Replicas && time.Since(failedWrite.failedAt) < 2*c.options.SyncPeriod {
		// The API server applied the write, but its response was lost.
		s.failedWrite, failedWrite.result.Warnings = nil, nil
		c.recordRescale(ctx, s, failedWrite.result)
		c.reportResult(ctx, s, failedWrite.result, true)
		c.enqueueDebounced(s)
		return
	}

	result := s.decideReplicas(input)
	s.history.Record(result)
	c.metrics.decisions.Inc()
	if result.NeedsFrequentSamples {
		c.requestFrequentScrapes(s)
	}

	isRescaled := false
	if c.canScale(s, target, result) && result.DesiredReplicas != result.CurrentReplicas {
		if isRescaled, err = c.rescaleTarget(ctx, s, result); errors.Is(err, errReplicasChanged) {
			c.enqueueDebounced(s)
			return
		}
	}
	c.reportResult(ctx, s, result, isRescaled)
}

func (c *leaderController) isBeyondTargetLimit(object *hpacache.Autoscaler) bool {
	autoscalers := c.autoscalers.ListByTarget(object.Target)
	return len(autoscalers) == hpacache.MaxAutoscalersPerTarget && !slices.ContainsFunc(autoscalers, func(a *hpacache.Autoscaler) bool { return a.Key == object.Key })
}

func (c *leaderController) recordReconcileStart(s *autoscalerState) {
	now := time.Now()
	s.isEnqueued.Store(false)
	if previousNanos := s.lastReconcileNanos.Swap(now.UnixNano()); previousNanos != 0 {
		c.metrics.reconcileIntervals.Observe(now.Sub(time.Unix(0, previousNanos)).Seconds())
	}
}

func (c *leaderController) scheduleNextReconcile(s *autoscalerState) {
	// The delay is 5% shorter than SyncPeriod, to compensate for queue latency.
	delay := c.options.SyncPeriod - c.options.SyncPeriod/20
	if adapterTime, ok := s.adapter.computeNextReconcileTime(c.options.SyncPeriod); ok {
		delay = min(delay, time.Until(adapterTime))
	}
	c.queue.AddAfter(s.key, delay)
}

// fillInput overwrites input, and returns the target. It returns nil if the target cannot be read, or while the
// reconcile must wait for an adapter response.
func (c *leaderController) fillInput(leaderCtx context.Context, s *autoscalerState, input *decision.Input) (*workload.Workload, error) {
	ctx, cancel := context.WithTimeout(leaderCtx, requestTimeout)
	defer cancel()
	target, err := c.workloads.ResolveScalable(ctx, s.object.Target)
	if err != nil {
		c.clearTransientState(s)
		return nil, err
	}
	*input = decision.Input{
		Replicas: target.Replicas, StatusReplicas: target.StatusReplicas, IsScaledToZero: c.resolveScaledToZero(ctx, s, target), Pods: input.Pods[:0],
	}
	if target.Selector == nil {
		c.clearTransientState(s)
		input.SelectorProblem = newSelectorProblem(target.SelectorErr)
	} else if err := c.collectPods(ctx, s, target, input); err != nil {
		c.clearTransientState(s)
		return nil, err
	}
	// Ready pods are recorded before the fetch starts, so that their ready times precede its request time.
	input.Now = time.Now()
	input.Pause, _ = s.object.FindActivePause(input.Now) // The condition Paused reports the error.
	s.observeInput(input)
	if target.Selector != nil {
		var isReady bool
		if input.AdapterResults, isReady = c.readMetricResults(leaderCtx, s, target); !isReady {
			return nil, nil
		}
	}
	return target, nil
}

func newSelectorProblem(err error) *decision.Problem {
	problem := &decision.Problem{Reason: "InvalidSelector", Message: err.Error()}
	if errors.Is(err, workload.ErrNoSelector) {
		problem.EventReason = "SelectorRequired"
	}
	return problem
}

// clearTransientState drops the pod subscription and the adapter results, which would be stale by the
// next decision.
func (c *leaderController) clearTransientState(s *autoscalerState) {
	c.pods.subscribe(s, nil, podSubscription{})
	s.setAdapterMetrics(nil)
}

// canScale reports whether result may be applied to target. If not, it sets a condition in result.
func (c *leaderController) canScale(s *autoscalerState, target *workload.Workload, result *decision.Result) bool {
	if s.key.IsHPA {
		return c.isTakeoverConfirmed(s, result)
	}
	if !s.object.IsScalingEnabled() {
		result.SetCondition(autoscalingv2.AbleToScale, false, "ObserveMode", "spec.mode is Observe, so the desired replica count is reported but not applied")
		return false
	}
	others := c.autoscalers.ListByTarget(target.Ref)
	if target.Owner != (workload.Ref{}) {
		others = append(others, c.autoscalers.ListByTarget(target.Owner)...)
	}
	for _, other := range others {
		if other.Key != s.key && other.IsScalingEnabled() {
			result.SetFailedCondition(autoscalingv2.ScalingActive, decision.Problem{
				Reason:  "ConflictingAutoscaler",
				Message: fmt.Sprintf("%s also scales %s; delete one of the two, or set this one's spec.mode to Observe", other, other.Target),
			})
			return false
		}
	}
	return true
}

func (c *leaderController) reportResult(ctx context.Context, s *autoscalerState, result *decision.Result, isRescaled bool) {
	s.metricState.Store(classifyState(s, result))
	s.lastOutcome.Store(newDecisionOutcome(s.rules, result))
	// A new leader may have no samples yet, so it keeps the existing status for two sync periods.
	if result.Rule == v1alpha1.RuleNoMetrics && len(s.object.Status.Conditions) > 0 && time.Since(c.startTime) < 2*c.options.SyncPeriod {
		return
	}
	c.emitWarnings(ctx, s, result.Warnings)
	if !s.object.IsScalingEnabled() {
		c.recordObservedRescale(s, result)
	} else if isRescaled && !s.key.IsHPA {
		s.status.appendRescale(result, false)
	}
	s.status.applyResult(s.object, result, isRescaled)
	if isRescaled {
		// The next leader needs lastScaleTime to enforce the scaling policies.
		c.statuses.writeSynchronously(ctx, s)
	} else {
		c.statuses.enqueue(s)
	}
}

// reportProblem records a reconcile that made no decision.
func (c *leaderController) reportProblem(ctx context.Context, s *autoscalerState, conditionType autoscalingv2.HorizontalPodAutoscalerConditionType, problem decision.Problem) {
	var result decision.Result
	result.SetFailedCondition(conditionType, problem)
	s.metricState.Store(stateFailing)
	s.lastOutcome.Store(nil)
	c.emitWarnings(ctx, s, result.Warnings)
	s.status.updateConditions(s.object, result.Conditions)
	c.statuses.enqueue(s)
}

// emitWarnings records warnings as events when their reasons change, and again every warningRepeatInterval.
// It logs only changes.
func (c *leaderController) emitWarnings(ctx context.Context, s *autoscalerState, warnings []decision.Problem) {
	hasSameReasons := slices.EqualFunc(warnings, s.lastWarnings, func(a, b decision.Problem) bool { return a.Reason == b.Reason })
	if hasSameReasons && (len(warnings) == 0 || time.Since(s.lastWarningTime) < warningRepeatInterval) {
		return
	}
	s.lastWarnings, s.lastWarningTime = warnings, time.Now()
	for _, warning := range warnings {
		c.events.recordf(s, corev1.EventTypeWarning, cmp.Or(warning.EventReason, warning.Reason), "%s", warning.Message)
	}
	log := klog.FromContext(ctx).WithValues("kind", s.key.Kind(), "autoscaler", klog.KRef(s.key.Namespace, s.key.Name))
	if len(warnings) == 0 {
		log.Info("Autoscaler warnings resolved")
	} else if !hasSameReasons {
		log.Info("Autoscaler reported a warning", "reason", warnings[0].Reason, "detail", warnings[0].Message)
	}
}
