package updater

import (
	"maps"
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/sizing"
)

const (
	// restartGracePeriod is how long a pod counts as disrupted after a resize restarts it, because its Ready condition
	// lags.
	restartGracePeriod = time.Minute
	// initialForbiddenRetryDelay is the delay before a Forbidden resize is retried. It is short, because a ResourceQuota
	// refuses resizes while its status.used lags. It doubles up to resizeRetryDelay.
	initialForbiddenRetryDelay = 10 * time.Second
	// resizeRetryDelay is the delay before a resize that the API server rejected is retried.
	resizeRetryDelay = 10 * time.Minute
	// replacementTimeout is how long the Tracker waits for the replacement of an evicted pod.
	replacementTimeout = time.Hour
	// replacementTolerance is the relative difference from the desired requests above which a replacement pod counts as
	// unchanged.
	replacementTolerance = 0.05
	// The eviction backoff doubles each time that a replacement pod is unchanged.
	initialBackoff = 5 * time.Minute
	maxBackoff     = 6 * time.Hour
)

// Tracker records the evictions and resizes of a workload's pods, and their results. The zero value is ready for use.
type Tracker struct {
	// evicted covers the delay between an eviction and the watch event for the deletion.
	evicted          map[types.UID]struct{}
	evictionFailedAt map[types.UID]time.Time
	restartedAt      map[types.UID]time.Time
	rejectedResizes  map[types.UID]rejectedResize

	replacements *pendingReplacements
	// backoff is the duration of the latest eviction pause. It is zero while replacement pods receive their desired
	// requests.
	backoff     time.Duration
	pausedUntil time.Time
}

// rejectedResize is a resize that the API server rejected.
type rejectedResize struct {
	requested   sizing.Pod
	rejectedAt  time.Time
	retryDelay  time.Duration
	reason      BlockReason
	message     string
	shouldEvict bool
}

// pendingReplacements holds the state needed to identify and verify the pods that replace evicted ones.
type pendingReplacements struct {
	lastEvictionAt   time.Time
	pendingCount     int
	knownUIDs        map[types.UID]struct{}
	targetSpec       sizing.TargetSpec
	evictedResources []sizing.Pod
}

// Observe verifies new replacement pods, and deletes the state of pods that no longer exist. Call it before Plan.
func (t *Tracker) Observe(w *Workload, now time.Time) {
	if len(t.evicted)+len(t.evictionFailedAt)+len(t.restartedAt)+len(t.rejectedResizes) > 0 {
		existingUIDs := w.collectPodUIDs()
		deleteMissingPods(t.evicted, existingUIDs)
		deleteMissingPods(t.evictionFailedAt, existingUIDs)
		deleteMissingPods(t.restartedAt, existingUIDs)
		deleteMissingPods(t.rejectedResizes, existingUIDs)
	}
	if t.replacements == nil {
		return
	}
	for i := range w.Pods {
		pod := &w.Pods[i]
		if _, isKnown := t.replacements.knownUIDs[pod.Record.UID]; isKnown {
			continue
		}
		if t.replacements.isUnchanged(pod, &w.TargetSpec) {
			t.Pause(now)
			return
		}
		t.replacements.knownUIDs[pod.Record.UID] = struct{}{}
		t.replacements.pendingCount--
		t.backoff = 0
	}
	if t.replacements.pendingCount <= 0 || now.Sub(t.replacements.lastEvictionAt) > replacementTimeout {
		t.replacements = nil
	}
}

// Pause suspends evictions and doubles the backoff. A new leader calls it to continue its predecessor's pause.
func (t *Tracker) Pause(now time.Time) {
	t.backoff = min(max(2*t.backoff, initialBackoff), maxBackoff)
	t.pausedUntil, t.replacements = now.Add(t.backoff), nil
}

// isUnchanged reports whether the replacement pod lacks the desired requests. It accepts both the TargetSpec at the
// time of the eviction and currentSpec, because the webhook may have used either.
func (r *pendingReplacements) isUnchanged(pod *Pod, currentSpec *sizing.TargetSpec) bool {
	computeChange := func(targetSpec *sizing.TargetSpec) *podChange {
		return newPodChangeFrom(getAdmittedResources(pod, targetSpec), pod, targetSpec, pod.Constraints, true)
	}
	changeAtEviction, currentChange := computeChange(&r.targetSpec), computeChange(currentSpec)
	deviation := min(changeAtEviction.computeRelativeChange(), currentChange.computeRelativeChange())
	return deviation > replacementTolerance || deviation > 0 && slices.ContainsFunc(r.evictedResources, currentChange.from.HasSameResources)
}

func (t *Tracker) recordEviction(w *Workload, a *Action, now time.Time) {
	setMapEntry(&t.evicted, a.Pod.UID, struct{}{})
	if t.replacements == nil {
		t.replacements = &pendingReplacements{knownUIDs: w.collectPodUIDs()}
	}
	t.replacements.lastEvictionAt, t.replacements.targetSpec = now, w.TargetSpec
	t.replacements.pendingCount++
	if !slices.ContainsFunc(t.replacements.evictedResources, a.From.HasSameResources) {
		t.replacements.evictedResources = append(t.replacements.evictedResources, a.From)
	}
}

// countAllowedEvictions returns how many evictions are allowed at now. After a pause it allows one, to test whether the
// webhook updates replacement pods again.
func (t *Tracker) countAllowedEvictions(now time.Time) int {
	switch {
	case t.backoff == 0:
		return math.MaxInt
	case now.Before(t.pausedUntil) || t.replacements != nil:
		return 0
	}
	return 1
}

func (t *Tracker) formatPauseMessage() string {
	return "replacement pods were created without the recommended requests, so evictions are paused until " +
		t.pausedUntil.UTC().Format(time.RFC3339) + " and then retried on one pod; check that the API server can reach the admission webhook, and that no ResourceQuota is exhausted"
}

func (t *Tracker) isTerminating(pod *inventory.Pod) bool {
	_, isEvicted := t.evicted[pod.UID]
	return isEvicted || pod.IsDeleting
}

func (t *Tracker) isRestarting(uid types.UID, now time.Time) bool {
	restartTime, isRestarted := t.restartedAt[uid]
	return isRestarted && now.Sub(restartTime) < restartGracePeriod
}

// isResizeRejected reports whether a resize was rejected within its retryDelay, and desired has no lower request than
// that one.
func (t *Tracker) isResizeRejected(uid types.UID, desired sizing.Pod, now time.Time) bool {
	r, isKnown := t.rejectedResizes[uid]
	return isKnown && now.Sub(r.rejectedAt) < r.retryDelay && !hasLowerRequest(desired, r.requested)
}

func (w *Workload) collectPodUIDs() map[types.UID]struct{} {
	uids := make(map[types.UID]struct{}, len(w.Pods))
	for _, pod := range w.Pods {
		uids[pod.Record.UID] = struct{}{}
	}
	return uids
}

func deleteMissingPods[V any](m map[types.UID]V, existingUIDs map[types.UID]struct{}) {
	maps.DeleteFunc(m, func(uid types.UID, _ V) bool {
		_, exists := existingUIDs[uid]
		return !exists
	})
}

// setMapEntry allocates *m on first use, because most workloads never need the map.
func setMapEntry[V any](m *map[types.UID]V, uid types.UID, value V) {
	if *m == nil {
		*m = map[types.UID]V{}
	}
	(*m)[uid] = value
}
