package custommetrics

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/plimsoll-k8s/plimsoll/pkg/custommetrics/promquery"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache"
)

const (
	// maxSampleAge exceeds the longest scrape interval plus a scrape's timeout.
	maxSampleAge = 30 * time.Second
	// queryInterval adds little to the 15 s or more between Prometheus' own scrapes.
	queryInterval = 5 * time.Second
	// Subscribers are notified of a change by minNotifiedChange at once, and otherwise once in maxNotifyInterval.
	minNotifiedChange = 0.05
	maxNotifyInterval = 5 * time.Second
)

var errNoSampleYet = errors.New("the first samples are still being collected")

// snapshot is the immutable value of a subscription.
type snapshot struct {
	// err is set if there is no value.
	err error
	// partialErr is set if total lacks a pod that failed, and isIncomplete if it lacks one that is not measured yet.
	partialErr   error
	isIncomplete bool
	// isProvisional is set for a value that must not cause a scale-in yet.
	isProvisional bool

	total  float64
	byPod  map[string]float64
	series []promquery.Sample
	// timestamp is the end of window, or the time of the oldest sample of a gauge.
	timestamp time.Time
	window    time.Duration
	// uncertainty is the fraction of total that may be noise.
	uncertainty float64
	// exportedName is the name of the pods' series, which may differ from the autoscaler's name for the metric.
	exportedName string
	isCounter    bool
}

// subscription holds the latest value of one definition.
type subscription struct {
	definition
	seriesSelector labels.Selector
	createdAt      time.Time
	cancel         context.CancelFunc
	// pods is nil for an External metric.
	pods *podGroup
	// autoscalers is guarded by Collector.mu.
	autoscalers sets.Set[hpacache.Key]
	latest      atomic.Pointer[snapshot]

	// Only the subscription's goroutine uses these.
	notify       func(*subscription)
	lastNotified *snapshot
	notifiedAt   time.Time
}

func newSubscription(m *resolvedMetric, cancel context.CancelFunc, notify func(*subscription)) *subscription {
	s := &subscription{
		definition: m.definition, seriesSelector: m.seriesSelector, createdAt: time.Now(), cancel: cancel, notify: notify,
		autoscalers: sets.New[hpacache.Key](), lastNotified: &snapshot{err: errNoSampleYet},
	}
	s.latest.Store(s.lastNotified)
	return s
}

// readSnapshot returns the latest snapshot, or one with an error if that is stale.
func (s *subscription) readSnapshot() *snapshot {
	latest := s.latest.Load()
	if latest.err == nil && time.Since(latest.timestamp) > maxSampleAge {
		return &snapshot{err: fmt.Errorf("the last sample is more than %s old", maxSampleAge)}
	}
	return latest
}

func (s *subscription) publishSnapshot(next *snapshot) {
	if next.err == nil && (math.IsNaN(next.total) || math.IsInf(next.total, 0)) {
		next = &snapshot{err: errors.New("the sum of the values is not a finite number")}
	}
	s.latest.Store(next)
	previous := s.lastNotified
	isSimilar := (next.err == nil) == (previous.err == nil) && errors.Is(next.err, errNoSampleYet) == errors.Is(previous.err, errNoSampleYet) &&
		len(next.byPod) == len(previous.byPod) && math.Abs(next.total-previous.total) <= minNotifiedChange*math.Abs(previous.total) &&
		math.Abs(next.uncertainty-previous.uncertainty) <= minNotifiedChange/2
	if !isSimilar || time.Since(s.notifiedAt) >= maxNotifyInterval {
		s.lastNotified, s.notifiedAt = next, time.Now()
		s.notify(s)
	}
}

// runQuery evaluates the query of s every queryInterval, until ctx is canceled.
func runQuery(ctx context.Context, prometheus Prometheus, s *subscription, metrics *Metrics) {
	if prometheus == nil {
		s.publishSnapshot(&snapshot{err: errors.New("no Prometheus is configured; ask the administrator to set --prometheus-url")})
		<-ctx.Done()
		return
	}
	const jitterFactor = 0.1
	wait.JitterUntilWithContext(ctx, func(ctx context.Context) {
		next := &snapshot{timestamp: time.Now()}
		next.series, next.err = prometheus.Query(ctx, s.namespace, s.query, s.seriesSelector)
		for _, sample := range next.series {
			next.total += sample.Value
		}
		metrics.queries.WithLabelValues(formatResult(next.err)).Inc()
		s.publishSnapshot(next)
	}, queryInterval, jitterFactor, false)
}
