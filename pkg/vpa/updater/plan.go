// Package updater applies recommendations to running pods, by in-place resize or eviction.
//
// Plan selects actions from a Workload, its Tracker and the time. Updater.Apply executes them.
// Invariants:
//   - Pods are evicted only through the Eviction API, and only if they have a controller.
//   - Evictions and restarts stay within the eviction tolerance of a controller, and none happens below minReplicas.
//   - No pod is disrupted to lower its requests while the history is shorter than ShortHistoryThreshold.
//   - An OOM kill disrupts only the killed pod.
//   - A pod with a start-up boost is updated only to raise its memory after an OOM kill.
//   - Pods that fit no node are replaced one at a time.
//   - An in-place resize never lowers memory below the container's usage.
//   - Evictions back off when replacement pods do not receive the recommended resources.
//
// A Tracker belongs to one workload and is not safe for concurrent use.
package updater

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/podinfo"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/sizing"
)

// The timeouts after which a pod with an unfinished resize is evicted, if the update mode allows eviction.
const (
	resizeDeferredTimeout   = 5 * time.Minute
	resizeInProgressTimeout = time.Hour
)

// Pod is a pod record with its constraints and current usage.
type Pod struct {
	Record      *inventory.Pod
	Constraints sizing.Constraints
	// Usage is nil if there is no current sample.
	Usage       *store.Usage
	BoostStatus BoostStatus
}

func (pod *Pod) isScheduled() bool { return pod.Record.NodeName() != "" }

// Workload holds the non-terminal pods of one VerticalPodAutoscaler.
type Workload struct {
	TargetSpec sizing.TargetSpec
	Pods       []Pod
	// Replicas holds the desired replica count by controller UID, for the controllers that have one.
	Replicas map[types.UID]int
	// IsSelf is set if the pods run this server. The webhook skips those, so an eviction would not change their
	// resources.
	IsSelf bool
	// MinReadyPods is the number of ready pods that a disruption must leave, unless it repairs an OOM kill.
	MinReadyPods int
}

// Action is a decision to evict or resize one pod.
type Action struct {
	Pod        *inventory.Pod
	Reason     UpdateReason
	IsEviction bool
	// RequiresRestart is set for a resize that restarts a container.
	RequiresRestart bool
	From, To        sizing.Pod

	relativeChange float64
	// isCappedByQuota is set for an eviction whose replacement a ResourceQuota caps.
	isCappedByQuota bool
	fitsNoNode      bool
	// isRefused is set by Updater.Apply if the request certainly did not disrupt the pod.
	isRefused bool
}

// BlockedUpdate describes why a pod that needs an update cannot be updated.
type BlockedUpdate struct {
	PodName string
	Reason  BlockReason
	Message string
}

// BlockReason classifies a BlockedUpdate. Its values are used as condition reasons.
type BlockReason string

// The values of BlockReason.
const (
	ReplacementsUnchanged BlockReason = "ReplacementsUnchanged"
	ResizeFailed          BlockReason = "ResizeFailed"
	ResizeInfeasible      BlockReason = "ResizeInfeasible"
	ResizeDeferred        BlockReason = "ResizeDeferred"
	EvictionFailed        BlockReason = "EvictionFailed"
	DisruptionBudget      BlockReason = "DisruptionBudget"
	TooFewReplicas        BlockReason = "TooFewReplicas"
	EvictionRequirements  BlockReason = "EvictionRequirements"
	OwnPod                BlockReason = "OwnPod"
	ResourceQuota         BlockReason = "ResourceQuota"
	ReplacementPending    BlockReason = "ReplacementPending"
	EvictionRateLimit     BlockReason = "EvictionRateLimit"
)

// Rank returns the reporting priority of the reason. A lower value is more likely to need operator action.
func (r BlockReason) Rank() int {
	return slices.Index([]BlockReason{
		ReplacementsUnchanged, ResizeFailed, ResizeInfeasible, ResizeDeferred, EvictionFailed,
		ResourceQuota, ReplacementPending, DisruptionBudget, TooFewReplicas, EvictionRequirements, OwnPod, EvictionRateLimit,
	}, r)
}

// Decisions holds the attempted actions, highest priority first, and the blocked updates.
type Decisions struct {
	Actions []Action
	Blocked []BlockedUpdate
}

type planner struct {
	workload  *Workload
	tracker   *Tracker
	now       time.Time
	decisions Decisions
}

// Plan calls apply for each eviction and resize that the pods of w need and may have at time now. apply returns nil on
// success. Its results determine how many more pods may be disrupted.
func Plan(w *Workload, tracker *Tracker, now time.Time, apply func(*Action) *BlockedUpdate) Decisions {
	p := planner{workload: w, tracker: tracker, now: now}
	for i := range w.Pods {
		switch pod := &w.Pods[i]; {
		case tracker.isTerminating(pod.Record) || pod.Record.Owner().UID == "" || pod.Record.IsStatic:
		case pod.BoostStatus != NotBoosted:
			p.planBoostedPod(pod)
		default:
			p.planUpdate(pod)
		}
	}
	slices.SortStableFunc(p.decisions.Actions, func(a, b Action) int {
		// Pods whose eviction failed come last, so that they cannot starve the others.
		failureOrder := tracker.evictionFailedAt[a.Pod.UID].Compare(tracker.evictionFailedAt[b.Pod.UID])
		return cmp.Or(failureOrder, cmp.Compare(b.Reason, a.Reason), cmp.Compare(b.relativeChange, a.relativeChange))
	})
	p.applyWithinLimits(apply)
	return p.decisions
}

