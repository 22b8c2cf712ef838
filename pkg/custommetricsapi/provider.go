package custommetricsapi

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metainternalversion "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/metrics/pkg/apis/custom_metrics"
	"k8s.io/metrics/pkg/apis/external_metrics"
	"sigs.k8s.io/custom-metrics-apiserver/pkg/provider"
	"sigs.k8s.io/custom-metrics-apiserver/pkg/provider/defaults"
	customregistry "sigs.k8s.io/custom-metrics-apiserver/pkg/registry/custom_metrics"
)

// maxMagnitude bounds the sum of a response's values. kube-controller-manager adds them as thousandths in an int64,
// where an overflow would cause a scale-in.
const maxMagnitude = 9e15

// customStorage reports an invalid metricLabelSelector with status 400, where the library reports 500.
type customStorage struct{ *customregistry.REST }

func (s customStorage) List(ctx context.Context, options *metainternalversion.ListOptions, metricOptions runtime.Object) (runtime.Object, error) {
	if _, err := labels.Parse(metricOptions.(*custom_metrics.MetricListOptions).MetricLabelSelector); err != nil {
		return nil, apierrors.NewBadRequest("invalid metricLabelSelector: " + err.Error())
	}
	return s.REST.List(ctx, options, metricOptions)
}

// metricsProvider converts the values of a Source to API objects.
type metricsProvider struct {
	// These supply the methods that list metric names, which discovery does not call.
	defaults.DefaultCustomMetricsProvider
	defaults.DefaultExternalMetricsProvider

	source Source
	mapper meta.RESTMapper
}

func (p *metricsProvider) GetMetricBySelector(_ context.Context, namespace string, pods labels.Selector, info provider.CustomMetricInfo, series labels.Selector) (*custom_metrics.MetricValueList, error) {
	if info.GroupResource != corev1.Resource("pods") || namespace == "" {
		return nil, apierrors.NewBadRequest("the name * is supported only for the pods of one namespace: request other objects by name")
	}
	values, err := p.source.ListPodValues(namespace, pods, info.Metric, series)
	if err == nil {
		err = checkMagnitude(slices.Collect(maps.Values(values))...)
	}
	if err != nil {
		return nil, convertError(err)
	}
	list := &custom_metrics.MetricValueList{Items: make([]custom_metrics.MetricValue, 0, len(values))}
	identifier := buildIdentifier(info.Metric, series)
	for _, name := range slices.Sorted(maps.Keys(values)) {
		list.Items = append(list.Items, buildMetricValue(buildPodReference(namespace, name), identifier, values[name]))
	}
	return list, nil
}

func (p *metricsProvider) GetMetricByName(_ context.Context, name types.NamespacedName, info provider.CustomMetricInfo, series labels.Selector) (*custom_metrics.MetricValue, error) {
	object, value, err := p.getValue(name, info, series)
	if err == nil {
		err = checkMagnitude(value)
	}
	if err != nil {
		return nil, convertError(err)
	}
	return new(buildMetricValue(object, buildIdentifier(info.Metric, series), value)), nil
}

func (p *metricsProvider) getValue(name types.NamespacedName, info provider.CustomMetricInfo, series labels.Selector) (object custom_metrics.ObjectReference, value Value, err error) {
	namespace := name.Namespace
	if info.GroupResource == corev1.Resource("namespaces") && namespace == "" {
		namespace = name.Name
	}
	if namespace == "" {
		return object, value, fmt.Errorf("%w: cluster-scoped objects have no metrics", ErrNotFound)
	}
	if info.GroupResource == corev1.Resource("pods") {
		value, err = p.source.GetPodValue(namespace, name.Name, info.Metric, series)
		return buildPodReference(namespace, name.Name), value, err
	}
	kind, err := p.mapper.KindFor(info.GroupResource.WithVersion(""))
	if meta.IsNoMatchError(err) {
		return object, value, fmt.Errorf("%w: the cluster has no resource %q", ErrNotFound, info.GroupResource)
	} else if err != nil {
		return object, value, fmt.Errorf("resolving resource %q: %w", info.GroupResource, err)
	}
	value, err = p.source.GetObjectValue(namespace, kind.GroupKind(), name.Name, info.Metric, series)
	return buildReference(kind, name.Namespace, name.Name), value, err
}

