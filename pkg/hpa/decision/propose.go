package decision

import (
	"errors"
	"fmt"
	"math"
	"math/bits"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
)

const (
	// noiseThreshold is a relative load increase that noise rarely exceeds.
	noiseThreshold = 0.3
	// sampleSkewTolerance is the relative error of a sum of samples taken at different times.
	sampleSkewTolerance = 0.02
)

// proposal is the replica count that one metric requires.
type proposal struct {
	metric *metric
	err    error

	replicas int32
	rule     v1alpha1.Rule
	// value is in the target's unit, and ratio is value/target. Both are as measured, without assumed usage of missing
	// or unready pods.
	value int64
	ratio float64
	// load is the replica count that the formula gives, before rounding and the tolerance.
	load float64
	// isSampledOften is set if the metric changes more often than once per sync period.
	isSampledOften bool
	current        autoscalingv2.MetricValueStatus
	groups         *podGroups // Nil for Object and External metrics.
}

// hasValue reports whether the proposal is based on a measured value.
func (p *proposal) hasValue() bool {
	return p.current != autoscalingv2.MetricValueStatus{}
}

func (e *evaluation) proposeForMetric(index int) proposal {
	candidate := proposal{metric: &e.rules.metrics[index]}
	var adapterResult AdapterResult
	if candidate.metric.resource == "" {
		adapterResult = e.input.AdapterResults[index]
	}
	candidate.isSampledOften = candidate.metric.resource != "" || adapterResult.IsStreamed
	switch {
	case candidate.metric.target <= 0:
		candidate.err = fmt.Errorf("spec.metrics[%d]: target must set a positive value, averageValue or averageUtilization that matches its type", index)
	case adapterResult.Err != nil:
		candidate.err = adapterResult.Err
	case candidate.metric.isObjectOrExternal():
		candidate.err = e.proposeForObjectOrExternal(&candidate, adapterResult)
	default:
		candidate.err = e.proposeForPods(&candidate, adapterResult)
	}
	if candidate.err == nil {
		e.discountUncertainty(&candidate, adapterResult)
		e.discountSurge(&candidate)
		e.discountStaleSamples(&candidate, adapterResult)
		e.debounceSmallIncrease(&candidate)
		e.limitScaleDown(&candidate, adapterResult)
		e.limitPartialResult(&candidate, adapterResult)
		e.keepLastSourcePod(&candidate)
		e.proposeForResize(&candidate)
	}
	return candidate
}

func (e *evaluation) proposeForPods(candidate *proposal, adapterResult AdapterResult) (err error) {
	m := candidate.metric
	if candidate.groups, err = e.groupPods(m, adapterResult); err != nil {
		return err
	}
	var sum usageSum
	for _, s := range candidate.groups.counted {
		sum.add(s.value, s.request)
	}
	switch {
	case sum.podCount == 0 && candidate.groups.findLeftOutGroup(v1alpha1.LeftOutWarmingUp) != nil:
		candidate.replicas, candidate.rule = e.input.Replicas, v1alpha1.RuleUncertainPods
		return nil
	case sum.podCount == 0:
		return errors.New("no metrics are available for any ready pod")
	case m.isUtilization() && sum.requests == 0:
		return fmt.Errorf("the pods request no %s", m.resource)
	}
	candidate.value, candidate.ratio = sum.computeRatio(m)
	candidate.current.AverageValue = newMilliQuantity(sum.values / sum.podCount)
	if m.resource == corev1.ResourceMemory {
		candidate.current.AverageValue.Format = resource.BinarySI
	}
	if m.isUtilization() {
		candidate.current.AverageUtilization = new(int32(min(candidate.value, math.MaxInt32)))
	}
	candidate.replicas, candidate.rule = e.computeReplicas(candidate, sum)
	return nil
}

