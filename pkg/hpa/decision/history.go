package decision

import (
	"slices"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
)

// The maximum stabilization window and policy period that a spec may set. History always covers both, because the
// spec can be edited.
const (
	maxStabilizationWindow = time.Hour
	maxPolicyPeriod        = 30 * time.Minute
)

// History is an autoscaler's state between decisions. Call Observe before each decision, Record after it, and
// RecordRescale if it was applied.
type History struct {
	// Monotonic queues, oldest first: maxProposals decreases and minProposals increases. A proposal that a later one
	// dominates can never again be the maximum or minimum of a window.
	maxProposals, minProposals []timedReplicas
	rescales                   []rescale
	// untrackedRescales holds the latest times at which the replica count may have changed by an unknown amount, for
	// example by a previous process.
	untrackedRescales RescaleTimes
	// servingPodCount is the number of ready pods that are not terminating. peakServingPodCounts is a decreasing
	// monotonic queue of its earlier values, each with the time at which it ended.
	servingPodCount      int32
	peakServingPodCounts []timedReplicas
	// lastFullyReadyReplicas is the replica count when all replicas were last ready, or else at the first Observe.
	lastFullyReadyReplicas int32
	// readySince maps the name of each ready pod to the time it became ready, on the local clock.
	readySince map[string]time.Time
	// lastNotRisingAt is the time of the last decision in which Result.isRising was false.
	lastNotRisingAt time.Time
	burst           burstState
	overloadByPod   map[podMetric]float64
}

type timedReplicas struct {
	timestamp time.Time
	replicas  int32
}

type rescale struct {
	timestamp        time.Time
	replicaDelta     int32
	proposedReplicas int32
}

// RescaleTimes holds the time of the last rescale in each direction, or zero if there was none.
type RescaleTimes struct{ Up, Down time.Time }

// NewHistory returns the history of an autoscaler that is new to this process. lastRescales is from its status.
func NewHistory(lastRescales RescaleTimes) *History {
	// The API truncates times to seconds.
	return &History{untrackedRescales: RescaleTimes{Up: lastRescales.Up.Add(time.Second), Down: lastRescales.Down.Add(time.Second)}}
}

// RecordUntrackedScaleUp records that the replica count may have increased by an unknown amount as late as timestamp.
func (h *History) RecordUntrackedScaleUp(timestamp time.Time) { h.untrackedRescales.Up = timestamp }

// RecordUntrackedScaleDown records that the replica count may have decreased by an unknown amount as late as timestamp.
func (h *History) RecordUntrackedScaleDown(timestamp time.Time) { h.untrackedRescales.Down = timestamp }

// Observe records which pods of input are ready. The first call also records input.Replicas as a proposal, so that
// a restart cannot shorten a stabilization window.
func (h *History) Observe(input *Input) {
	isFirstCall := h.readySince == nil
	if isFirstCall {
		h.readySince = map[string]time.Time{}
		seed := timedReplicas{timestamp: input.Now, replicas: input.Replicas}
		h.maxProposals, h.minProposals = []timedReplicas{seed}, []timedReplicas{seed}
	}
	h.observeServingPods(input, isFirstCall)
	readyCount := 0
	for i := range input.Pods {
		pod := &input.Pods[i]
		if !pod.isReady() {
			continue
		}
		readyCount++
		if _, isKnown := h.readySince[pod.Name]; isKnown {
			continue
		}
		h.readySince[pod.Name] = input.Now
		if isFirstCall && pod.ReadyTransitionTime.Before(input.Now) {
			h.readySince[pod.Name] = pod.ReadyTransitionTime
		}
	}
	if len(h.readySince) > readyCount {
		h.pruneReadySince(input.Pods)
	}
}

