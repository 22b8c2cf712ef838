package v1alpha1

import (
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
)

// GetMetricsOrDefault returns spec.Metrics, or the default of 80% CPU utilization if it is empty. A CRD schema default
// applies only to an absent list, whereas autoscaling/v2 also defaults an empty one.
func GetMetricsOrDefault(spec *autoscalingv2.HorizontalPodAutoscalerSpec) []autoscalingv2.MetricSpec {
	if len(spec.Metrics) > 0 {
		return spec.Metrics
	}
	return []autoscalingv2.MetricSpec{{
		Type: autoscalingv2.ResourceMetricSourceType,
		Resource: &autoscalingv2.ResourceMetricSource{
			Name:   corev1.ResourceCPU,
			Target: autoscalingv2.MetricTarget{Type: autoscalingv2.UtilizationMetricType, AverageUtilization: new(int32(80))},
		},
	}}
}
