package hpa

import (
	"context"
	"encoding/json"
	"hash/maphash"
	"sync"
	"time"

	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/controller"
)

const (
	immediateWorkerCount = 8
	// throttledWritesPerSecond limits the writes that only refresh metric values. It allows one write per 15 s
	// for 300 autoscalers; with more, each is refreshed less often.
	throttledWritesPerSecond = 20
	// shutdownWriteTimeout is how long writeSynchronously continues after its context is canceled.
	shutdownWriteTimeout = 2 * time.Second
)

// statusWriter writes statuses on its own workers: a significant change through immediateQueue, and any
// other change through throttledQueue, at most once per sync period.
type statusWriter struct {
	client     StatusPatcher
	events     EventRecorders
	metrics    *Metrics
	syncPeriod time.Duration

	immediateQueue, throttledQueue *controller.Queue[*autoscalerState]
	limiter                        *rate.Limiter
	hashSeed                       maphash.Seed
}

func newStatusWriter(ctx context.Context, config Config) *statusWriter {
	return &statusWriter{
		client: config.Statuses, events: config.Events, metrics: config.Metrics, syncPeriod: config.Options.SyncPeriod,
		immediateQueue: controller.NewQueue[*autoscalerState](ctx, "horizontal_status", maxBackoff, config.Recoverer),
		throttledQueue: controller.NewQueue[*autoscalerState](ctx, "horizontal_status_throttled", maxBackoff, config.Recoverer),
		limiter:        rate.NewLimiter(throttledWritesPerSecond, 1),
		hashSeed:       maphash.MakeSeed(),
	}
}

// run writes statuses until ctx is canceled. writeStatus schedules its own retries, so the workers return no error.
func (w *statusWriter) run(ctx context.Context) {
	var workers sync.WaitGroup
	workers.Go(func() {
		w.immediateQueue.Run(ctx, immediateWorkerCount, (*autoscalerState).getNamespace, func(ctx context.Context, s *autoscalerState) error {
			w.writeStatus(ctx, s)
			return nil
		})
	})
	w.throttledQueue.Run(ctx, 1, (*autoscalerState).getNamespace, func(ctx context.Context, s *autoscalerState) error {
		if _, isRefreshDue := w.checkWriteDue(s); isRefreshDue && w.writeStatus(ctx, s) {
			_ = w.limiter.Wait(ctx) // It fails only when ctx is canceled, which also stops the queue.
		}
		return nil
	})
	workers.Wait()
}

func (w *statusWriter) checkWriteDue(s *autoscalerState) (isSignificant, isRefreshDue bool) {
	s.status.mu.Lock()
	defer s.status.mu.Unlock()
	return s.status.hasSignificantChange, time.Since(s.status.lastTakenAt) >= w.syncPeriod
}

func (w *statusWriter) enqueue(s *autoscalerState) {
	if isSignificant, isRefreshDue := w.checkWriteDue(s); isSignificant {
		w.immediateQueue.Add(s)
	} else if isRefreshDue {
		w.throttledQueue.Add(s)
	}
}

// writeSynchronously writes the pending status before it returns, even if ctx is canceled.
func (w *statusWriter) writeSynchronously(ctx context.Context, s *autoscalerState) {
	writeCtx, cancel := controller.WithCancelDelay(ctx, shutdownWriteTimeout)
	defer cancel()
	w.writeStatus(writeCtx, s)
}

// writeStatus writes the pending status unless it is unchanged, and reports whether it attempted a write.
func (w *statusWriter) writeStatus(ctx context.Context, s *autoscalerState) bool {
	r := &s.status
	r.writeMu.Lock()
	defer r.writeMu.Unlock()
	status := r.takePending(s.key.IsHPA)
	if status == nil || s.isDeleted.Load() {
		return false
	}
	hash, err := w.hashStatus(*status)
	r.mu.Lock()
	isUnchanged := hash == r.lastWrittenHash
	r.mu.Unlock()
	if err == nil && isUnchanged {
		return false
	} else if err == nil {
		err = w.patchStatus(ctx, s, status)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if err == nil {
		r.lastWrittenHash = hash
	} else if ctx.Err() == nil && !apierrors.IsNotFound(err) {
		r.isPending = true
		w.immediateQueue.AddAfter(s, w.syncPeriod)
		w.metrics.writeFailures.WithLabelValues("status").Inc()
		w.events.recordf(s, corev1.EventTypeWarning, "FailedUpdateStatus", "failed to update the status: %v", err)
	}
	return true
}

// hashStatus excludes lastDecision.time, so that a new timestamp alone causes no write.
func (w *statusWriter) hashStatus(status v1alpha1.HorizontalAutoscalerStatus) (uint64, error) {
	if status.LastDecision != nil {
		status.LastDecision = new(*status.LastDecision)
		status.LastDecision.Time = metav1.Time{}
	}
	encoded, err := json.Marshal(status)
	return maphash.Bytes(w.hashSeed, encoded), err
}

// patchStatus replaces the whole status, provided that metadata.uid still equals s.uid.
func (w *statusWriter) patchStatus(ctx context.Context, s *autoscalerState, status *v1alpha1.HorizontalAutoscalerStatus) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	w.metrics.statusWrites.Inc()
	return w.client.PatchStatus(ctx, s.key, s.uid, status)
}
