package vpa

import (
	"context"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"github.com/plimsoll-k8s/plimsoll/pkg/controller"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/checkpoint"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpacache"
)

const (
	// checkpointPeriod is the age at which a history that has grown is saved. With the reconcile interval and 200 s to
	// write 10,000 checkpoints that are due together, a crash loses under 15 minutes.
	checkpointPeriod          = 10 * time.Minute
	checkpointWritesPerSecond = 50
	checkpointWriterCount     = 4
	// checkpointGCPeriod is the interval between searches for orphaned checkpoints.
	checkpointGCPeriod = 30 * time.Minute
)

// savePoint is the state of a history when it was last saved.
type savePoint struct {
	savedAt        time.Time
	sampledMinutes float64
	// target is zero after loading, until the first recommendation.
	target resources.Amounts
	// isTargetMissing is true if the checkpoint lacks checkpoint.TargetAnnotation.
	isTargetMissing bool
	importMergedAt  time.Time
}

// needsCheckpoint reports whether the history has changed significantly since lastSave, or at all if that is at least
// minAge ago.
func (c *containerState) needsCheckpoint(now time.Time, minAge time.Duration) bool {
	return c.isLoaded && (c.hasUnsavedOOMKill || c.lastSave.isTargetMissing || c.target != c.lastSave.target ||
		c.History.IsBasisOutdated() || !c.importProgress.mergedAt.Equal(c.lastSave.importMergedAt) ||
		c.History.SampledMinutes() > c.lastSave.sampledMinutes && (minAge == 0 || now.Sub(c.lastSave.savedAt).Abs() >= minAge))
}

// listUnsavedContainers returns the names of the containers that need a checkpoint.
func (s *autoscalerState) listUnsavedContainers(now time.Time) (names []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, container := range s.containers {
		if container.StoredVersion != (checkpoint.ObjectVersion{}) && container.lastSave.target == (resources.Amounts{}) {
			container.lastSave.target = container.target
		}
		if container.needsCheckpoint(now, checkpointPeriod) {
			names = append(names, container.name)
		}
	}
	return names
}

// checkpointer loads, saves and deletes the checkpoints of the autoscalers in states.
type checkpointer struct {
	client  *checkpoint.Client
	states  *stateStore
	queue   *controller.Queue[checkpoint.Key]
	metrics *selfMetrics
}

// restoreAll loads the checkpoints of autoscalers with one list. If the list fails, each reconcile loads its own
// checkpoints, as it does for an autoscaler that is created later.
func (c *checkpointer) restoreAll(ctx context.Context, autoscalers []*vpacache.Autoscaler) {
	states := map[types.NamespacedName]*autoscalerState{}
	for _, a := range autoscalers {
		states[a.NamespacedName] = c.states.getOrCreate(a)
	}
	err := c.client.ForEach(ctx, func(stored *checkpoint.Checkpoint) {
		if state := states[stored.Autoscaler]; state != nil {
			state.loadCheckpoint(stored.Container, stored)
		}
	})
	if err != nil {
		klog.FromContext(ctx).Error(err, "Failed to list checkpoints; reading them individually")
		return
	}
	for _, state := range states {
		state.markCheckpointsListed()
	}
}

func (s *autoscalerState) markCheckpointsListed() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hasListedCheckpoints = true
	for _, container := range s.containers {
		container.isLoaded = true
	}
}

// loadCheckpoints reads the checkpoint of each container for which isLoaded is false.
func (c *checkpointer) loadCheckpoints(ctx context.Context, autoscaler types.NamespacedName, state *autoscalerState) error {
	for _, name := range state.listUnloadedContainers() {
		stored, _, err := c.client.Find(ctx, checkpoint.Key{Autoscaler: autoscaler, Container: name})
		if err != nil {
			return err
		}
		state.loadCheckpoint(name, stored)
	}
	return nil
}

// runWriter saves queued checkpoints until ctx is canceled. Its requests use writeCtx.
func (c *checkpointer) runWriter(ctx, writeCtx context.Context) {
	limiter := rate.NewLimiter(checkpointWritesPerSecond, checkpointWritesPerSecond)
	c.queue.Run(ctx, checkpointWriterCount, func(key checkpoint.Key) string { return key.Autoscaler.Namespace }, func(ctx context.Context, key checkpoint.Key) error {
		if err := limiter.Wait(ctx); err != nil {
			return err
		}
		ctx, cancel := context.WithTimeout(writeCtx, requestTimeout)
		defer cancel()
		return c.saveCheckpoint(ctx, key, checkpointPeriod)
	})
}

func (c *checkpointer) saveCheckpoint(ctx context.Context, key checkpoint.Key, minAge time.Duration) error {
	state, now := c.states.get(key.Autoscaler), time.Now()
	if state == nil {
		return nil
	}
	container, point, hadOOMKill := state.beginSave(key.Container, now, minAge)
	if container == nil {
		return nil
	}
	err := c.client.Save(ctx, key, now, func(accessRecord func(*checkpoint.Record)) {
		state.mu.Lock()
		defer state.mu.Unlock()
		accessRecord(&container.Record)
	})
	c.metrics.recordWrite("checkpoint", err)

	state.mu.Lock()
	defer state.mu.Unlock()
	if err != nil {
		container.hasUnsavedOOMKill = container.hasUnsavedOOMKill || hadOOMKill
		return err
	}
	container.lastSave = point
	return nil
}

// beginSave returns the named container and the savePoint to record after the write, or nil if it needs no checkpoint.
// It clears hasUnsavedOOMKill, and returns its previous value.
func (s *autoscalerState) beginSave(name string, now time.Time, minAge time.Duration) (container *containerState, point savePoint, hadOOMKill bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if container = s.findContainer(name); container == nil || !container.needsCheckpoint(now, minAge) {
		return nil, savePoint{}, false
	}
	hadOOMKill, container.hasUnsavedOOMKill = container.hasUnsavedOOMKill, false
	return container, savePoint{
		savedAt: now, sampledMinutes: container.History.SampledMinutes(), target: container.target, importMergedAt: container.importProgress.mergedAt,
	}, hadOOMKill
}

// runGarbageCollector deletes the checkpoints of deleted autoscalers until ctx is canceled.
func (c *checkpointer) runGarbageCollector(ctx context.Context, vpaExists func(types.NamespacedName) bool) {
	collectGarbage := c.client.NewGarbageCollector(vpaExists)
	_ = wait.PollUntilContextCancel(ctx, checkpointGCPeriod, false, func(ctx context.Context) (bool, error) {
		if err := collectGarbage(ctx); err != nil && ctx.Err() == nil {
			klog.FromContext(ctx).Error(err, "Failed to delete orphaned checkpoints")
		}
		return false, nil
	})
}

func (c *checkpointer) deleteCheckpoint(ctx context.Context, key checkpoint.Key, stored checkpoint.ObjectVersion) {
	if stored == (checkpoint.ObjectVersion{}) {
		return
	}
	if err := c.client.Delete(ctx, key, stored); err != nil {
		klog.FromContext(ctx).Error(err, "Failed to delete an expired checkpoint", "autoscaler", key.Autoscaler)
	}
}
