package recommend

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/policy"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/recommender"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/sizing"
)

const (
	// deadBandPercent exceeds the 5% width of a histogram bucket, so that noise proposes no rollout.
	deadBandPercent = 10
	// maxPlanSteps bounds the fixed-point iteration. A LimitRange can require three steps.
	maxPlanSteps = 16
)

var (
	// minChange is the absolute part of the dead band.
	minChange = resources.Amounts{resources.CPU: 10, resources.Memory: 16 << 20}
	// roundingUnit is the unit to which proposed requests are rounded up.
	roundingUnit = resources.Amounts{resources.CPU: 5, resources.Memory: 1 << 20}
)

// planner computes the resources to propose for the pods of one workload. It is pure.
type planner struct {
	// inputs has an entry for each container of the pod, and for each injected one.
	inputs              map[string]*containerInput
	utilizationTargets  []utilizationTarget
	isHorizontalUnknown bool
	replicas            int32
	limitRanges         sizing.LimitRanges
	minHistory          time.Duration
}

// advice is the result for one resource of one container.
type advice struct {
	// recommended is zero if unknown. It is not rounded, and is set even if no change is proposed.
	recommended int64
	bound       Bound
}

// plan is the result of one step for a whole pod.
type plan struct {
	pod sizing.Pod
	// advice is indexed by resource and then like pod.Containers.
	advice [resources.KindCount][]advice
	notes  []string
	// hasShortHistory is set if a request is kept only because its history is short or unknown.
	hasShortHistory bool
	// isBlocked is set if a request is kept although it may differ from what the workload needs.
	isBlocked bool
}

func (p *plan) addNote(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(p.notes, note) {
		p.notes = append(p.notes, note)
	}
}

// computePlan repeats computeStep until the pod no longer changes, so that a second report proposes nothing. The
// advice and the notes are those of the first step, which describes current.
func (p *planner) computePlan(current sizing.Pod) *plan {
	result := p.computeStep(current)
	for previous, stepCount := current, 1; !result.pod.HasSameResources(previous); stepCount++ {
		if stepCount == maxPlanSteps {
			result.pod, result.isBlocked = current, true
			result.addNote("No size satisfies all of the workload's constraints.")
			break
		}
		previous, result.pod = result.pod, p.computeStep(result.pod).pod
	}
	if before, after := computeQOSClass(current), computeQOSClass(result.pod); before != after {
		result.addNote("The QoS class changes from %s to %s.", before, after)
	}
	return result
}

func (p *planner) computeStep(current sizing.Pod) *plan {
	step := &plan{pod: current}
	for k := range resources.KindCount {
		step.advice[k] = make([]advice, len(current.Containers))
		for i, c := range current.Containers {
			if in := &p.inputs[c.Name][k]; c.IsLongRunning() && in.target > 0 {
				step.advice[k][i] = advice{in.target, in.bound}
			}
		}
		minTotals := p.adviseUnderUtilizationTargets(step, k)
		resized := p.applyRequests(step, k, p.selectChanges(step, k))
		if !slices.ContainsFunc(minTotals, func(m minTotal) bool { return sumRequests(resized, k, m.indexes) < m.amount }) {
			step.pod = resized
		} else {
			step.isBlocked = true
			step.addNote("The %s requests stay: within their bounds, lower ones would add replicas.", k.Name())
		}
	}
	return step
}

// selectChanges returns the desired request of each container, or zero to keep the current one.
func (p *planner) selectChanges(step *plan, k resources.Kind) []int64 {
	desired := make([]int64, len(step.pod.Containers))
	for i, c := range step.pod.Containers {
		in, recommended, request := &p.inputs[c.Name][k], step.advice[k][i].recommended, c.Requests[k]
		if recommended == 0 || recommended == request {
			continue
		}
		rounded := min(resources.ScaleUp(recommended, 1, roundingUnit[k])*roundingUnit[k], max(in.maxRequest, recommended))
		isCut, isUrgent := rounded < request, request == 0 || in.isOOMKilled && recommended > request
		switch {
		case !isUrgent && isWithinDeadBand(k, request, rounded):
		case p.isHorizontalUnknown && (isCut || request == 0):
			step.isBlocked = true
			step.addNote("No request is lowered or added, because horizontal autoscalers cannot be listed.")
		case isCut && in.isOOMKilled:
			step.isBlocked = true
			step.addNote("The memory of %s is not lowered after its OOM kill.", c.Name)
		case isCut && in.isCapped && k == resources.Memory:
			step.isBlocked = true
			step.addNote("The memory of %s is not lowered, because it needs more than the capped recommendation.", c.Name)
		case isCut && in.history < p.minHistory:
			p.recordShortHistory(step, "history", in.history)
		default:
			desired[i] = rounded
		}
	}
	return desired
}