func (p *metricsProvider) GetExternalMetric(_ context.Context, namespace string, series labels.Selector, info provider.ExternalMetricInfo) (*external_metrics.ExternalMetricValueList, error) {
	values, err := p.source.ListExternalValues(namespace, info.Metric, series)
	if err == nil {
		err = checkMagnitude(values...)
	}
	if err != nil {
		return nil, convertError(err)
	}
	list := &external_metrics.ExternalMetricValueList{Items: make([]external_metrics.ExternalMetricValue, len(values))}
	for i, value := range values {
		list.Items[i] = external_metrics.ExternalMetricValue{
			MetricName:    info.Metric,
			MetricLabels:  value.Labels,
			Timestamp:     metav1.NewTime(value.Timestamp),
			WindowSeconds: convertWindow(value.Window),
			Value:         convertNumber(value.Value),
		}
	}
	return list, nil
}

func buildPodReference(namespace, name string) custom_metrics.ObjectReference {
	return buildReference(corev1.SchemeGroupVersion.WithKind("Pod"), namespace, name)
}

func buildReference(kind schema.GroupVersionKind, namespace, name string) custom_metrics.ObjectReference {
	return custom_metrics.ObjectReference{APIVersion: kind.GroupVersion().String(), Kind: kind.Kind, Namespace: namespace, Name: name}
}

func buildIdentifier(metric string, series labels.Selector) custom_metrics.MetricIdentifier {
	identifier := custom_metrics.MetricIdentifier{Name: metric}
	if !series.Empty() {
		// The field is informational, and stays nil for an operator that a LabelSelector cannot express.
		identifier.Selector, _ = metav1.ParseToLabelSelector(series.String())
	}
	return identifier
}

func buildMetricValue(object custom_metrics.ObjectReference, identifier custom_metrics.MetricIdentifier, value Value) custom_metrics.MetricValue {
	return custom_metrics.MetricValue{
		DescribedObject: object,
		Metric:          identifier,
		Timestamp:       metav1.NewTime(value.Timestamp),
		WindowSeconds:   convertWindow(value.Window),
		Value:           convertNumber(value.Value),
	}
}

func checkMagnitude(values ...Value) error {
	sum := 0.0
	for _, value := range values {
		sum += math.Abs(value.Value)
	}
	if math.IsNaN(sum) || sum > maxMagnitude {
		return fmt.Errorf("the metric's magnitude is %g, but autoscalers support at most %g: use a larger unit", sum, maxMagnitude)
	}
	return nil
}

// ToMilliValue rounds to thousandths, the precision of autoscalers, and saturates. A positive number stays positive,
// because 0 can scale a workload to zero.
func ToMilliValue(number float64) int64 {
	const limit = 9e18
	thousandths := int64(math.Round(min(max(number*1000, -limit), limit)))
	if number > 0 {
		return max(thousandths, 1)
	}
	return thousandths
}

func convertNumber(number float64) resource.Quantity {
	return *resource.NewMilliQuantity(ToMilliValue(number), resource.DecimalSI)
}

func convertWindow(window time.Duration) *int64 {
	if window == 0 {
		return nil
	}
	return new(max(1, int64(window.Round(time.Second)/time.Second)))
}

func convertError(err error) error {
	if !errors.Is(err, ErrNotFound) {
		return apierrors.NewServiceUnavailable(err.Error())
	}
	return &apierrors.StatusError{ErrStatus: metav1.Status{
		Status: metav1.StatusFailure, Code: http.StatusNotFound, Reason: metav1.StatusReasonNotFound, Message: err.Error(),
	}}
}
