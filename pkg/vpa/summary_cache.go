package vpa

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/plimsoll-k8s/plimsoll/pkg/controller"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpacache"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

// summaryCache holds a workloadSummary per autoscaler on every replica, so that admission lists no pods. It is safe for
// concurrent use.
type summaryCache struct {
	vpas      *vpacache.Cache
	workloads *workload.Resolver
	usage     UsageStore

	mu    sync.Mutex
	byKey map[types.NamespacedName]*workloadSummary
}

func newSummaryCache(vpas *vpacache.Cache, workloads *workload.Resolver, usage UsageStore) *summaryCache {
	return &summaryCache{vpas: vpas, workloads: workloads, usage: usage, byKey: map[types.NamespacedName]*workloadSummary{}}
}

// find returns the summary of a. It returns an empty one and false if a is new, or its target has changed.
func (c *summaryCache) find(a *vpacache.Autoscaler) (*workloadSummary, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s := c.byKey[a.NamespacedName]; s != nil && s.autoscalerUID == a.UID && s.target == a.Target {
		return s, true
	}
	return &workloadSummary{autoscalerUID: a.UID, target: a.Target}, false
}

// get returns the summary of a, and builds it if none exists yet.
func (c *summaryCache) get(a *vpacache.Autoscaler) *workloadSummary {
	if s, isFound := c.find(a); isFound {
		return s
	}
	return c.update(a, c.vpas.ListPods(a), time.Now())
}

// update stores and returns the summary of a, whose current pods are pods.
func (c *summaryCache) update(a *vpacache.Autoscaler, pods []*inventory.Pod, now time.Time) *workloadSummary {
	previous, _ := c.find(a)
	s := previous.withPods(pods, a.Policy, c.usage, c.workloads, now)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.byKey[a.NamespacedName] = s
	return s
}

// raiseUsage adds usage to the peaks in the summary of a, if one exists.
func (c *summaryCache) raiseUsage(a *vpacache.Autoscaler, usage *store.Usage, now time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s := c.byKey[a.NamespacedName]; s != nil {
		c.byKey[a.NamespacedName] = s.withRaisedUsage(usage, now)
	}
}

// handlePodChange adds a new pod's controller to the summaries at once. The pods of a rollout's new ReplicaSet would
// otherwise count against the quota as another workload's.
func (c *summaryCache) handlePodChange(before, after *inventory.Pod) {
	if before != nil {
		return
	}
	autoscalers := c.vpas.FindMatchingVPAs(after)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, a := range autoscalers {
		if s := c.byKey[a.NamespacedName]; s != nil && !slices.Contains(s.ownerUIDs, after.Owner().UID) {
			updated := *s
			updated.ownerUIDs = append(slices.Clone(s.ownerUIDs), after.Owner().UID)
			c.byKey[a.NamespacedName] = &updated
		}
	}
}

func (c *summaryCache) deleteOrphans() {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.DeleteFunc(c.byKey, func(key types.NamespacedName, _ *workloadSummary) bool { return c.vpas.Get(key) == nil })
}

// refreshSummaries updates the summaries that the webhook reads. A panic skips only the autoscaler that caused it.
func (c *Controller) refreshSummaries() {
	c.config.summaries.deleteOrphans()
	if c.config.Options.Mode != ModeApply {
		return
	}
	for _, a := range c.vpas.List() {
		if a.IsUsable && (a.Policy.IsAppliedAtAdmission() || a.Policy.HasStartupBoost()) {
			_ = c.config.Recoverer.Call(func() { c.config.summaries.update(a, c.vpas.ListPods(a), time.Now()) })
		}
	}
}

// trackSummaryChanges adds each sample and new pod to the summaries, until ctx is canceled. A load increase causes a
// scale-out at once, and the new pods' floors must not wait for refreshSummaries.
func (c *Controller) trackSummaryChanges(ctx context.Context) {
	buffer := &eventBuffer{wakeCh: make(chan struct{}, 1)}
	defer c.config.Usage.Subscribe(controller.WrapHandler(c.config.Recoverer, buffer.handleUsageChanges))()
	defer c.config.Inventory.AddPodHandler(controller.WrapChangeHandler(c.config.Recoverer, c.config.summaries.handlePodChange))()
	for {
		select {
		case <-ctx.Done():
			return
		case <-buffer.wakeCh:
		}
		usages, _ := buffer.drainEvents()
		now := time.Now()
		for _, usage := range usages {
			_ = c.config.Recoverer.Call(func() {
				pod, autoscalers := findUsageAutoscalers(c.config.Inventory, c.vpas, usage)
				for _, a := range autoscalers {
					c.config.summaries.raiseUsage(a, omitStartupCPU(pod, usage, a.Policy), now)
				}
			})
		}
	}
}