// computeReplicas applies the HPA formula. A pod without a usable sample is assumed to have the usage that
// minimizes the change.
func (e *evaluation) computeReplicas(candidate *proposal, sum usageSum) (int32, v1alpha1.Rule) {
	m, groups := candidate.metric, candidate.groups
	hasAssumedUsage := len(groups.missing) > 0 || len(groups.unready) > 0 && candidate.ratio > 1
	for _, s := range groups.missing {
		if candidate.ratio > 1 {
			sum.add(s.attributableValue, s.request)
		} else if candidate.ratio < 1 {
			sum.add(m.assumeMissingPodUsage(s.request), s.request)
		}
	}
	if candidate.ratio > 1 {
		for _, s := range groups.unready {
			sum.add(0, s.request)
		}
	}
	_, ratio := sum.computeRatio(m)
	if !hasAssumedUsage {
		sum.podCount -= groups.unknownPodCount // Upstream includes unknown pods in the mean, but not in the multiplier.
	}
	candidate.load = ratio * float64(sum.podCount)
	replicas := ceilReplicas(candidate.load)
	isDirectionReversed := candidate.ratio < 1 && ratio > 1 || candidate.ratio > 1 && ratio < 1 ||
		ratio < 1 && replicas > e.input.Replicas || ratio > 1 && replicas < e.input.Replicas
	switch {
	case hasAssumedUsage && isDirectionReversed:
		return e.input.Replicas, v1alpha1.RuleUncertainPods
	case !e.rules.isWithinTolerance(ratio) || candidate.isSampledOften && ratio > 1 && e.isContinuedIncrease(candidate.load):
		return replicas, v1alpha1.RuleMetric
	case e.rules.isWithinTolerance(candidate.ratio):
		return e.input.Replicas, v1alpha1.RuleTolerance
	default:
		return e.input.Replicas, v1alpha1.RuleUncertainPods
	}
}

// isContinuedIncrease compares load with the replica count of one sync period ago. Samples arrive pod by pod, so
// one increase causes several small scale-ups, and the last would otherwise fall within a tolerance that a single
// large step exceeds.
func (e *evaluation) isContinuedIncrease(load float64) bool {
	startReplicas := e.history.computeReplicasAt(e.input.Now.Add(-e.rules.settings.SyncPeriod), e.input.Replicas)
	return startReplicas < e.input.Replicas && load > float64(e.input.Replicas)*(1+sampleSkewTolerance) && load > float64(startReplicas)*(1+max(noiseThreshold, e.rules.scaleUp.tolerance))
}

// assumeMissingPodUsage returns the usage assumed for a missing pod during a scale-down.
func (m *metric) assumeMissingPodUsage(request int64) int64 {
	if m.isUtilization() {
		return mulDiv(request, max(100, m.target), 100)
	}
	return m.target
}

type usageSum struct{ values, requests, podCount int64 }

func (s *usageSum) add(value, request int64) {
	s.values, s.requests, s.podCount = addSaturating(s.values, value), addSaturating(s.requests, request), s.podCount+1
}

func (s *usageSum) computeRatio(m *metric) (value int64, ratio float64) {
	value = s.values / s.podCount
	if m.isUtilization() {
		value = mulDiv(s.values, 100, s.requests)
	}
	return value, float64(value) / float64(m.target)
}

// computeMeanRatio returns the value of m over samples divided by its target, or zero if that is undefined.
func computeMeanRatio(m *metric, samples []podSample) float64 {
	var sum usageSum
	for _, s := range samples {
		sum.add(s.value, s.request)
	}
	if sum.podCount == 0 || m.isUtilization() && sum.requests == 0 {
		return 0
	}
	_, ratio := sum.computeRatio(m)
	return ratio
}

// mulDiv returns a*b/c for positive arguments, with a 128-bit product. In milli-bytes, 100 times 84 TiB already
// overflows int64.
func mulDiv(a, b, c int64) int64 {
	high, low := bits.Mul64(uint64(a), uint64(b))
	if high >= uint64(c) {
		return math.MaxInt64
	}
	quotient, _ := bits.Div64(high, low, uint64(c))
	return int64(min(quotient, math.MaxInt64))
}

func (e *evaluation) proposeForObjectOrExternal(candidate *proposal, adapterResult AdapterResult) error {
	if len(adapterResult.Values) == 0 {
		return errors.New("the metrics API returned no matching series")
	}
	var total int64
	for _, value := range adapterResult.Values {
		total = addSaturating(total, value)
	}
	if candidate.metric.targetType == autoscalingv2.AverageValueMetricType {
		e.proposeForAverageValue(candidate, total)
		return nil
	}
	ratio := float64(total) / float64(candidate.metric.target)
	switch {
	case e.input.Replicas == 0:
		candidate.load, candidate.replicas, candidate.rule = ratio, ceilReplicas(ratio), v1alpha1.RuleMetric
	case e.rules.isWithinTolerance(ratio):
		candidate.replicas, candidate.rule = e.input.Replicas, v1alpha1.RuleTolerance
	case len(e.input.Pods) == 0:
		return errors.New("no pods match the target's selector")
	default:
		podCount := e.countReadyPodsAtRequest(adapterResult)
		if podCount == 0 {
			// Replicas that were added since then are excluded, or each decision would multiply the count again.
			podCount = int(max(1, min(e.history.lastFullyReadyReplicas, e.input.Replicas)))
		}
		if adapterResult.IsStreamed {
			podCount = e.limitValueMultiplier(podCount, ratio)
		}
		candidate.load = ratio * float64(podCount)
		candidate.replicas, candidate.rule = ceilReplicas(candidate.load), v1alpha1.RuleMetric
	}
	candidate.value, candidate.ratio, candidate.current.Value = total, ratio, newMilliQuantity(total)
	return nil
}

