package decision

import (
	"fmt"
	"math"
	"slices"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// metric is one entry of spec.metrics, normalized across the five source types.
type metric struct {
	spec autoscalingv2.MetricSpec
	name string
	// resource is set for Resource and ContainerResource metrics, container for the latter.
	resource  corev1.ResourceName
	container string
	// targetType gives the unit of target: a percentage, milli-units per pod, or total milli-units.
	targetType autoscalingv2.MetricTargetType
	target     int64
}

func newMetric(spec autoscalingv2.MetricSpec) metric {
	m := metric{spec: spec, name: string(spec.Type)}
	switch {
	case spec.Resource != nil:
		m.name, m.resource = string(spec.Resource.Name), spec.Resource.Name
		m.setResourceTarget(spec.Resource.Target)
	case spec.ContainerResource != nil:
		m.resource, m.container = spec.ContainerResource.Name, spec.ContainerResource.Container
		m.name = fmt.Sprintf("%s of container %s", m.resource, m.container)
		m.setResourceTarget(spec.ContainerResource.Target)
	case spec.Pods != nil:
		m.name = spec.Pods.Metric.Name
		m.setTarget(autoscalingv2.AverageValueMetricType, spec.Pods.Target.AverageValue)
	case spec.Object != nil:
		object, target := spec.Object.DescribedObject, spec.Object.Target
		m.name = fmt.Sprintf("%s of %s/%s", spec.Object.Metric.Name, object.Kind, object.Name)
		switch target.Type {
		case autoscalingv2.ValueMetricType:
			m.setTarget(target.Type, target.Value)
		case autoscalingv2.AverageValueMetricType:
			m.setTarget(target.Type, target.AverageValue)
		}
	case spec.External != nil:
		m.name = spec.External.Metric.Name
		m.setTarget(autoscalingv2.ValueMetricType, spec.External.Target.Value)
		m.setTarget(autoscalingv2.AverageValueMetricType, spec.External.Target.AverageValue)
	}
	return m
}

// setResourceTarget uses whichever value of target is set, regardless of target.Type.
func (m *metric) setResourceTarget(target autoscalingv2.MetricTarget) {
	if target.AverageUtilization != nil {
		m.targetType, m.target = autoscalingv2.UtilizationMetricType, int64(*target.AverageUtilization)
	}
	m.setTarget(autoscalingv2.AverageValueMetricType, target.AverageValue)
}

func (m *metric) setTarget(targetType autoscalingv2.MetricTargetType, value *resource.Quantity) {
	if value != nil {
		m.targetType, m.target = targetType, ToMilliValue(*value)
	}
}

func (m *metric) isUtilization() bool { return m.targetType == autoscalingv2.UtilizationMetricType }

// isObjectOrExternal reports whether the metric has one value for the whole workload, and so needs no pods.
func (m *metric) isObjectOrExternal() bool { return m.spec.Object != nil || m.spec.External != nil }

// isWorkloadTotal reports whether the metric's value is independent of the pod count, and is divided by it.
func (m *metric) isWorkloadTotal() bool {
	return m.isObjectOrExternal() && m.targetType == autoscalingv2.AverageValueMetricType
}

// dependsOnCrashedContainer reports whether a crash may have lowered the value of pod. The container that provides a
// Pods metric is unknown, so that requires every main container to have crashed.
func (m *metric) dependsOnCrashedContainer(pod *Pod, skippedContainers []string) bool {
	if m.resource == "" {
		return pod.hasCrashedContainer() && !slices.ContainsFunc(pod.Containers, func(c Container) bool { return !c.IsSidecar && !c.HasCrashed })
	}
	return slices.ContainsFunc(pod.Containers, func(c Container) bool {
		return c.HasCrashed && (m.container == "" || c.Name == m.container) && !slices.Contains(skippedContainers, c.Name)
	})
}

// findLatestStartTime returns the start time of m.container, or else the latest one of the main containers of pod.
func (m *metric) findLatestStartTime(pod *Pod) time.Time {
	latest := pod.StartTime
	for _, c := range pod.Containers {
		if c.Name == m.container || m.container == "" && !c.IsSidecar {
			latest = maxTime(latest, c.StartTime)
		}
	}
	return latest
}

func (m *metric) formatFailureReason() string { return "FailedGet" + string(m.spec.Type) + "Metric" }

// buildStatus returns this metric's entry of status.currentMetrics.
func (m *metric) buildStatus(current autoscalingv2.MetricValueStatus) autoscalingv2.MetricStatus {
	status := autoscalingv2.MetricStatus{Type: m.spec.Type}
	switch spec := m.spec; {
	case spec.Resource != nil:
		status.Resource = &autoscalingv2.ResourceMetricStatus{Name: m.resource, Current: current}
	case spec.ContainerResource != nil:
		status.ContainerResource = &autoscalingv2.ContainerResourceMetricStatus{Name: m.resource, Container: m.container, Current: current}
	case spec.Pods != nil:
		status.Pods = &autoscalingv2.PodsMetricStatus{Metric: spec.Pods.Metric, Current: current}
	case spec.Object != nil:
		status.Object = &autoscalingv2.ObjectMetricStatus{Metric: spec.Object.Metric, DescribedObject: spec.Object.DescribedObject, Current: current}
	case spec.External != nil:
		status.External = &autoscalingv2.ExternalMetricStatus{Metric: spec.External.Metric, Current: current}
	}
	return status
}

// formatValue returns value as human-readable text in the target's unit.
func (m *metric) formatValue(value int64) string {
	const milliMebi = 1000 << 20
	switch {
	case m.isUtilization():
		return fmt.Sprintf("%d%%", value)
	case m.resource == corev1.ResourceMemory && value >= milliMebi:
		return fmt.Sprintf("%.0fMi", float64(value)/milliMebi)
	default:
		return newMilliQuantity(value).String()
	}
}

func newMilliQuantity(milli int64) *resource.Quantity {
	return resource.NewMilliQuantity(milli, resource.DecimalSI)
}

// ToMilliValue returns q in milli-units, rounded up. Unlike q.MilliValue, it saturates instead of overflowing.
func ToMilliValue(q resource.Quantity) int64 {
	if approximate := q.AsApproximateFloat64(); math.Abs(approximate) >= math.MaxInt64/1000 {
		return ceilSaturating(approximate * 1000)
	}
	return q.MilliValue()
}

// addSaturating and ceilSaturating clamp to the int64 range: an overflow to a negative value would scale down an
// overloaded workload.
func addSaturating(a, b int64) int64 {
	sum := a + b
	if (sum > a) != (b > 0) {
		return ceilSaturating(2 * float64(b) * math.MaxInt64)
	}
	return sum
}

func ceilSaturating(value float64) int64 {
	switch {
	case value >= math.MaxInt64:
		return math.MaxInt64
	case value <= math.MinInt64:
		return math.MinInt64
	default:
		return int64(math.Ceil(value))
	}
}

// ceilReplicas rounds count up and clamps it to [0, math.MaxInt32].
func ceilReplicas(count float64) int32 {
	return int32(min(max(ceilSaturating(count), 0), math.MaxInt32))
}
