package decision

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

const (
	// saturationThreshold is a fraction of the CPU limit. A throttled container averages slightly below its limit.
	saturationThreshold = 0.95
	// An increase is steep when the load is at least steepIncreaseFactor times the maximum load recorded between
	// loadLookback and 3*loadLookback ago.
	steepIncreaseFactor = 1.3
	loadLookback        = 30 * time.Second
	// loadSampleInterval limits burstState.loadSamples to about 20 entries.
	loadSampleInterval = 5 * time.Second
	// burstTimeout ends a burst in which some pods never report a sample, as in a cluster without free capacity.
	burstTimeout = 3 * time.Minute
)

// burstState has value semantics: Decide copies it, and never mutates loadSamples in place.
type burstState struct {
	// estimate is the replica count to hold until the actual demand is measured. It is zero outside a burst.
	estimate timedReplicas
	// endedAt is when the last burst ended. isRepeated is set if the current burst began within the scale-down
	// stabilization window of endedAt.
	endedAt     time.Time
	isRepeated  bool
	loadSamples []loadSample
	// plannedCPU is the sum of the planned requests to which loadSamples are relative.
	plannedCPU int64
}

// loadSample is a CPU load, expressed as the replica count that would serve it at the target value.
type loadSample struct {
	timestamp time.Time
	load      float64
}

// proposeBurst proposes more replicas than the formula while CPU samples understate the demand, and returns to the
// measured demand in the first decision that has a current sample of every pod.
func (e *evaluation) proposeBurst() {
	candidate := e.findHighestCPUProposal()
	if e.rules.burstFactor == 0 || candidate == nil {
		return
	}
	state := &e.result.burst
	*state = e.history.burst
	if plannedCPU := e.input.ResizePlan.sumCPURequests(); plannedCPU != state.plannedCPU {
		state.loadSamples, state.plannedCPU = nil, plannedCPU
	}
	previousLoad := state.findPreviousLoad(e.input.Now)
	load := candidate.ratio * float64(min(len(candidate.groups.counted), int(e.input.Replicas)))
	isSaturated := candidate.groups.isSaturated(candidate.metric)
	state.recordLoad(e.input.Now, load, isSaturated, candidate.groups.countReadyPods() == len(candidate.groups.counted))

	switch estimate, message := e.estimateBurstReplicas(candidate, load, previousLoad, isSaturated); {
	case state.estimate.replicas == 0 && estimate <= e.input.Replicas:
	case estimate > 0:
		if state.estimate.replicas == 0 {
			state.isRepeated = e.input.Now.Sub(state.endedAt) < e.rules.scaleDown.window
		}
		state.estimate = timedReplicas{timestamp: e.input.Now, replicas: max(estimate, e.computeRemainingEstimate(candidate))}
		e.setBurstProposal(state.estimate.replicas, message)
	case e.isDemandMeasured(candidate.groups):
		state.estimate, state.endedAt = timedReplicas{}, e.input.Now
		e.setBurstProposal(0, "demand is now measured on all pods, so the extra burst replicas are removed")
	case e.input.Now.Sub(state.estimate.timestamp) > burstTimeout:
		state.estimate, state.endedAt = timedReplicas{}, e.input.Now
	default:
		state.estimate.replicas = max(1, e.computeRemainingEstimate(candidate))
		e.setBurstProposal(state.estimate.replicas, "keeping the burst replicas until the new pods report CPU usage")
	}
}

func (e *evaluation) estimateBurstReplicas(candidate *proposal, load, previousLoad float64, isSaturated bool) (replicas int32, message string) {
	maxFactor := float64(e.rules.burstFactor)
	switch {
	case candidate.ratio <= 1+e.rules.scaleUp.tolerance:
	case isSaturated:
		return ceilReplicas(load * maxFactor), "pods are throttled at their CPU limit, so demand may be higher than the measured usage"
	case previousLoad > 0 && load >= steepIncreaseFactor*previousLoad && load >= previousLoad+1:
		// A sample is an average over its window, so it initially shows only part of an increase.
		growth := load / previousLoad
		return ceilReplicas(load * min(growth*growth, maxFactor)), fmt.Sprintf("CPU usage increased by %.0f%% and may keep increasing", 100*(growth-1))
	}
	return 0, ""
}

// computeRemainingEstimate returns how many replicas of the last estimate are still needed. Once the counted pods
// are at or below the target, the demand is at most their usage ratio times the number of ready pods, unless a
// scale-down happened after their samples began.
func (e *evaluation) computeRemainingEstimate(candidate *proposal) int32 {
	if e.isDemandMeasured(candidate.groups) {
		return 0
	}
	currentReplicas := e.input.Replicas
	maxLoad := candidate.ratio * float64(candidate.groups.countReadyPods())
	if candidate.ratio <= 1 && maxLoad < float64(currentReplicas)*(1-e.rules.scaleDown.tolerance) && !candidate.groups.hasSampleBefore(e.history.findLastScaleDownTime()) {
		return ceilReplicas(maxLoad)
	}
	return currentReplicas
}

