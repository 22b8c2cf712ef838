package hpa

import (
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/decision"
	"github.com/plimsoll-k8s/plimsoll/pkg/objectmetrics"
)

// stateNoController is the state label of an autoscaler whose status no controller has written.
const stateNoController = "NoController"

// decisionOutcome is the immutable part of a decision that is exported. The status cannot replace it, because a status
// keeps its replica counts after a failure.
type decisionOutcome struct {
	rules                            *decision.Rules
	currentMetrics                   []autoscalingv2.MetricStatus
	currentReplicas, desiredReplicas int32
	hasDesiredReplicas               bool
}

func newDecisionOutcome(rules *decision.Rules, result *decision.Result) *decisionOutcome {
	return &decisionOutcome{
		rules: rules, currentMetrics: result.CurrentMetrics, currentReplicas: result.CurrentReplicas,
		desiredReplicas: result.DesiredReplicas, hasDesiredReplicas: result.Rule != v1alpha1.RuleNoMetrics,
	}
}

// autoscalerCollector exports the series of each autoscaler while this replica is the leader.
type autoscalerCollector struct {
	*objectmetrics.Family
	metrics *Metrics

	info, state, condition           objectmetrics.Gauge
	currentReplicas, desiredReplicas objectmetrics.Gauge
	minReplicas, maxReplicas         objectmetrics.Gauge
	metricValue, metricTarget        objectmetrics.Gauge
}

// NewAutoscalerCollector returns an unregistered collector of the autoscalers that Run reconciles with m.
func (m *Metrics) NewAutoscalerCollector() prometheus.Collector {
	// Prometheus would rename a label "namespace", because the scrape target has one.
	family := objectmetrics.NewFamily("plimsoll_horizontal_autoscaler_", "autoscaler_namespace", "autoscaler", "kind")
	// The index distinguishes metrics that differ only in their selectors.
	metricLabels := []string{"metric_index", "metric", "target_type"}
	return &autoscalerCollector{
		Family: family, metrics: m,
		info:            family.AddGauge("info", "Always 1. The labels name the autoscaler's target.", "target_kind", "target_name"),
		state:           family.AddGauge("state", "1 for the autoscaler's current state.", "state"),
		condition:       family.AddGauge("condition", "1 for each condition in the autoscaler's status.", "condition", "status", "reason"),
		currentReplicas: family.AddGauge("current_replicas", "The target's replica count before the last decision."),
		desiredReplicas: family.AddGauge("desired_replicas", "The replica count that the last decision computed."),
		minReplicas:     family.AddGauge("min_replicas", "spec.minReplicas, or the higher minimum of an active schedule."),
		maxReplicas:     family.AddGauge("max_replicas", "spec.maxReplicas."),
		metricValue:     family.AddGauge("metric_value", "A metric's value: percent for Utilization, otherwise its base unit.", metricLabels...),
		metricTarget:    family.AddGauge("metric_target", "A metric's target: percent for Utilization, otherwise its base unit.", metricLabels...),
	}
}

// Collect implements prometheus.Collector.
func (c *autoscalerCollector) Collect(metrics chan<- prometheus.Metric) {
	leader := c.metrics.activeController.Load()
	if leader == nil {
		return
	}
	writer, now := objectmetrics.NewWriter(metrics), time.Now()
	for _, object := range leader.autoscalers.List() {
		writer.StartObject(object.Namespace, object.Name, object.Kind())
		if s := leader.findState(object.Key); s != nil && s.uid == object.UID && s.metricState.Load() != stateSuspended {
			c.writeConditions(writer, s.status.getConditions())
			c.writeOutcome(writer, s.lastOutcome.Load(), now)
		} else if len(object.Status.Conditions) == 0 {
			c.writeConditions(writer, nil)
		} else {
			continue // Another controller reconciles it.
		}
		writer.WriteSeries(c.info, 1, object.Spec.ScaleTargetRef.Kind, object.Spec.ScaleTargetRef.Name)
	}
}

// writeConditions also writes the state that conditions imply.
func (c *autoscalerCollector) writeConditions(writer *objectmetrics.Writer, conditions []condition) {
	state := stateNoController
	if len(conditions) > 0 {
		state = string(computeState(conditions))
	}
	writer.WriteSeries(c.state, 1, state)
	for _, condition := range conditions {
		writer.WriteSeries(c.condition, 1, string(condition.Type), string(condition.Status), condition.Reason)
	}
}

// writeOutcome writes nothing if outcome is nil, which means that the last reconcile made no decision.
func (c *autoscalerCollector) writeOutcome(writer *objectmetrics.Writer, outcome *decisionOutcome, now time.Time) {
	if outcome == nil {
		return
	}
	minReplicas, maxReplicas := outcome.rules.ComputeReplicaBounds(now)
	writer.WriteSeries(c.minReplicas, float64(minReplicas))
	writer.WriteSeries(c.maxReplicas, float64(maxReplicas))
	writer.WriteSeries(c.currentReplicas, float64(outcome.currentReplicas))
	if outcome.hasDesiredReplicas {
		writer.WriteSeries(c.desiredReplicas, float64(outcome.desiredReplicas))
	}
	measurements := outcome.rules.ListMeasurements(outcome.currentMetrics)
	// Both gauges must cover the same metrics, even if some have no value.
	for i, m := range measurements[:min(len(measurements), objectmetrics.MaxSeriesPerGauge)] {
		labelValues := []string{strconv.Itoa(i), m.Name, string(m.TargetType)}
		if m.TargetType != "" {
			writer.WriteSeries(c.metricTarget, m.Target, labelValues...)
		}
		if m.Value != nil {
			writer.WriteSeries(c.metricValue, *m.Value, labelValues...)
		}
	}
}
