package decision

import (
	"errors"
	"slices"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
)

// discountUncertainty scales up only as far as the load that is certainly not noise requires. The rest follows once a
// longer window confirms it.
func (e *evaluation) discountUncertainty(candidate *proposal, adapterResult AdapterResult) {
	replicas := max(e.input.Replicas, ceilReplicas(candidate.load*(1-adapterResult.Uncertainty)))
	if adapterResult.Uncertainty == 0 || replicas >= candidate.replicas {
		return
	}
	if candidate.replicas = replicas; replicas == e.input.Replicas {
		candidate.rule = v1alpha1.RuleSlightRise
	}
}

// limitPartialResult lets a value that lacks some pods cause only a scale-up.
func (e *evaluation) limitPartialResult(candidate *proposal, adapterResult AdapterResult) {
	switch {
	case adapterResult.PartialErr != nil && candidate.replicas <= e.input.Replicas:
		candidate.err = adapterResult.PartialErr
	case adapterResult.IsIncomplete && candidate.replicas < e.input.Replicas:
		candidate.replicas, candidate.rule = e.input.Replicas, v1alpha1.RuleUncertainPods
	}
}

// keepLastSourcePod prevents a scale-down to zero replicas that nothing could reverse.
func (e *evaluation) keepLastSourcePod(candidate *proposal) {
	if candidate.err != nil || candidate.replicas > 0 || e.lowerBound.replicas > 0 || !candidate.metric.isObjectOrExternal() || e.canWakeFromZero() {
		return
	}
	if candidate.replicas = 1; e.input.Replicas <= 1 {
		candidate.err = errors.New("it comes from the target's own pods, so it could not scale up from zero replicas; set minReplicas to 1, or add a metric from other pods")
	}
}

// canWakeFromZero reports whether there is a schedule, or a metric that needs no pod of the target.
func (e *evaluation) canWakeFromZero() bool {
	for i := range e.rules.metrics {
		isSource := func(pod Pod) bool {
			_, hasValue := e.input.AdapterResults[i].ByPod[pod.Name]
			return hasValue && !pod.HasOtherOwner
		}
		if e.rules.metrics[i].isObjectOrExternal() && !slices.ContainsFunc(e.input.Pods, isSource) {
			return true
		}
	}
	return len(e.rules.schedules) > 0
}

// limitValueMultiplier keeps the ratio of a streamed Value target from being applied more than once per sync period.
func (e *evaluation) limitValueMultiplier(podCount int, ratio float64) int {
	lowest, highest := e.history.findReplicaRange(e.input.Now.Add(-e.rules.settings.SyncPeriod), e.input.Replicas)
	if ratio > 1 {
		return min(podCount, int(max(lowest, 1)))
	}
	return max(podCount, min(int(highest), int(float64(e.input.Replicas)/max(ratio, 0.001))))
}

// findReplicaRange returns the lowest and the highest replica count since start. replicas is the current count.
func (h *History) findReplicaRange(start time.Time, replicas int32) (lowest, highest int32) {
	lowest, highest = replicas, replicas
	for _, r := range slices.Backward(h.rescales) {
		if !r.timestamp.After(start) {
			break
		}
		replicas -= r.replicaDelta
		lowest, highest = min(lowest, replicas), max(highest, replicas)
	}
	return lowest, highest
}

// isAboveNoiseThreshold reports whether the increase of candidate is too large to be noise. For a resource metric one
// pod suffices, because the others' samples may be older.
func (e *evaluation) isAboveNoiseThreshold(candidate *proposal) bool {
	if candidate.metric.resource == "" {
		return candidate.ratio > 1+noiseThreshold || e.input.Replicas == 0 || e.isContinuedIncrease(candidate.load)
	}
	return slices.ContainsFunc(candidate.groups.counted, func(s podSample) bool {
		_, ratio := (&usageSum{values: s.value, requests: s.request, podCount: 1}).computeRatio(candidate.metric)
		return ratio > 1+noiseThreshold
	})
}
