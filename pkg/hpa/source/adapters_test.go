package source

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery/fake"
	"k8s.io/client-go/rest"
	clienttesting "k8s.io/client-go/testing"

	"github.com/plimsoll-k8s/plimsoll/pkg/controller"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/decision"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

const oneItemResponse = `{"items": [{"describedObject": {"name": "pod"}, "value": "1500m"}]}`

// fakeAdapter responds with body, except that a request whose path contains "hanging" waits until it is canceled.
type fakeAdapter struct {
	*Adapters
	body                                string
	lastURI                             atomic.Value
	openCount, hangingCount, resetCount atomic.Int32
}

func (f *fakeAdapter) RoundTrip(request *http.Request) (*http.Response, error) {
	f.lastURI.Store(request.URL.Path + "?" + strings.TrimSuffix(request.URL.RawQuery, "timeout=32s"))
	if strings.Contains(request.URL.Path, "hanging") {
		f.hangingCount.Add(1)
		f.openCount.Add(1)
		defer f.openCount.Add(-1)
		<-request.Context().Done()
		return nil, request.Context().Err()
	}
	response := httptest.NewRecorder()
	_, _ = response.WriteString(f.body)
	return response.Result(), nil
}

func newFakeAdapter(t *testing.T) *fakeAdapter {
	f, mapper := &fakeAdapter{body: oneItemResponse}, meta.NewDefaultRESTMapper([]schema.GroupVersion{corev1.SchemeGroupVersion})
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Service"), meta.RESTScopeNamespace)
	var err error
	if f.Adapters, err = NewForConfig(&rest.Config{Host: "http://127.0.0.1", Transport: f}, Discovery{
		Client: &fake.FakeDiscovery{Fake: &clienttesting.Fake{Resources: []*metav1.APIResourceList{{GroupVersion: "custom.metrics.k8s.io/v1beta1"}}}},
		Mapper: mapper, ResetMapper: func() { f.resetCount.Add(1) },
	}, controller.NewRecoverer("test", controller.NewPanicCounter(nil))); err != nil {
		t.Fatal(err)
	}
	return f
}

func (f *fakeAdapter) fetchInNamespace(ctx context.Context, namespace string, metrics ...autoscalingv2.MetricSpec) []decision.AdapterResult {
	return f.Fetch(ctx, metrics, &workload.Workload{Ref: workload.Ref{Namespace: namespace}, Selector: labels.Set{"app": "web"}.AsSelector()})
}

func newIdentifier(name string) autoscalingv2.MetricIdentifier {
	return autoscalingv2.MetricIdentifier{Name: name, Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"a": "b"}}}
}

func newPodsMetric(name string) autoscalingv2.MetricSpec {
	return autoscalingv2.MetricSpec{Pods: &autoscalingv2.PodsMetricSource{Metric: newIdentifier(name)}}
}

func newExternalMetric(name string) autoscalingv2.MetricSpec {
	return autoscalingv2.MetricSpec{External: &autoscalingv2.ExternalMetricSource{Metric: newIdentifier(name)}}
}

func newObjectMetric(kind, name string) autoscalingv2.MetricSpec {
	return autoscalingv2.MetricSpec{Object: &autoscalingv2.ObjectMetricSource{
		DescribedObject: autoscalingv2.CrossVersionObjectReference{APIVersion: "v1", Kind: kind, Name: name}, Metric: newIdentifier("Hits"),
	}}
}

func TestFetchQueriesAdapterByMetricType(t *testing.T) {
	const custom = "/apis/custom.metrics.k8s.io/v1beta1/namespaces/shop/"
	for name, testCase := range map[string]struct {
		metric         autoscalingv2.MetricSpec
		expectedByPod  map[string]int64
		expectedValues []int64
		expectedURI    any
	}{
		"Resource": {metric: autoscalingv2.MetricSpec{Resource: &autoscalingv2.ResourceMetricSource{}}},
		"Pods":     {newPodsMetric("Hits"), map[string]int64{"pod": 1500}, nil, custom + "pods/*/Hits?labelSelector=app%3Dweb&metricLabelSelector=a%3Db&"},
		"Object":   {newObjectMetric("Service", "web"), nil, []int64{1500}, custom + "services/web/Hits?metricLabelSelector=a%3Db&"},
		"External": {newExternalMetric("Hits"), nil, []int64{1500}, "/apis/external.metrics.k8s.io/v1beta1/namespaces/shop/hits?labelSelector=a%3Db&"},
		"Namespace object is always the target's namespace": {newObjectMetric("Namespace", "other"), nil, []int64{1500}, custom + "metrics/Hits?metricLabelSelector=a%3Db&"},
	} {
		t.Run(name, func(t *testing.T) {
			adapter := newFakeAdapter(t)
			actual := adapter.fetchInNamespace(t.Context(), "shop", testCase.metric)[0]
			if actual.Err != nil || !maps.Equal(actual.ByPod, testCase.expectedByPod) || !slices.Equal(actual.Values, testCase.expectedValues) {
				t.Errorf("expected ByPod %v and Values %v, actual %+v", testCase.expectedByPod, testCase.expectedValues, actual)
			}
			if actual := adapter.lastURI.Load(); actual != testCase.expectedURI {
				t.Errorf("URI: expected %v, actual %v", testCase.expectedURI, actual)
			}
		})
	}
}

