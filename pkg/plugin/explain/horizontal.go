package explain

import (
	"cmp"
	"fmt"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/cluster"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
)

// unavailableSuffix follows the name of a metric that failed.
const unavailableSuffix = " is unavailable"

func (e *Explanation) describeHorizontal(a cluster.Autoscaler) {
	spec, status := &a.Horizontal.Spec, &a.Horizontal.Status
	verb := "scales"
	if !a.IsActive() || e.isPaused() {

		verb = "would scale"
	}
	e.Summary = fmt.Sprintf("%s %s %s between %d and %d replicas", a, verb, e.Target, ptr.Deref(spec.MinReplicas, 1), spec.MaxReplicas)
	switch {
	case status.LastDecision != nil:
		e.describeDecision(status.LastDecision)
	case a.Kind == cluster.KindHPA && !a.HasNoStatus():
		e.describeHPAStatus(a.Horizontal)
	}
	e.describeForecast(a.Horizontal)
	if status.LastScaleTime != nil {
		e.addDetail("Scaled", "%s", e.formatTime(status.LastScaleTime.Time))
	}
	if observed := status.ObservedGeneration; observed != nil && *observed < a.Metadata.Generation {
		e.addDetail("Note", "the spec changed after this decision")
	}
}

func formatReplicaChange(from, to int32) string {
	if from == to {
		return "stay at " + terminal.FormatCount(from, "replica")
	}
	return fmt.Sprintf("scale from %d to %s", from, terminal.FormatCount(to, "replica"))
}

func (e *Explanation) describeDecision(d *v1alpha1.Decision) {
	e.Decision = d
	e.addDetail("Decision", "%s, %s (rule: %s)", formatReplicaChange(d.CurrentReplicas, d.DesiredReplicas), e.formatTime(d.Time.Time), d.Rule)
	e.addDetail("Because", "%s", d.Message)
	for _, m := range d.Metrics {
		e.addDetail("Metric", "%s", formatMetricDecision(m))
		for _, pods := range m.LeftOut {
			e.addDetail("Left out", "%s %s: %s", terminal.FormatCount(pods.Count, "pod"), formatLeftOutReason(pods.Reason), terminal.JoinTruncated(pods.Examples, int(pods.Count)))
		}
		if len(m.ContainersWithoutRequest) > 0 {
			e.addDetail("Left out", "containers without a request: %s", strings.Join(m.ContainersWithoutRequest, ", "))
		}
		var thresholds []string
		if m.GrowsAt != "" {
			thresholds = append(thresholds, "scales up at "+m.GrowsAt)
		}
		if m.ShrinksAt != "" {
			thresholds = append(thresholds, "scales down at "+m.ShrinksAt)
		}
		if thresholds != nil {
			e.addDetail("Next", "%s", strings.Join(thresholds, ", "))
		}
	}
}

func formatMetricDecision(m v1alpha1.MetricDecision) string {
	if m.Error != "" {
		return m.Name + unavailableSuffix + ": " + m.Error
	}
	text := fmt.Sprintf("%s is %s", m.Name, cmp.Or(m.Value, "unknown"))
	if m.CountedPods > 0 {
		text += " over " + terminal.FormatCount(m.CountedPods, "pod")
	}
	text += ", target " + m.Target
	if m.Proposal != nil {
		text += ", proposes " + terminal.FormatCount(*m.Proposal, "replica")
	}
	return text
}

func formatLeftOutReason(reason v1alpha1.LeftOutReason) string {
	return cmp.Or(map[v1alpha1.LeftOutReason]string{
		v1alpha1.LeftOutOtherOwner:    "owned by another workload",
		v1alpha1.LeftOutTerminating:   "being deleted",
		v1alpha1.LeftOutFailed:        "that failed",
		v1alpha1.LeftOutSucceeded:     "that completed",
		v1alpha1.LeftOutPending:       "not started",
		v1alpha1.LeftOutCrashed:       "with a crashed container",
		v1alpha1.LeftOutNoReading:     "without metrics",
		v1alpha1.LeftOutNotReady:      "last sampled before becoming ready",
		v1alpha1.LeftOutWarmingUp:     "warming up",
		v1alpha1.LeftOutAheadOfOthers: "whose load is still included in older pods' samples",
	}[reason], string(reason))
}