func (e *evaluation) isDemandMeasured(groups *podGroups) bool {
	return len(groups.counted) == groups.countPods() && len(groups.counted) >= int(e.input.Replicas) && !groups.hasSampleBefore(e.history.getLastRescale().timestamp)
}

// setBurstProposal proposes at least minReplicas. It replaces the formula's result, which equals the current
// replica count, extra burst replicas included, while pods are starting.
func (e *evaluation) setBurstProposal(minReplicas int32, message string) {
	var measuredReplicas int32
	for _, candidate := range e.proposals {
		replicas := candidate.replicas
		if candidate.err != nil {
			minReplicas = max(minReplicas, e.input.Replicas)
		} else if candidate.metric.resource == corev1.ResourceCPU && candidate.hasValue() {
			replicas = ceilReplicas(candidate.ratio * float64(len(candidate.groups.counted)))
		}
		measuredReplicas = max(measuredReplicas, replicas)
	}
	proposed := max(minReplicas, measuredReplicas)
	e.result.ProposedReplicas, e.result.replicasWithoutBurst = &proposed, measuredReplicas
	e.setDesiredReplicas(proposed, v1alpha1.RuleBurst, message)
	// A single spike ends before new pods are ready, so keeping them for the stabilization window has no benefit. A
	// repeated burst is stabilized, and so is every burst if spec.behavior is set.
	state := &e.result.burst
	e.result.shouldSkipStabilization = state.estimate.replicas > 0 && !state.isRepeated && !e.rules.hasBehavior
}

func (e *evaluation) findHighestCPUProposal() (highest *proposal) {
	for i := range e.proposals {
		candidate := &e.proposals[i]
		if candidate.metric.resource == corev1.ResourceCPU && candidate.hasValue() && (highest == nil || candidate.ratio > highest.ratio) {
			highest = candidate
		}
	}
	return highest
}

// isSaturated reports whether at least half of the counted pods are at their CPU limit.
func (g *podGroups) isSaturated(m *metric) bool {
	saturatedCount := 0
	for _, s := range g.counted {
		if s.pod.isAtCPULimit(m.container, g.containersWithoutRequest) {
			saturatedCount++
		}
	}
	return 2*saturatedCount >= len(g.counted)
}

// isAtCPULimit checks only the container with the highest CPU usage, because a small sidecar at its limit does not
// indicate demand. A non-empty containerName restricts the check to that container.
func (p *Pod) isAtCPULimit(containerName string, skippedContainers []string) bool {
	var highestUsage ContainerUsage
	for _, u := range p.Usage.Containers {
		if (containerName == "" || u.Name == containerName) && !slices.Contains(skippedContainers, u.Name) && u.Used.Amounts[resources.CPU] > highestUsage.Used.Amounts[resources.CPU] {
			highestUsage = u
		}
	}
	return slices.ContainsFunc(p.Containers, func(c Container) bool {
		return c.Name == highestUsage.Name && c.CPULimit > 0 && float64(highestUsage.Used.Amounts[resources.CPU]) >= saturationThreshold*float64(c.CPULimit)
	})
}

// countReadyPods returns the number of pods that may be serving load, whether or not they are counted.
func (g *podGroups) countReadyPods() int {
	readyCount := len(g.counted)
	for _, s := range slices.Concat(g.missing, g.unready) {
		if s.pod.isReady() {
			readyCount++
		}
	}
	return readyCount
}

// recordLoad stores load only if it is complete and not capped by CPU limits. Otherwise a later full measurement
// of the same load would look like an increase.
func (b *burstState) recordLoad(now time.Time, load float64, isSaturated, isComplete bool) {
	switch {
	case isSaturated:
		b.loadSamples = nil
	case isComplete && (len(b.loadSamples) == 0 || now.Sub(b.loadSamples[len(b.loadSamples)-1].timestamp) >= loadSampleInterval):
		b.loadSamples = slices.DeleteFunc(slices.Clone(b.loadSamples), func(l loadSample) bool { return now.Sub(l.timestamp) > 3*loadLookback })
		b.loadSamples = append(b.loadSamples, loadSample{timestamp: now, load: load})
	}
}

func (b *burstState) findPreviousLoad(now time.Time) (load float64) {
	for _, l := range b.loadSamples {
		if age := now.Sub(l.timestamp); age >= loadLookback && age <= 3*loadLookback {
			load = max(load, l.load)
		}
	}
	return load
}