func (h *History) observeServingPods(input *Input, isFirstCall bool) {
	var servingCount, terminatingCount int32
	for i := range input.Pods {
		switch pod := &input.Pods[i]; {
		case !pod.isReady() || pod.HasOtherOwner:
		case pod.IsDeleting:
			terminatingCount++
		default:
			servingCount++
		}
	}
	previousCount := h.servingPodCount
	if isFirstCall {
		previousCount = servingCount + terminatingCount // Terminating pods may have served until now.
	}
	if servingCount < previousCount {
		h.peakServingPodCounts = append(slices.DeleteFunc(h.peakServingPodCounts, func(p timedReplicas) bool {
			return p.replicas <= previousCount || input.Now.Sub(p.timestamp) > maxStabilizationWindow
		}), timedReplicas{timestamp: input.Now, replicas: previousCount})
	}
	h.servingPodCount = servingCount
	if isFirstCall || servingCount >= input.Replicas {
		h.lastFullyReadyReplicas = input.Replicas
	}
}

// findPeakServingPodCount returns the highest number of pods that served load at any time after timestamp.
func (h *History) findPeakServingPodCount(timestamp time.Time) int32 {
	return max(h.servingPodCount, findFirstAfter(h.peakServingPodCounts, timestamp, 0))
}

func (h *History) pruneReadySince(pods []Pod) {
	readySince := map[string]time.Time{}
	for i := range pods {
		if pods[i].isReady() {
			readySince[pods[i].Name] = h.readySince[pods[i].Name]
		}
	}
	h.readySince = readySince
}

// Record stores the proposal and burst state of result.
func (h *History) Record(result *Result) {
	h.overloadByPod = result.overloadByPod
	if result.ProposedReplicas == nil {
		return
	}
	now, proposed := result.Time.Time, *result.ProposedReplicas
	cutoff := now.Add(-max(maxStabilizationWindow, result.scaleDownWindow))
	if !result.shouldSkipStabilization {
		h.maxProposals = append(slices.DeleteFunc(h.maxProposals, func(p timedReplicas) bool {
			return p.replicas <= result.replicasWithoutBurst || p.timestamp.Before(cutoff)
		}), timedReplicas{timestamp: now, replicas: result.replicasWithoutBurst})
	}
	h.minProposals = append(slices.DeleteFunc(h.minProposals, func(p timedReplicas) bool {
		return p.replicas >= proposed || p.timestamp.Before(cutoff)
	}), timedReplicas{timestamp: now, replicas: proposed})
	if !result.isRising {
		h.lastNotRisingAt = now
	}
	h.burst = result.burst
}

// RecordRescale records that result was applied at the given time.
func (h *History) RecordRescale(timestamp time.Time, result *Result) {
	entry := rescale{timestamp: timestamp, replicaDelta: result.DesiredReplicas - result.CurrentReplicas, proposedReplicas: result.DesiredReplicas}
	if result.ProposedReplicas != nil && result.Rule != v1alpha1.RulePinned {
		entry.proposedReplicas = result.replicasWithoutBurst
	}
	h.rescales = append(slices.DeleteFunc(h.rescales, func(r rescale) bool { return timestamp.Sub(r.timestamp) > maxPolicyPeriod }), entry)
}

func maxTime(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// findFirstAfter returns the replicas of the first element of entries that is later than after, or fallback.
func findFirstAfter(entries []timedReplicas, after time.Time, fallback int32) int32 {
	for _, p := range entries {
		if p.timestamp.After(after) {
			return p.replicas
		}
	}
	return fallback
}

// computeReplicasAt returns the replica count at a past time by subtracting the rescales recorded since then.
func (h *History) computeReplicasAt(timestamp time.Time, replicas int32) int32 {
	for _, r := range h.rescales {
		if r.timestamp.After(timestamp) {
			replicas -= r.replicaDelta
		}
	}
	return replicas
}

func (h *History) getLastRescale() rescale {
	if len(h.rescales) == 0 {
		return rescale{}
	}
	return h.rescales[len(h.rescales)-1]
}

func (h *History) findLastScaleDownTime() time.Time {
	for _, r := range slices.Backward(h.rescales) {
		if r.replicaDelta < 0 {
			return r.timestamp
		}
	}
	return time.Time{}
}