// describeHPAStatus describes an HPA, whose status has only replica counts, metric values and conditions.
func (e *Explanation) describeHPAStatus(h *v1alpha1.HorizontalAutoscaler) {
	e.Metrics = h.Status.CurrentMetrics
	for _, c := range h.Status.Conditions {
		if c.Type == autoscalingv2.ScalingActive && c.Status == corev1.ConditionTrue {
			e.addDetail("Decision", "%s", formatReplicaChange(h.Status.CurrentReplicas, h.Status.DesiredReplicas))
		}
	}
	for _, c := range h.Status.Conditions {
		if c.Status == corev1.ConditionTrue && (c.Type == autoscalingv2.AbleToScale || c.Type == autoscalingv2.ScalingLimited) {
			e.addDetail("Because", "%s (%s)", c.Message, c.Reason)
		}
	}
	for _, text := range formatHPAMetrics(h) {
		e.addDetail("Metric", "%s", text)
	}
}

func formatHPAMetrics(h *v1alpha1.HorizontalAutoscaler) (texts []string) {
	for i, spec := range h.Spec.Metrics {
		var current autoscalingv2.MetricStatus
		if i < len(h.Status.CurrentMetrics) {
			current = h.Status.CurrentMetrics[i]
		}
		name, target, value := matchMetricStatus(spec, current)
		texts = append(texts, fmt.Sprintf("%s is %s, target %s", name, formatMetricValue(target.Type, value),
			formatMetricValue(target.Type, autoscalingv2.MetricValueStatus{Value: target.Value, AverageValue: target.AverageValue, AverageUtilization: target.AverageUtilization})))
	}
	return texts
}

// matchMetricStatus returns spec's name and target, and its current value from status. The value is empty if status
// describes a different metric, as it does just after spec.metrics is edited.
func matchMetricStatus(spec autoscalingv2.MetricSpec, status autoscalingv2.MetricStatus) (name string, target autoscalingv2.MetricTarget, value autoscalingv2.MetricValueStatus) {
	switch {
	case spec.Resource != nil:
		name, target = string(spec.Resource.Name), spec.Resource.Target
		if s := status.Resource; s != nil && s.Name == spec.Resource.Name {
			value = s.Current
		}
	case spec.ContainerResource != nil:
		m := spec.ContainerResource
		name, target = fmt.Sprintf("%s of container %s", m.Name, m.Container), m.Target
		if s := status.ContainerResource; s != nil && s.Name == m.Name && s.Container == m.Container {
			value = s.Current
		}
	case spec.Pods != nil:
		name, target = spec.Pods.Metric.Name, spec.Pods.Target
		if s := status.Pods; s != nil && s.Metric.Name == name {
			value = s.Current
		}
	case spec.Object != nil:
		name, target = spec.Object.Metric.Name, spec.Object.Target
		if s := status.Object; s != nil && s.Metric.Name == name {
			value = s.Current
		}
	case spec.External != nil:
		name, target = spec.External.Metric.Name, spec.External.Target
		if s := status.External; s != nil && s.Metric.Name == name {
			value = s.Current
		}
	}
	return name, target, value
}

func formatMetricValue(targetType autoscalingv2.MetricTargetType, v autoscalingv2.MetricValueStatus) string {
	switch {
	case targetType == autoscalingv2.UtilizationMetricType && v.AverageUtilization != nil:
		return fmt.Sprintf("%d%%", *v.AverageUtilization)
	case targetType == autoscalingv2.AverageValueMetricType && v.AverageValue != nil:
		return v.AverageValue.String()
	case targetType == autoscalingv2.ValueMetricType && v.Value != nil:
		return v.Value.String()
	}
	return "unknown"
}
