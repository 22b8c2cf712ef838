package decision

import (
	"slices"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
)

// limitScaleDown raises a proposal that is low only because few pods were measured. The formula multiplies by the
// number of measured pods, which a rollout or an outage reduces while the load is constant.
func (e *evaluation) limitScaleDown(candidate *proposal, adapterResult AdapterResult) {
	currentReplicas := e.input.Replicas
	if candidate.replicas >= currentReplicas || e.rules.isScaleDownLimitDisabled {
		return
	}
	// discountStaleSamples limits samples that predate a scale-down. A higher limit would enter the stabilization
	// window, and stop a scale-down in several steps before its last one.
	if candidate.metric.resource != "" && candidate.ratio <= 1 && candidate.groups.hasSampleBefore(e.history.findLastScaleDownTime()) {
		return
	}
	ratio, podCount := e.estimateMaxLoad(candidate, adapterResult)
	minReplicas := ceilReplicas(ratio * float64(podCount))
	if ratio > 1 || ratio*(float64(podCount)/float64(currentReplicas)) >= 1-e.rules.scaleDown.tolerance {
		minReplicas = currentReplicas
	}
	if minReplicas > candidate.replicas {
		candidate.replicas, candidate.rule = min(minReplicas, currentReplicas), v1alpha1.RuleUncertainPods
	}
}

// estimateMaxLoad returns a usage ratio and a pod count whose product is an upper bound of the load. Every replica,
// and every pod that shared the load while the samples were taken, is assumed to have that ratio.
func (e *evaluation) estimateMaxLoad(candidate *proposal, adapterResult AdapterResult) (ratio float64, podCount int32) {
	m := candidate.metric
	if m.isWorkloadTotal() {
		return candidate.ratio, max(e.input.StatusReplicas, 1)
	}
	ratio, sampleStart := candidate.ratio, e.estimateAdapterSampleStart(adapterResult)
	if m.resource != "" {
		sampleStart = slices.MinFunc(candidate.groups.counted, func(a, b podSample) int { return a.startTime.Compare(b.startTime) }).startTime
	}
	if !m.isObjectOrExternal() {
		if samples := slices.DeleteFunc(slices.Clone(candidate.groups.counted), e.isUnreadySample); len(samples) > 0 {
			ratio = max(ratio, computeMeanRatio(m, samples))
		} else {
			ratio = max(ratio, 1)
		}
	}
	return ratio, max(e.input.Replicas, e.history.findPeakServingPodCount(sampleStart))
}

// isUnreadySample reports whether the pod of s was unready during s, and so may have received no load. That also
// happens long after the pod's start, when a container restarts or a readiness probe fails. After the initialization
// period, groupPods alone decides on a pod with a crashed container.
func (e *evaluation) isUnreadySample(s podSample) bool {
	if s.pod == nil || s.pod.hasCrashedContainer() && !e.isInInitializationPeriod(s.pod) {
		return false
	}
	return !s.pod.isReady() || e.history.readySince[s.pod.Name].After(s.startTime)
}
