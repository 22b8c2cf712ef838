package hpa

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/controller"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/forecast"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

const (
	// checkpointPeriod is what a crash can lose. A gap of that length barely changes a median of several days.
	checkpointPeriod = 30 * time.Minute
	// firstCheckpointDelay is the least time from loading a history to saving it, unless it is seeded.
	firstCheckpointDelay = 10 * time.Minute
	// checkpointRequestsPerSecond loads 5,000 checkpoints in under a minute.
	checkpointRequestsPerSecond = 100
	checkpointWorkerCount       = 4
	// A history is seeded while it is shorter than maxSeededLength, so that a restart continues a failed attempt.
	maxSeededLength = 24 * time.Hour
	seedWorkerCount = 2
	// finalSaveTimeout bounds the delay of the Lease's release.
	finalSaveTimeout     = 10 * time.Second
	finalSaveWorkerCount = 16
)

// CheckpointClient reads and writes HorizontalAutoscalerCheckpoints.
type CheckpointClient interface {
	// GetCheckpoint returns nil if there is none.
	GetCheckpoint(ctx context.Context, key hpacache.Key) (*v1alpha1.CheckpointData, error)
	ApplyCheckpoint(ctx context.Context, key hpacache.Key, uid types.UID, data *v1alpha1.CheckpointData) error
}

// PastDemandSource provides the demand from before an autoscaler had a forecast.
type PastDemandSource interface {
	// QueryDemand returns the highest one-minute total of the first metric in each forecast.Step. It returns
	// errors.ErrUnsupported if it cannot measure that metric.
	QueryDemand(ctx context.Context, autoscaler *hpacache.Autoscaler, target *workload.Workload, start, end time.Time) ([]forecast.Point, error)
}

// forecastStore loads, seeds and saves the histories of forecasts, on its own workers.
type forecastStore struct {
	client     CheckpointClient
	pastDemand PastDemandSource
	workloads  *workload.Resolver
	// notify is called when a history has grown by more than a sample.
	notify           func(hpacache.Key)
	queue, seedQueue *controller.Queue[*forecastState]
	limiter          *rate.Limiter
}

func newForecastStore(ctx context.Context, config Config, notify func(hpacache.Key)) *forecastStore {
	return &forecastStore{
		client: config.Checkpoints, pastDemand: config.PastDemand, workloads: config.Workloads, notify: notify,
		queue:     controller.NewQueue[*forecastState](ctx, "horizontal_checkpoints", maxBackoff, config.Recoverer),
		seedQueue: controller.NewQueue[*forecastState](ctx, "horizontal_history_imports", checkpointPeriod, config.Recoverer),
		limiter:   rate.NewLimiter(checkpointRequestsPerSecond, checkpointRequestsPerSecond),
	}
}

// run returns once ctx is canceled.
func (s *forecastStore) run(ctx context.Context) {
	var workers sync.WaitGroup
	workers.Go(func() { s.seedQueue.Run(ctx, seedWorkerCount, (*forecastState).getNamespace, s.seedHistory) })
	s.queue.Run(ctx, checkpointWorkerCount, (*forecastState).getNamespace, s.syncCheckpoint)
	workers.Wait()
}

