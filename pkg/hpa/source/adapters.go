// Package source fetches custom and external metrics from the metrics adapters. It is safe for concurrent use.
//
// It builds its own requests, because the clients of k8s.io/metrics take no context and so cannot be canceled.
package source

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	externalv1beta1 "k8s.io/metrics/pkg/apis/external_metrics/v1beta1"
	custommetrics "k8s.io/metrics/pkg/client/custom_metrics"

	"github.com/plimsoll-k8s/plimsoll/pkg/controller"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/decision"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

const (
	// fetchTimeout is the deadline for all metrics of one autoscaler.
	fetchTimeout = 30 * time.Second
	// clientQPS and clientBurst rate limit a new leader's initial requests, and allow 7,500 metrics every 15 s.
	clientQPS, clientBurst = 500, 50
)

// Adapters reads custom.metrics.k8s.io and external.metrics.k8s.io.
type Adapters struct {
	client           rest.Interface
	mapper           meta.RESTMapper
	versions         custommetrics.AvailableAPIsGetter
	custom, external *limiter
	recoverer        *controller.Recoverer
	// resetDiscovery is called after a failed custom metrics request.
	resetDiscovery func()
}

// Discovery holds what custom metrics requests need to find API versions and resources.
type Discovery struct {
	Client      discovery.DiscoveryInterface
	Mapper      meta.RESTMapper
	ResetMapper func()
	// MinResetInterval is the minimum time between two discoveries of the custom metrics API's version.
	MinResetInterval time.Duration
}

// NewForConfig returns Adapters whose client has its own rate limit.
func NewForConfig(config *rest.Config, d Discovery, recoverer *controller.Recoverer) (*Adapters, error) {
	config = rest.CopyConfig(config)
	config.QPS, config.Burst = clientQPS, clientBurst
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	versions, resetLimiter := custommetrics.NewAvailableAPIsGetter(d.Client), &rate.Sometimes{Interval: d.MinResetInterval}
	return &Adapters{
		client: client.RESTClient(), mapper: d.Mapper, versions: versions, custom: newLimiter(), external: newLimiter(), recoverer: recoverer,
		resetDiscovery: func() {
			resetLimiter.Do(versions.Invalidate)
			d.ResetMapper()
		},
	}, nil
}

// Fetch returns one result per element of metrics, which it requests in parallel. The result for a resource metric
// has no values.
func (a *Adapters) Fetch(ctx context.Context, metrics []autoscalingv2.MetricSpec, target *workload.Workload) []decision.AdapterResult {
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	results := make([]decision.AdapterResult, len(metrics))
	var requests sync.WaitGroup
	for i, m := range metrics {
		if m.Pods != nil || m.Object != nil || m.External != nil {
			requests.Go(func() {
				if err := a.recoverer.Call(func() { results[i] = a.fetchMetric(ctx, m, target) }); err != nil {
					results[i].Err = err
				}
			})
		}
	}
	requests.Wait()
	return results
}

// metricItem holds the fields that are read from a list item. They are the same in every version of both APIs.
type metricItem struct {
	DescribedObject struct {
		Name string `json:"name"`
	} `json:"describedObject"`
	Value *resource.Quantity `json:"value"`
}

func (a *Adapters) fetchMetric(ctx context.Context, m autoscalingv2.MetricSpec, target *workload.Workload) decision.AdapterResult {
	result := decision.AdapterResult{RequestedAt: time.Now()}
	var items []metricItem
	var err error
	if m.External != nil {
		if items, err = a.fetchExternal(ctx, m.External.Metric, target.Namespace); err != nil {
			result.Err = fmt.Errorf("querying the external metrics API: %w", err)
		}
	} else if items, err = a.fetchCustom(ctx, m, target); err != nil {
		result.Err = fmt.Errorf("querying the custom metrics API: %w", err)
		a.resetDiscovery() // The adapter or the object's kind may have changed version.
	}
	if m.Pods != nil {
		result.ByPod = make(map[string]int64, len(items))
	}
	for _, item := range items {
		if m.Pods != nil {
			result.ByPod[item.DescribedObject.Name] = decision.ToMilliValue(*item.Value)
		} else {
			result.Values = append(result.Values, decision.ToMilliValue(*item.Value))
		}
	}
	return result
}

func (a *Adapters) fetchExternal(ctx context.Context, metric autoscalingv2.MetricIdentifier, namespace string) ([]metricItem, error) {
	// Resource lowercases the name, as for the upstream controller's requests.
	request := a.client.Get().AbsPath("/apis", externalv1beta1.SchemeGroupVersion.String()).Namespace(namespace).Resource(metric.Name)
	return sendRequest(ctx, a.external, request, namespace, metric, "labelSelector")
}

func (a *Adapters) fetchCustom(ctx context.Context, m autoscalingv2.MetricSpec, target *workload.Workload) ([]metricItem, error) {
	const selectorParameter = "metricLabelSelector"
	version, err := a.versions.PreferredVersion()
	if err != nil {
		return nil, err
	}
	request := a.client.Get().AbsPath("/apis", version.String()).Namespace(target.Namespace)
	if m.Pods != nil {
		request.Resource("pods").Name("*").SubResource(m.Pods.Metric.Name).Param("labelSelector", target.Selector.String())
		return sendRequest(ctx, a.custom, request, target.Namespace, m.Pods.Metric, selectorParameter)
	}
	object, metric := m.Object.DescribedObject, m.Object.Metric
	if kind := schema.FromAPIVersionAndKind(object.APIVersion, object.Kind).GroupKind(); kind == (schema.GroupKind{Kind: "Namespace"}) {
		// Regardless of describedObject.name, an autoscaler may not read another namespace's metrics.
		request.Resource("metrics").Name(metric.Name)
	} else if mapping, err := a.mapper.RESTMapping(kind); err != nil {
		return nil, fmt.Errorf("finding the resource of kind %s: %w", kind, err)
	} else {
		request.Resource(mapping.Resource.GroupResource().String()).Name(object.Name).SubResource(metric.Name)
	}
	items, err := sendRequest(ctx, a.custom, request, target.Namespace, metric, selectorParameter)
	if err == nil && len(items) != 1 {
		return nil, fmt.Errorf("the response has %d values, expected 1", len(items))
	}
	return items, err
}

// sendRequest adds metric.Selector to request as selectorParameter, and sends it within the limits of l.
func sendRequest(ctx context.Context, l *limiter, request *rest.Request, namespace string, metric autoscalingv2.MetricIdentifier, selectorParameter string) ([]metricItem, error) {
	if metric.Selector != nil {
		selector, err := metav1.LabelSelectorAsSelector(metric.Selector)
		if err != nil {
			return nil, fmt.Errorf("parsing the metric selector: %w", err)
		}
		request.Param(selectorParameter, selector.String())
	}
	var body []byte
	if err := l.runRequest(ctx, types.NamespacedName{Namespace: namespace, Name: strings.ToLower(metric.Name)}, func() error {
		response := request.MaxRetries(0).Do(ctx)
		body, _ = response.Raw()
		return response.Error()
	}); err != nil {
		return nil, fmt.Errorf("metric %s: %w", metric.Name, err)
	}
	var list struct {
		Items []metricItem `json:"items"`
	}
	if err := json.Unmarshal(body, &list); err != nil {
		return nil, fmt.Errorf("decoding the response: %w", err)
	}
	for i, item := range list.Items {
		if item.Value == nil {
			return nil, fmt.Errorf("items[%d] of the response has no value", i)
		}
	}
	return list.Items, nil
}
