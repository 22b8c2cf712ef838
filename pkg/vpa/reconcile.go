package vpa

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/checkpoint"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/constraints"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/policy"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/updater"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpacache"
)

// reconcileTimeout is long enough to resize thousands of pods of one workload.
const reconcileTimeout = 2 * time.Minute

// reconciliation holds the inputs and results of one reconcile of one autoscaler.
type reconciliation struct {
	config      *Config
	vpas        *vpacache.Cache
	constraints *constraints.Provider
	checkpoints *checkpointer
	metrics     *selfMetrics
	// imports is nil unless histories are imported from Prometheus.
	imports *historyImporter

	autoscaler *vpacache.Autoscaler
	state      *autoscalerState
	now        time.Time
	upstream   upstreamComponents
	// isRecommender is true if this server computes the recommendation and writes the status.
	isRecommender bool

	// pods includes finished pods; workload.Pods does not.
	pods           []*inventory.Pod
	workload       updater.Workload
	status         vpacache.Status
	warningReasons []string
}

func (c *leaderController) reconcile(ctx context.Context, key types.NamespacedName) error {
	a, now := c.vpas.Get(key), time.Now()
	if a == nil {
		c.states.delete(key)
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, reconcileTimeout)
	defer cancel()
	c.queue.AddAfter(key, computeRequeueDelay(key, c.config.Options.Interval, now))

	r := &reconciliation{
		config: c.config, vpas: c.vpas, constraints: c.constraints, checkpoints: c.checkpoints, metrics: c.metrics, imports: c.imports,
		autoscaler: a, state: c.states.getOrCreate(a), now: now, upstream: c.upstream.detectComponents(now, key.Namespace),
	}
	r.isRecommender = isRecommenderFor(a, r.upstream)
	r.status = vpacache.Status{ObservedGeneration: a.Generation, Recommendation: r.getCurrentStatus().Recommendation}
	err := r.run(ctx)
	r.state.warningReasons = r.warningReasons
	if r.isRecommender {
		err = errors.Join(err, r.patchStatus(ctx))
	}
	if err == nil {
		r.state.lastReconcileMillis.Store(now.UnixMilli())
	}
	return err
}

func (r *reconciliation) run(ctx context.Context) error {
	a := r.autoscaler
	if !r.isRecommender {
		r.state.clearHistory()
		if a.Policy.Recommender == policy.DefaultRecommender {
			r.recordWarning(reasonUpstreamRunning, "This server does not reconcile this object, because "+r.upstream.String())
			return nil
		}
	}
	defer r.setRecommendationConditions()
	r.setSpecConditions()
	if !a.IsUsable {
		return nil
	}
	// The collector adds samples even while a lookup fails, so this runs after errors too.
	defer func() { r.state.flushDeletedPods(r.pods) }()
	if isFound, err := r.findPods(ctx); !isFound {
		return err
	}
	if r.isRecommender {
		if err := r.updateRecommendation(ctx); err != nil {
			r.setConditionTrue(vpav1.FetchingHistory, "CheckpointUnavailable", "Autoscaling is paused until the checkpoint can be read: "+err.Error())
			return err
		}
		r.capRecommendation()
	}
	r.updatePods(ctx)
	return nil
}

func (r *reconciliation) findPods(ctx context.Context) (isFound bool, err error) {
	a := r.autoscaler
	err = resolveTarget(ctx, r.vpas, a)
	r.pods = r.vpas.ListPods(a)
	switch {
	case err != nil && len(r.pods) > 0 && !r.config.Workloads.IsBuiltIn(a.Target):
		// A custom kind needs no working scale subresource if its pods' owner references resolve to it.
	case vpacache.IsTargetNotFound(err):
		r.setConditionTrue(vpav1.ConfigUnsupported, "TargetNotFound", fmt.Sprintf("Cannot find %s: %v", a.Target, err))
		return false, nil
	case err != nil:
		r.setConditionAndWarn(vpav1.ConfigUnsupported, "TargetLookUpFailed", fmt.Sprintf("Autoscaling is paused until %s can be read: %v", a.Target, err))
		return false, fmt.Errorf("looking up %s: %w", a.Target, err)
	case len(r.pods) == 0:
		r.setConditionTrue(vpav1.NoPodsMatched, string(vpav1.NoPodsMatched), fmt.Sprintf("%s has no pods", a.Target))
	}
	r.buildWorkload()
	return true, nil
}

func (r *reconciliation) updateRecommendation(ctx context.Context) error {
	a, state := r.autoscaler, r.state
	// Include usage and OOM kills that predate the autoscaler or this leadership. The history ignores duplicates.
	for _, pod := range r.pods {
		state.addPendingOOMKills(pod)
		if usage := r.config.Usage.Pod(pod); usage != nil {
			state.recordUsage(pod, usage, a.Policy)
		}
	}
	if r.imports != nil {
		state.addContainers(r.pods, a.Policy)
	}
	if err := r.checkpoints.loadCheckpoints(ctx, a.NamespacedName, state); err != nil {
		return err
	}
	if r.imports != nil {
		r.queueImports()
	}
	r.metrics.oomKills.Add(float64(state.applyPendingOOMKills(a.Policy, r.now)))
	for _, expired := range state.pruneHistory(a.Policy, r.pods, r.now) {
		r.checkpoints.deleteCheckpoint(ctx, checkpoint.Key{Autoscaler: a.NamespacedName, Container: expired.name}, expired.StoredVersion)
	}
	r.workload.TargetSpec.Recommendation = r.computeRecommendation()
	for _, name := range state.listUnsavedContainers(r.now) {
		r.checkpoints.queue.Add(checkpoint.Key{Autoscaler: a.NamespacedName, Container: name})
	}
	return nil
}