func TestFetchRejectsInvalidResponseAndResetsDiscoveryForCustomMetrics(t *testing.T) {
	for name, testCase := range map[string]struct {
		metric             autoscalingv2.MetricSpec
		body               string
		expectedResetCount int32
	}{
		"not JSON":              {newPodsMetric("hits"), "<html>", 1},
		"no item for an object": {newObjectMetric("Service", "web"), `{"items": []}`, 1},
		"item without a value":  {newExternalMetric("hits"), `{"items": [{}]}`, 0},
	} {
		t.Run(name, func(t *testing.T) {
			adapter := newFakeAdapter(t)
			adapter.body = testCase.body
			if actual := adapter.fetchInNamespace(t.Context(), "shop", testCase.metric)[0]; actual.Err == nil || adapter.resetCount.Load() != testCase.expectedResetCount {
				t.Errorf("expected an error and %d resets, actual %v and %d", testCase.expectedResetCount, actual.Err, adapter.resetCount.Load())
			}
		})
	}
}

func TestFetchReportsPanicAsError(t *testing.T) {
	adapter := newFakeAdapter(t)
	adapter.mapper = nil
	if actual := adapter.fetchInNamespace(t.Context(), "shop", newObjectMetric("Service", "web"))[0]; actual.Err == nil {
		t.Errorf("expected an error, actual %+v", actual)
	}
}

func TestFetchHasOneDeadlineAndBacksOffAfterTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		adapter, start := newFakeAdapter(t), time.Now()
		results := adapter.fetchInNamespace(t.Context(), "shop", newExternalMetric("hanging-a"), newExternalMetric("hanging-b"), newExternalMetric("hits"))
		if time.Since(start) != fetchTimeout || results[0].Err == nil || results[1].Err == nil || results[2].Err != nil {
			t.Errorf("expected two errors and a value after %s, actual %+v after %s", fetchTimeout, results, time.Since(start))
		}
		for _, step := range []struct {
			delay                time.Duration
			expectedRequestCount int32
		}{{0, 2}, {initialBackoff, 3}, {initialBackoff, 3}, {initialBackoff, 4}} {
			time.Sleep(step.delay)
			adapter.fetchInNamespace(t.Context(), "shop", newExternalMetric("hanging-a"))
			if actual := adapter.hangingCount.Load(); actual != step.expectedRequestCount {
				t.Fatalf("after %s: expected %d requests, actual %d", time.Since(start), step.expectedRequestCount, actual)
			}
		}
	})
}

func TestFetchBoundsOpenRequests(t *testing.T) {
	for name, testCase := range map[string]struct {
		namespaceCount    int
		expectedOpenCount int32
		healthyMetric     autoscalingv2.MetricSpec
	}{
		"one namespace leaves slots for the others": {1, maxOpenRequestsPerNamespace, newExternalMetric("hits")},
		"one adapter does not affect the other":     {100, maxOpenRequests, newPodsMetric("hits")},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				adapter := newFakeAdapter(t)
				ctx, cancel := context.WithCancel(t.Context())
				var fetches sync.WaitGroup
				for i := range 800 {
					fetches.Go(func() {
						adapter.fetchInNamespace(ctx, fmt.Sprint("tenant-", i%testCase.namespaceCount), newExternalMetric("hanging"))
					})
				}
				time.Sleep(time.Second)
				start := time.Now()
				if err := adapter.fetchInNamespace(ctx, "shop", testCase.healthyMetric)[0].Err; err != nil || time.Since(start) > 0 {
					t.Errorf("a healthy metric took %s (error %v)", time.Since(start), err)
				}
				if actual := adapter.openCount.Load(); actual != testCase.expectedOpenCount {
					t.Errorf("open requests: expected %d, actual %d", testCase.expectedOpenCount, actual)
				}
				cancel()
				if fetches.Wait(); time.Since(start) > 0 || len(adapter.external.namespaces) > 0 {
					t.Errorf("cancellation took %s, and left %d semaphores", time.Since(start), len(adapter.external.namespaces))
				}
			})
		})
	}
}
