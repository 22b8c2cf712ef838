package vpa

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"github.com/plimsoll-k8s/plimsoll/pkg/controller"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/checkpoint"
)

const (
	// finalSaveTimeout bounds the delay of the Lease's release, during which no replica autoscales.
	finalSaveTimeout     = 10 * time.Second
	finalSaveWorkerCount = 16
	// maxConsecutiveSaveFailures ends the final save if every write is refused, as it is after the Lease was lost.
	maxConsecutiveSaveFailures = 50
)

// saveAll saves every changed history until ctx is canceled, in the order of listUnsavedByPriority.
func (c *checkpointer) saveAll(ctx context.Context, recoverer *controller.Recoverer) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	keys := c.listUnsavedByPriority(time.Now())
	var savedCount, consecutiveFailures atomic.Int64
	workqueue.ParallelizeUntil(ctx, finalSaveWorkerCount, len(keys), func(i int) {
		_ = recoverer.Call(func() {
			if c.saveCheckpoint(ctx, keys[i], 0) == nil {
				savedCount.Add(1)
				consecutiveFailures.Store(0)
			} else if consecutiveFailures.Add(1) >= maxConsecutiveSaveFailures {
				cancel()
			}
		})
	})
	klog.FromContext(ctx).Info("Finished the final save of checkpoints", "saved", savedCount.Load(), "changed", len(keys))
}

// listUnsavedByPriority returns the changed histories: first those with an unsaved OOM kill, then those with a changed
// target, and within each group by descending unsaved fraction of the history.
func (c *checkpointer) listUnsavedByPriority(now time.Time) []checkpoint.Key {
	var keys []checkpoint.Key
	priorities := map[checkpoint.Key]float64{}
	for autoscaler, state := range c.states.copyStates() {
		state.mu.Lock()
		for _, container := range state.containers {
			if container.needsCheckpoint(now, 0) {
				key := checkpoint.Key{Autoscaler: autoscaler, Container: container.name}
				keys, priorities[key] = append(keys, key), container.computeSavePriority()
			}
		}
		state.mu.Unlock()
	}
	slices.SortFunc(keys, func(a, b checkpoint.Key) int { return cmp.Compare(priorities[b], priorities[a]) })
	return keys
}

func (c *containerState) computeSavePriority() float64 {
	sampledMinutes := c.History.SampledMinutes()
	unsavedFraction := (sampledMinutes - c.lastSave.sampledMinutes) / max(sampledMinutes, 1)
	switch {
	case c.hasUnsavedOOMKill:
		return 4 + unsavedFraction
	case c.target != c.lastSave.target:
		return 2 + unsavedFraction
	}
	return unsavedFraction
}
