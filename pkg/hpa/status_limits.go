package hpa

import (
	"slices"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
)

// A status repeats names and selectors of the spec, which have no limits in an HPA. Without these limits, the
// object could exceed etcd's 1.5 MiB, and every status write would fail.
const (
	maxStatusTextBytes    = 2048
	maxCurrentMetricBytes = 4096
)

// limitStatusSize truncates the texts of status, and empties oversized entries of currentMetrics. It replaces the
// slices that status shares with the desired status.
func limitStatusSize(status *v1alpha1.HorizontalAutoscalerStatus) {
	status.Conditions, status.CurrentMetrics = slices.Clone(status.Conditions), slices.Clone(status.CurrentMetrics)
	for i := range status.CurrentMetrics {
		if status.CurrentMetrics[i].Size() > maxCurrentMetricBytes {
			status.CurrentMetrics[i] = autoscalingv2.MetricStatus{}
		}
	}
	truncateTexts(&status.Reference, &status.Targets)
	for i := range status.Conditions {
		truncateTexts(&status.Conditions[i].Message)
	}
	if lastDecision := status.LastDecision; lastDecision != nil {
		truncateTexts(&lastDecision.Message)
		for i := range lastDecision.Metrics {
			truncateTexts(&lastDecision.Metrics[i].Name, &lastDecision.Metrics[i].Error)
		}
	}
}

func truncateTexts(texts ...*string) {
	for _, text := range texts {
		*text = truncateText(*text, maxStatusTextBytes)
	}
}

func truncateText(text string, maxBytes int) string {
	if len(text) > maxBytes {
		return strings.ToValidUTF8(text[:maxBytes], "") + "..."
	}
	return text
}
