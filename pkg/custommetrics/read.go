package custommetrics

import (
	"errors"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/plimsoll-k8s/plimsoll/pkg/custommetricsapi"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/decision"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache"
)

// maxFirstSampleWait is how long decisions wait for a new subscription. A rate takes two scrapes.
const maxFirstSampleWait = 3 * minScrapeGap

// Read returns one element per entry of a.Spec.Metrics, which is nil for a metric that this server does not collect.
// If isReady is false, the decision must wait until a handler is called with a.Key.
func (c *Collector) Read(a *hpacache.Autoscaler) (results []*decision.AdapterResult, isReady bool) {
	if !c.isCollected(a) {
		return nil, true
	}
	current := c.findMetrics(a)
	if current == nil {
		return nil, false
	}
	results = make([]*decision.AdapterResult, len(current.metrics))
	for i, m := range current.metrics {
		if s := current.subscriptions[i]; s != nil {
			value := s.readSnapshot()
			if errors.Is(value.err, errNoSampleYet) && time.Since(s.createdAt) < maxFirstSampleWait {
				return nil, false
			}
			results[i] = value.toResult(s.metricType)
		} else if m != nil {
			results[i] = &decision.AdapterResult{Err: m.err}
		}
	}
	return results, true
}

// findMetrics returns nil until the configuration of a has been synced.
func (c *Collector) findMetrics(a *hpacache.Autoscaler) *autoscalerMetrics {
	c.mu.RLock()
	current := c.autoscalers[a.Key]
	c.mu.RUnlock()
	if current == nil || !current.object.HasSameConfiguration(a) {
		return nil
	}
	return current
}

func (s *snapshot) toResult(metricType autoscalingv2.MetricSourceType) *decision.AdapterResult {
	result := &decision.AdapterResult{
		RequestedAt: s.timestamp, FirstUsedAt: time.Now(), Err: s.err, IsStreamed: true, Uncertainty: s.uncertainty, PartialErr: s.partialErr,
		IsIncomplete: s.isProvisional,
	}
	if metricType != autoscalingv2.PodsMetricSourceType {
		result.Values, result.IsIncomplete = []int64{custommetricsapi.ToMilliValue(s.total)}, s.isIncomplete || s.isProvisional
	}
	result.ByPod = make(map[string]int64, len(s.byPod))
	for name, value := range s.byPod {
		result.ByPod[name] = custommetricsapi.ToMilliValue(value)
	}
	return result
}