func (p *planner) planUpdate(pod *Pod) {
	switch vpaPolicy := p.workload.TargetSpec.Policy; {
	case vpaPolicy.CanResize():
		p.planResize(pod)
	case vpaPolicy.CanEvict():
		p.planEviction(pod)
	}
}

func (p *planner) planEviction(pod *Pod) {
	c := newPodChange(pod, &p.workload.TargetSpec, pod.Constraints, true)
	switch reason := c.classifyChange(p.now); {
	case reason == NoUpdate:
	case !c.meetsEvictionRequirements(p.now):
		p.block(pod.Record, EvictionRequirements, "the change does not meet updatePolicy.evictionRequirements")
	case c.exceedsQuota:
		p.block(pod.Record, ResourceQuota, "a replacement pod would exceed the namespace's ResourceQuota")
	case p.isUpdateLostToMissingReplicas(pod):
		p.block(pod.Record, ResourceQuota, "a replacement pod would share the namespace's ResourceQuota with the missing replicas, and keep its size")
	default:
		p.decisions.Actions = append(p.decisions.Actions, Action{
			Pod: pod.Record, Reason: reason, IsEviction: true, From: c.from, To: c.to, relativeChange: c.computeRelativeChange(), fitsNoNode: c.fitsNoNode,
			isCappedByQuota: (c.caps[resources.CPU]|c.caps[resources.Memory])&sizing.CappedByQuota != 0,
		})
	}
}

// isUpdateLostToMissingReplicas reports whether pod needs no update if it gets only a replacement's share of the quota.
func (p *planner) isUpdateLostToMissingReplicas(pod *Pod) bool {
	constraints := pod.Constraints
	if constraints.Quota == nil || constraints.ReplacementQuota == nil {
		return false
	}
	limit, share := *constraints.Quota, &constraints.ReplacementQuota.Share
	for k := range limit.Requests {
		limit.Requests[k], limit.Limits[k] = min(limit.Requests[k], share.Requests[k]), min(limit.Limits[k], share.Limits[k])
	}
	constraints.Quota = &limit
	return newPodChange(pod, &p.workload.TargetSpec, constraints, true).classifyChange(p.now) == NoUpdate
}

// planResize prefers a change that needs no container restart. A change that needs one is left to a later Plan.
func (p *planner) planResize(pod *Pod) {
	specResources, resize := sizing.NewPod(pod.Record), podinfo.FromPodRecord(pod.Record).Resize()
	withoutRestart, withRestart := p.computeInPlaceChange(pod, false), p.computeInPlaceChange(pod, true)
	if resize.State != podinfo.ResizeDone {
		c := withRestart
		if c.requiresRestart() && c.classifyChange(p.now) == NoUpdate {
			c = withoutRestart
		}
		if resize.State != podinfo.ResizeInProgress && hasLowerRequest(c.to, specResources) && !p.tracker.isResizeRejected(pod.Record.UID, c.to, p.now) {
			p.addResizeAction(c, specResources, TooLarge)
		} else {
			p.handlePendingResize(pod, resize)
		}
		return
	}
	for _, c := range []*podChange{withoutRestart, withRestart} {
		reason := c.classifyChange(p.now)
		switch {
		case reason == NoUpdate:
			continue
		case p.tracker.isResizeRejected(pod.Record.UID, c.to, p.now):
			r := p.tracker.rejectedResizes[pod.Record.UID]
			p.blockOrEvict(pod, r.reason, r.message, r.shouldEvict)
		default:
			p.addResizeAction(c, specResources, reason)
		}
		return
	}
}

func (p *planner) addResizeAction(c *podChange, spec sizing.Pod, reason UpdateReason) {
	p.decisions.Actions = append(p.decisions.Actions, Action{
		Pod: c.pod.Record, Reason: reason, RequiresRestart: c.requiresRestart(), From: spec, To: c.to, relativeChange: c.computeRelativeChange(),
	})
}

// handlePendingResize handles a resize that the kubelet has not completed.
func (p *planner) handlePendingResize(pod *Pod, resize podinfo.Resize) {
	switch elapsed := p.now.Sub(resize.Since); resize.State {
	case podinfo.ResizeDeferred:
		p.blockOrEvict(pod, ResizeDeferred, "the kubelet deferred the in-place resize, because the node has insufficient free resources: "+resize.Message, elapsed > resizeDeferredTimeout)
	case podinfo.ResizeInfeasible:
		p.blockOrEvict(pod, ResizeInfeasible, "the in-place resize is infeasible on the pod's node: "+resize.Message, true)
	case podinfo.ResizeFailed:
		p.blockOrEvict(pod, ResizeFailed, "the kubelet failed to resize the pod: "+resize.Message, true)
	default:
		if elapsed > resizeInProgressTimeout {
			p.blockOrEvict(pod, ResizeFailed, "the in-place resize has been in progress for more than 1 hour", true)
		}
	}
}

func (p *planner) block(pod *inventory.Pod, reason BlockReason, message string) {
	p.decisions.Blocked = append(p.decisions.Blocked, BlockedUpdate{pod.Name, reason, message})
}

func (p *planner) blockOrEvict(pod *Pod, reason BlockReason, message string, shouldEvict bool) {
	p.block(pod.Record, reason, message)
	if shouldEvict && p.workload.TargetSpec.Policy.CanEvict() {
		p.planEviction(pod)
	}
}
