package hpa

import (
	"slices"
	"sync/atomic"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/decision"
)

// The values of autoscalerState.metricState, which are indexes into listStateLabels.
const (
	stateActive int32 = iota
	stateObserving
	statePaused
	stateFailing
	stateSuspended
)

func listStateLabels() []string {
	return []string{"active", "observing", "paused", "failing", "yielding"}
}

func classifyState(s *autoscalerState, result *decision.Result) int32 {
	switch {
	case !s.object.IsScalingEnabled():
		return stateObserving
	case result.Rule == v1alpha1.RulePaused, result.Rule == v1alpha1.RuleHeld, result.Rule == v1alpha1.RulePinned:
		return statePaused
	case slices.ContainsFunc(result.Conditions, func(c condition) bool {
		return c.Status == corev1.ConditionFalse && (c.Type == autoscalingv2.AbleToScale || c.Type == autoscalingv2.ScalingActive)
	}):
		return stateFailing
	default:
		return stateActive
	}
}

// Metrics is the controller's prometheus.Collector. One instance is shared by successive calls to Run.
type Metrics struct {
	decisions, statusWrites prometheus.Counter
	rescales, writeFailures *prometheus.CounterVec
	reconcileIntervals      prometheus.Histogram

	runningDesc, autoscalersDesc, oldestAgeDesc *prometheus.Desc
	activeController                            atomic.Pointer[leaderController]
}

// NewMetrics returns an unregistered collector.
func NewMetrics() *Metrics {
	const prefix = "plimsoll_horizontal_"
	newCounterOpts := func(name, help string) prometheus.CounterOpts {
		return prometheus.CounterOpts{Name: prefix + name, Help: help}
	}
	return &Metrics{
		decisions:     prometheus.NewCounter(newCounterOpts("decisions_total", "Decisions made, whether or not they changed a replica count.")),
		statusWrites:  prometheus.NewCounter(newCounterOpts("status_writes_total", "Requests to write an autoscaler's status.")),
		rescales:      prometheus.NewCounterVec(newCounterOpts("rescales_total", "Changes of a target's replica count."), []string{"direction"}),
		writeFailures: prometheus.NewCounterVec(newCounterOpts("write_failures_total", "Failed writes of a scale or a status."), []string{"subresource"}),
		reconcileIntervals: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: prefix + "decision_gap_seconds", Help: "Interval between consecutive reconciles of one autoscaler.", Buckets: []float64{2, 5, 10, 15, 20, 30, 60},
		}),
		runningDesc:     prometheus.NewDesc(prefix+"running", "1 if this replica is running horizontal autoscaling, otherwise 0.", nil, nil),
		autoscalersDesc: prometheus.NewDesc(prefix+"autoscalers", "Autoscalers that this replica reconciles.", []string{"state"}, nil),
		oldestAgeDesc:   prometheus.NewDesc(prefix+"oldest_decision_age_seconds", "Maximum time since any autoscaler's last reconcile.", nil, nil),
	}
}

func (m *Metrics) setController(c *leaderController) (stop func()) {
	m.activeController.Store(c)
	return func() { m.activeController.Store(nil) }
}

func (m *Metrics) listCollectors() []prometheus.Collector {
	return []prometheus.Collector{m.decisions, m.statusWrites, m.rescales, m.writeFailures, m.reconcileIntervals}
}

// Describe implements prometheus.Collector.
func (m *Metrics) Describe(descriptions chan<- *prometheus.Desc) {
	for _, collector := range m.listCollectors() {
		collector.Describe(descriptions)
	}
	descriptions <- m.runningDesc
	descriptions <- m.autoscalersDesc
	descriptions <- m.oldestAgeDesc
}

// Collect implements prometheus.Collector.
func (m *Metrics) Collect(metrics chan<- prometheus.Metric) {
	for _, collector := range m.listCollectors() {
		collector.Collect(metrics)
	}
	emitGauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	c := m.activeController.Load()
	if c == nil {
		emitGauge(m.runningDesc, 0)
		return
	}
	counts, oldestAge := map[int32]float64{}, time.Duration(0)
	for _, s := range c.listStates() {
		if s.lastReconcileNanos.Load() != 0 {
			counts[s.metricState.Load()]++
			oldestAge = max(oldestAge, time.Since(s.lastReconcileTime()))
		}
	}
	for state, name := range listStateLabels() {
		emitGauge(m.autoscalersDesc, counts[int32(state)], name)
	}
	emitGauge(m.runningDesc, 1)
	emitGauge(m.oldestAgeDesc, oldestAge.Seconds())
}
