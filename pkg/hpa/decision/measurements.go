package decision

import (
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/resource"
)

// Measurement is one metric's value and target. Both are in percent for a Utilization target, and otherwise in the
// metric's base unit, such as cores or bytes.
type Measurement struct {
	Name       string
	TargetType autoscalingv2.MetricTargetType
	Target     float64
	// Value is nil if the metric failed or was not read.
	Value *float64
}

// ListMeasurements returns one element per metric, in the spec's order. statuses is Result.CurrentMetrics of a
// decision that was made with r.
func (r *Rules) ListMeasurements(statuses []autoscalingv2.MetricStatus) []Measurement {
	measurements := make([]Measurement, len(r.metrics))
	for i := range r.metrics {
		m := &r.metrics[i]
		measurements[i] = Measurement{Name: m.name, TargetType: m.targetType, Target: float64(m.target)}
		if !m.isUtilization() {
			measurements[i].Target /= 1000
		}
		if i < len(statuses) {
			measurements[i].Value = m.readValue(getCurrentValue(&statuses[i]))
		}
	}
	return measurements
}

// ComputeReplicaBounds returns the bounds that apply at now. An active schedule raises minReplicas.
func (r *Rules) ComputeReplicaBounds(now time.Time) (minReplicas, maxReplicas int32) {
	return r.computeLowerBound(now).replicas, r.maxReplicas
}

// readValue returns the field of current that corresponds to m.targetType, or nil if it is not set.
func (m *metric) readValue(current autoscalingv2.MetricValueStatus) *float64 {
	var quantity *resource.Quantity
	switch m.targetType {
	case autoscalingv2.UtilizationMetricType:
		if current.AverageUtilization != nil {
			return new(float64(*current.AverageUtilization))
		}
	case autoscalingv2.AverageValueMetricType:
		quantity = current.AverageValue
	case autoscalingv2.ValueMetricType:
		quantity = current.Value
	}
	if quantity == nil {
		return nil
	}
	return new(float64(ToMilliValue(*quantity)) / 1000)
}

func getCurrentValue(status *autoscalingv2.MetricStatus) autoscalingv2.MetricValueStatus {
	switch {
	case status.Resource != nil:
		return status.Resource.Current
	case status.ContainerResource != nil:
		return status.ContainerResource.Current
	case status.Pods != nil:
		return status.Pods.Current
	case status.Object != nil:
		return status.Object.Current
	case status.External != nil:
		return status.External.Current
	}
	return autoscalingv2.MetricValueStatus{}
}