// syncCheckpoint loads the checkpoint of f the first time, and later saves it when that is due.
func (s *forecastStore) syncCheckpoint(ctx context.Context, f *forecastState) error {
	var isStopped, isLoaded bool
	var saveDelay time.Duration
	f.withLock(func() {
		isStopped, isLoaded, saveDelay = f.isStopped, f.isLoaded, min(time.Until(f.savedAt.Add(checkpointPeriod)), checkpointPeriod)
	})
	switch {
	case isStopped:
		return nil
	case isLoaded && saveDelay > 0 && saveDelay < checkpointPeriod:
		s.queue.AddAfter(f, saveDelay)
		return nil
	}
	if err := s.limiter.Wait(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	action, delay := s.saveCheckpoint, checkpointPeriod
	if !isLoaded {
		// The jitter spreads the writes that follow a failover.
		action, delay = s.loadCheckpoint, wait.Jitter(firstCheckpointDelay, float64(checkpointPeriod)/float64(firstCheckpointDelay)-1)
	}
	err := action(ctx, f)
	if f.withLock(func() { f.err = err }); err == nil {
		s.queue.AddAfter(f, delay)
	}
	return err
}

// loadCheckpoint fails for a format that it does not know, so that the checkpoint is never replaced.
func (s *forecastStore) loadCheckpoint(ctx context.Context, f *forecastState) error {
	key := f.getObject().Key
	data, err := s.client.GetCheckpoint(ctx, key)
	if err == nil && data != nil {
		err = forecast.CheckVersion(data)
	}
	if err != nil {
		return fmt.Errorf("reading the checkpoint: %w", err)
	}
	defer s.notify(key)
	f.mu.Lock()
	defer f.mu.Unlock()
	if data != nil {
		f.savedAt = data.SaveTime.Time
	}
	if data != nil && data.Source == f.source {
		if err := f.forecaster.Load(data, time.Now()); err != nil {
			return fmt.Errorf("reading the checkpoint: %w; delete it to start a new history", err)
		}
	}
	if f.isLoaded = true; s.pastDemand != nil && f.forecaster.Length() < maxSeededLength {
		s.seedQueue.Add(f)
	}
	return nil
}

func (s *forecastStore) saveCheckpoint(ctx context.Context, f *forecastState) error {
	var data *v1alpha1.CheckpointData
	f.withLock(func() {
		if f.isLoaded && f.hasUnsavedSamples && !f.isStopped {
			data, f.hasUnsavedSamples = new(f.forecaster.Save(time.Now())), false
		}
	})
	if data == nil {
		return nil
	}
	object := f.getObject()
	data.Source = f.source
	err := s.client.ApplyCheckpoint(ctx, object.Key, object.UID, data)
	f.mu.Lock()
	defer f.mu.Unlock()
	if err != nil {
		f.hasUnsavedSamples = true
		return fmt.Errorf("writing the checkpoint: %w", err)
	}
	f.savedAt = data.SaveTime.Time
	return nil
}

func (s *forecastStore) seedHistory(ctx context.Context, f *forecastState) error {
	var isStopped bool
	if f.withLock(func() { isStopped = f.isStopped }); isStopped {
		return nil
	}
	object, now := f.getObject(), time.Now()
	var points []forecast.Point
	target, err := s.workloads.ResolveScalable(ctx, object.Target)
	if err == nil {
		points, err = s.pastDemand.QueryDemand(ctx, object, target, now.Add(-forecast.MaxLength), now)
	}
	if errors.Is(err, errors.ErrUnsupported) {
		klog.FromContext(ctx).Info("The forecast learns from live demand only", "autoscaler", f, "reason", err)
		err = nil
	} else if err != nil {
		err = fmt.Errorf("importing the history from Prometheus: %w", err)
	}
	f.withLock(func() {
		f.forecaster.AddPoints(points, now)
		f.hasUnsavedSamples, f.seedErr = f.hasUnsavedSamples || len(points) > 0, err
	})
	if len(points) > 0 {
		s.notify(object.Key)
		s.queue.Add(f)
	}
	return err
}

// saveAll saves states until ctx is canceled, starting with the oldest checkpoint.
func (s *forecastStore) saveAll(ctx context.Context, states []*forecastState) {
	getSaveTime := func(f *forecastState) (savedAt time.Time) {
		f.withLock(func() { savedAt = f.savedAt })
		return savedAt
	}
	slices.SortFunc(states, func(a, b *forecastState) int { return getSaveTime(a).Compare(getSaveTime(b)) })
	var logOnce sync.Once
	workqueue.ParallelizeUntil(ctx, finalSaveWorkerCount, len(states), func(i int) {
		if err := s.saveCheckpoint(ctx, states[i]); err != nil {
			logOnce.Do(func() {
				klog.FromContext(ctx).Error(err, "Failed the final save of a forecast's history", "autoscaler", states[i])
			})
		}
	})
}
