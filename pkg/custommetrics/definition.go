package custommetrics

import (
	"cmp"
	"fmt"
	"strings"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/custommetrics/podscraper"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

// metricKey is what a request to the APIs can say about a metric.
type metricKey struct {
	metricType autoscalingv2.MetricSourceType
	// selector is the text of metric.selector.
	namespace, name, selector string
	// object has the pods of a Pods or Object metric.
	object workload.Ref
}

// definition says how one metric is collected. Autoscalers with equal definitions share a subscription.
type definition struct {
	metricKey
	// override locates the endpoints of a Pods or Object metric.
	override podscraper.Override
	// query is the PromQL of an External metric.
	query string
}

// resolvedMetric is one entry of spec.metrics that this server collects.
type resolvedMetric struct {
	definition
	seriesSelector labels.Selector
	// err is set if the entry is invalid.
	err error
}

// resolveMetrics returns one element per entry of a.Spec.Metrics. It is nil for a resource metric, and for one that
// another server provides.
func resolveMetrics(a *hpacache.Autoscaler, foreign ForeignAPIs) []*resolvedMetric {
	isScraped := !foreign.HasCustom || strings.EqualFold(strings.TrimSpace(a.Annotations[v1alpha1.MetricsSourceAnnotation]), v1alpha1.MetricsSourcePlimsoll)
	metrics := make([]*resolvedMetric, len(a.Spec.Metrics))
	for i, spec := range a.Spec.Metrics {
		switch {
		case spec.Pods != nil && isScraped:
			metrics[i] = resolveScrapedMetric(a, autoscalingv2.PodsMetricSourceType, spec.Pods.Metric, a.Target)
		case spec.Object != nil && isScraped:
			object := spec.Object.DescribedObject
			metrics[i] = resolveScrapedMetric(a, autoscalingv2.ObjectMetricSourceType, spec.Object.Metric, workload.NewRefOrZero(a.Namespace, object.APIVersion, object.Kind, object.Name))
		case spec.External != nil:
			if m := resolveExternalMetric(a, spec.External.Metric); m.query != "" || !foreign.HasExternal {
				metrics[i] = m
			}
		}
	}
	return metrics
}

func resolveScrapedMetric(a *hpacache.Autoscaler, metricType autoscalingv2.MetricSourceType, metric autoscalingv2.MetricIdentifier, object workload.Ref) *resolvedMetric {
	getOverride := func(key string) string { return cmp.Or(a.Annotations[key+"."+metric.Name], a.Annotations[key]) }
	m := newResolvedMetric(a.Namespace, metricType, metric)
	m.object, m.override = object, podscraper.Override{
		Port: getOverride(v1alpha1.MetricsPortAnnotation), Path: getOverride(v1alpha1.MetricsPathAnnotation), Scheme: getOverride(v1alpha1.MetricsSchemeAnnotation),
	}
	return m
}

func resolveExternalMetric(a *hpacache.Autoscaler, metric autoscalingv2.MetricIdentifier) *resolvedMetric {
	m, key := newResolvedMetric(a.Namespace, autoscalingv2.ExternalMetricSourceType, metric), v1alpha1.QueryAnnotationPrefix+metric.Name
	// kube-controller-manager requests the name in lowercase.
	if m.name, m.query = strings.ToLower(m.name), strings.TrimSpace(a.Annotations[key]); m.query == "" {
		m.err = fmt.Errorf("no server provides external metrics; put a PromQL query in the autoscaler's annotation %s", key)
	}
	return m
}

func newResolvedMetric(namespace string, metricType autoscalingv2.MetricSourceType, metric autoscalingv2.MetricIdentifier) *resolvedMetric {
	key := metricKey{metricType: metricType, namespace: namespace, name: metric.Name}
	m := &resolvedMetric{definition: definition{metricKey: key}, seriesSelector: labels.Everything()}
	if metric.Selector == nil {
		return m
	}
	expressions, err := metav1.LabelSelectorAsSelector(&metav1.LabelSelector{MatchExpressions: metric.Selector.MatchExpressions})
	if err != nil {
		m.err = fmt.Errorf("parsing metric.selector: %w", err)
		return m
	}
	// matchLabels is not validated, because a series' label values, such as a URL path, need not be Kubernetes label values.
	requirements, _ := expressions.Requirements()
	m.seriesSelector = labels.SelectorFromValidatedSet(metric.Selector.MatchLabels).Add(requirements...)
	m.selector = m.seriesSelector.String()
	return m
}

func hasApplicationMetric(a *hpacache.Autoscaler) bool {
	for _, m := range a.Spec.Metrics {
		if m.Pods != nil || m.Object != nil || m.External != nil {
			return true
		}
	}
	return false
}