// proposeForAverageValue divides total by the target's status.replicas.
func (e *evaluation) proposeForAverageValue(candidate *proposal, total int64) {
	target, podCount := float64(candidate.metric.target), float64(max(e.input.StatusReplicas, 1))
	candidate.value, candidate.ratio = ceilSaturating(float64(total)/podCount), float64(total)/(target*podCount)
	candidate.current.AverageValue = newMilliQuantity(candidate.value)
	candidate.load = float64(total) / target
	candidate.replicas, candidate.rule = ceilReplicas(candidate.load), v1alpha1.RuleMetric
	if e.input.StatusReplicas > 0 && e.rules.isWithinTolerance(candidate.ratio) {
		candidate.replicas, candidate.rule = e.input.StatusReplicas, v1alpha1.RuleTolerance
	}
}

// countReadyPodsAtRequest excludes pods that became ready after the adapter request, because the value does not
// reflect them yet. It also excludes terminating pods, which would revert the scale-down that deleted them.
func (e *evaluation) countReadyPodsAtRequest(adapterResult AdapterResult) (count int) {
	for i := range e.input.Pods {
		pod := &e.input.Pods[i]
		if pod.isReady() && e.findIgnoreReason(pod) == "" && !e.history.readySince[pod.Name].After(adapterResult.RequestedAt) {
			count++
		}
	}
	return count
}

// discountSurge applies while a rollout runs more pods than spec.replicas. The metric's ratio may then increase
// the replica count, but the number of pods may not.
func (e *evaluation) discountSurge(candidate *proposal) {
	if e.rules.isHPA || e.input.Replicas == 0 || candidate.replicas <= e.input.Replicas {
		return
	}
	if candidate.metric.isWorkloadTotal() {
		// The total is independent of the pod count, but within the tolerance the proposal is status.replicas.
		if candidate.rule == v1alpha1.RuleTolerance {
			candidate.replicas, candidate.rule = e.input.Replicas, v1alpha1.RuleSurge
		}
		return
	}
	if replicasByRatio := max(e.input.Replicas, ceilReplicas(candidate.ratio*float64(e.input.Replicas))); replicasByRatio < candidate.replicas && e.countActivePods() > e.input.Replicas {
		candidate.replicas, candidate.rule = replicasByRatio, v1alpha1.RuleSurge
	}
}

func (e *evaluation) countActivePods() (count int32) {
	for i := range e.input.Pods {
		if e.findIgnoreReason(&e.input.Pods[i]) == "" {
			count++
		}
	}
	return count
}

// discountStaleSamples prevents scaling twice on the same samples. After 8 pods at half their target are scaled to
// 4, the same samples of those 4 would propose 2. An adapter response that was in flight during the rescale is new
// data, and may still cause a scale-up.
func (e *evaluation) discountStaleSamples(candidate *proposal, adapterResult AdapterResult) {
	last, replicas := e.history.getLastRescale(), candidate.replicas
	switch {
	case candidate.metric.resource == "" && adapterResult.FirstUsedAt.Before(last.timestamp):
		replicas = last.proposedReplicas
	case candidate.metric.resource == "" && adapterResult.RequestedAt.Before(last.timestamp), candidate.metric.resource != "" && candidate.groups.hasSampleBefore(last.timestamp):
		replicas = max(candidate.replicas, min(e.input.Replicas, last.proposedReplicas))
	}
	if replicas != candidate.replicas {
		candidate.replicas, candidate.rule = replicas, v1alpha1.RuleStaleReadings
	}
}

// debounceSmallIncrease compensates for deciding more often than upstream, which would otherwise react to more
// noise peaks. If no pod exceeds noiseThreshold, an increase must persist for 2/3 of a sync period. That yields as
// few scaling reversals as one decision per sync period.
func (e *evaluation) debounceSmallIncrease(candidate *proposal) {
	if !candidate.isSampledOften || candidate.replicas <= e.input.Replicas || candidate.rule == v1alpha1.RuleStaleReadings {
		return
	}
	e.result.isRising = true
	if !e.isAboveNoiseThreshold(candidate) && e.input.Now.Sub(e.history.lastNotRisingAt) < e.rules.settings.SyncPeriod*2/3 {
		candidate.replicas, candidate.rule = e.input.Replicas, v1alpha1.RuleSlightRise
	}
}
