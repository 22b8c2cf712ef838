package hpa

import (
	"context"
	"errors"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/decision"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

// maxResultAgePeriods is the age, in sync periods, at which results expire while the next fetch is in flight.
const maxResultAgePeriods = 2

var errNoResponseYet = errors.New("the metrics adapter has not responded to the latest request")

// adapterState holds one autoscaler's custom and external metrics. They are fetched once per sync period
// in a separate goroutine, so that a slow adapter does not block a reconcile worker.
type adapterState struct {
	// metrics has one element per entry of spec.metrics. It is empty where the collector provides the metric.
	metrics []autoscalingv2.MetricSpec
	results []decision.AdapterResult
	// resultCh is non-nil while the fetch that started at fetchStartTime is in flight.
	resultCh       chan []decision.AdapterResult
	fetchStartTime time.Time
	cancel         context.CancelFunc
	// resultsRequestTime is the fetchStartTime of results.
	resultsRequestTime time.Time
	// isWaiting is set if the last reconcile skipped its decision to wait for that fetch.
	isWaiting bool
	// firstUseTime is the end of the first reconcile that used results. The next fetch starts one sync period
	// later, so that a scaling policy with the same period has expired by then.
	firstUseTime time.Time
}

func isAdapterMetric(m autoscalingv2.MetricSpec) bool {
	return m.Pods != nil || m.Object != nil || m.External != nil
}

// setAdapterMetrics discards the results and cancels the fetch in flight, unless the same entries of metrics come from
// an adapter as before.
func (s *autoscalerState) setAdapterMetrics(metrics []autoscalingv2.MetricSpec) {
	if previous := s.adapter; previous != nil {
		if slices.EqualFunc(previous.metrics, metrics, func(a, b autoscalingv2.MetricSpec) bool { return isAdapterMetric(a) == isAdapterMetric(b) }) {
			return
		}
		previous.cancel()
	}
	if s.adapter = nil; slices.ContainsFunc(metrics, isAdapterMetric) {
		s.adapter = &adapterState{metrics: metrics, cancel: func() {}}
	}
}

// computeWaitDeadline returns when decisions stop waiting for the fetch in flight. Waiting avoids scaling
// on results that are about to be replaced.
func (a *adapterState) computeWaitDeadline(period time.Duration) time.Time {
	if a.results == nil {
		return a.fetchStartTime.Add(period / 2)
	}
	return a.fetchStartTime.Add(period / 10)
}

// computeNextReconcileTime returns when the adapter state requires the next reconcile, or false if it requires
// none. Call it after each reconcile: it also sets firstUseTime.
func (a *adapterState) computeNextReconcileTime(period time.Duration) (time.Time, bool) {
	switch {
	case a == nil || a.fetchStartTime.IsZero():
		return time.Time{}, false
	case a.resultCh != nil:
		return a.computeWaitDeadline(period), a.isWaiting
	case a.firstUseTime.IsZero():
		a.firstUseTime = time.Now()
	}
	return a.firstUseTime.Add(period), true
}

// readAdapterResults returns the latest results, and starts a fetch if one is due. isReady is false if the
// decision must wait for that fetch.
func (c *leaderController) readAdapterResults(ctx context.Context, s *autoscalerState, target *workload.Workload) (results []decision.AdapterResult, isReady bool) {
	adapter := s.adapter
	if adapter == nil {
		return nil, true
	}
	metrics := adapter.metrics
	select {
	case adapter.results = <-adapter.resultCh:
		adapter.resultCh, adapter.firstUseTime, adapter.resultsRequestTime = nil, time.Time{}, adapter.fetchStartTime
		for i := range adapter.results {
			adapter.results[i].FirstUsedAt = time.Now()
		}
		return adapter.results, true
	default:
	}
	if adapter.resultCh == nil && time.Since(adapter.firstUseTime) >= c.options.SyncPeriod {
		resultCh := make(chan []decision.AdapterResult, 1)
		ctx, cancel := context.WithCancel(ctx)
		adapter.resultCh, adapter.fetchStartTime, adapter.cancel = resultCh, time.Now(), cancel
		go func() {
			defer cancel()
			if err := c.recoverer.Call(func() { resultCh <- c.adapters.Fetch(ctx, metrics, target) }); err != nil {
				resultCh <- slices.Repeat([]decision.AdapterResult{{Err: err}}, len(metrics))
			}
			c.queue.Add(s.key)
		}()
	}
	adapter.isWaiting = adapter.resultCh != nil && time.Now().Before(adapter.computeWaitDeadline(c.options.SyncPeriod))
	isExpired := adapter.resultCh != nil && time.Since(adapter.resultsRequestTime) > maxResultAgePeriods*c.options.SyncPeriod
	if adapter.results == nil || isExpired {
		return slices.Repeat([]decision.AdapterResult{{Err: errNoResponseYet}}, len(metrics)), !adapter.isWaiting
	}
	return adapter.results, !adapter.isWaiting
}
