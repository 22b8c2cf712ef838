package hpa

import (
	"context"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/decision"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

// MetricCollector provides custom and external metrics from memory.
type MetricCollector interface {
	// Read returns one element per entry of spec.metrics, or none. A nil element is left to the adapter.
	Read(*hpacache.Autoscaler) (results []*decision.AdapterResult, isReady bool)
	// AddHandler calls handler with an autoscaler whose results have changed or become ready.
	AddHandler(handler func(hpacache.Key)) (remove func())
}

// readMetricResults takes each custom or external metric from the collector if it has it, and otherwise from the adapter.
func (c *leaderController) readMetricResults(ctx context.Context, s *autoscalerState, target *workload.Workload) (results []decision.AdapterResult, isReady bool) {
	var collected []*decision.AdapterResult
	if c.collector != nil {
		if collected, isReady = c.collector.Read(s.object); !isReady {
			return nil, false
		}
	}
	adapterMetrics := s.object.Spec.Metrics
	if collected != nil {
		adapterMetrics = slices.Clone(adapterMetrics)
		for i, result := range collected {
			if result != nil {
				adapterMetrics[i] = autoscalingv2.MetricSpec{}
			}
		}
	}
	s.setAdapterMetrics(adapterMetrics)
	if results, isReady = c.readAdapterResults(ctx, s, target); collected == nil {
		return results, isReady
	}
	merged := make([]decision.AdapterResult, len(collected))
	copy(merged, results)
	for i, result := range collected {
		if result != nil {
			merged[i] = *result
		}
	}
	return merged, isReady
}

// enqueueKeyDebounced ignores an autoscaler without a state, whose first reconcile is already queued.
func (c *leaderController) enqueueKeyDebounced(key hpacache.Key) {
	if s := c.findState(key); s != nil {
		c.enqueueDebounced(s)
	}
}