func isWithinDeadBand(k resources.Kind, current, desired int64) bool {
	difference := max(desired-current, current-desired)
	return difference < minChange[k] || difference <= resources.Scale(current, deadBandPercent, 100)
}

func (p *planner) recordShortHistory(step *plan, subject string, length time.Duration) {
	step.hasShortHistory = true
	if length == 0 {
		step.addNote("No cut is proposed while the length of the %s is unknown (--min-history).", subject)
	} else {
		step.addNote("No cut is proposed with under %s of %s (--min-history).", formatDuration(p.minHistory), subject)
	}
}

// applyRequests returns step.pod with the desired requests, within LimitRanges and pod-level resources. A limit keeps
// its value unless the pod is Guaranteed or the request would exceed it. Then it keeps its ratio to the request.
func (p *planner) applyRequests(step *plan, k resources.Kind, desired []int64) sizing.Pod {
	pod := step.pod
	isGuaranteed := pod.PodLevel == sizing.Requirements{} && computeQOSClass(pod) == corev1.PodQOSGuaranteed
	var recommendation recommender.Recommendation
	var containerPolicies []vpav1.ContainerResourcePolicy
	constraints := sizing.Constraints{
		LimitRanges: sizing.LimitRanges{Container: p.limitRanges.Container, Pod: p.limitRanges.Pod},
		MinRequests: make([]resources.Amounts, len(pod.Containers)),
	}
	for i, c := range pod.Containers {
		if desired[i] == 0 {
			continue
		}
		controlledValues, isLimitFixed := vpav1.ContainerControlledValuesRequestsOnly, p.inputs[c.Name][k].policy.IsRequestsOnly
		switch {
		case isGuaranteed && isLimitFixed:
			step.isBlocked = true
			step.addNote("The requests of %s stay: with controlledValues RequestsOnly, a change would end the Guaranteed QoS class.", c.Name)
			continue
		case isGuaranteed:
			step.addNote("The limits follow the requests, so that the pods stay Guaranteed.")
			controlledValues = vpav1.ContainerControlledValuesRequestsAndLimits
		case !isLimitFixed && desired[i] > resources.LimitOrMax(c.Limits[k]):
			controlledValues = vpav1.ContainerControlledValuesRequestsAndLimits
		}
		target := recommender.Container{Name: c.Name}
		target.Target[k] = desired[i]
		recommendation = append(recommendation, target)
		containerPolicies = append(containerPolicies, vpav1.ContainerResourcePolicy{ContainerName: c.Name, ControlledValues: &controlledValues})
		// A pod-wide maximum must not turn a raise into a cut, or deepen a cut.
		constraints.MinRequests[i][k] = min(c.Requests[k], desired[i])
	}
	if recommendation == nil {
		return pod
	}
	spec := vpav1.VerticalPodAutoscalerSpec{ResourcePolicy: &vpav1.PodResourcePolicy{ContainerPolicies: containerPolicies}}
	result := sizing.ComputeResources(pod, &sizing.TargetSpec{Policy: policy.New(&spec), Recommendation: recommendation}, &constraints)
	for i := range result.Containers {
		c := &result.Containers[i]
		// Rounding a raised limit down keeps it within a LimitRange's maximum and ratio.
		if oldLimit := pod.Containers[i].Limits[k]; c.Limits[k] > oldLimit {
			c.Limits[k] = max(c.Limits[k]/roundingUnit[k]*roundingUnit[k], oldLimit, c.Requests[k])
		}
		if bound := convertCapReasons(result.Caps[k]); desired[i] > 0 && c.Requests[k] != desired[i] && bound != "" {
			step.advice[k][i].bound, step.isBlocked = bound, true
		}
	}
	return result.Pod
}

func convertCapReasons(reasons sizing.CapReasons) Bound {
	switch {
	case reasons&sizing.CappedByLimit != 0:
		return BoundContainerLimit
	case reasons&sizing.CappedByLimitRange != 0:
		return BoundLimitRange
	case reasons&sizing.CappedByPodResources != 0:
		return BoundPodResources
	}
	return ""
}

func sumRequests(pod sizing.Pod, k resources.Kind, indexes []int) (sum int64) {
	for _, i := range indexes {
		sum += pod.Containers[i].Requests[k]
	}
	return sum
}
