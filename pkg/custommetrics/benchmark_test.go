package custommetrics

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta/testrestmapper"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/util/compatibility"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/benchmarktest"
	"github.com/plimsoll-k8s/plimsoll/pkg/controller"
	"github.com/plimsoll-k8s/plimsoll/pkg/custommetrics/podscraper"
	"github.com/plimsoll-k8s/plimsoll/pkg/custommetrics/promquery"
	"github.com/plimsoll-k8s/plimsoll/pkg/custommetricsapi"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache/hpacachetest"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory/inventorytest"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

// BenchmarkCollector measures one API request or pod event, while the collector runs. Each workload has three pods, and
// an autoscaler with a Pods, an Object and an External metric.
func BenchmarkCollector(b *testing.B) {
	benchmarktest.RunAtEachSize(b, func(b *testing.B, size benchmarktest.Size) {
		const custom, external = "/apis/custom.metrics.k8s.io/v1beta2/namespaces/team-0", "/apis/external.metrics.k8s.io/v1beta1/namespaces/team-0"
		collector := startBenchmarkCollector(b, size)
		handler := newAPIHandler(b, collector)
		for _, request := range []struct{ name, path string }{
			{"pods", custom + "/pods/*/depth?labelSelector=name%3Dapp-0"},
			{"pod", custom + "/pods/app-0-0/depth"},
			{"object", custom + "/statefulsets.apps/app-0/depth"},
			{"external", external + "/app-0"},
		} {
			b.Run(request.name, func(b *testing.B) {
				benchmarktest.MeasureCPU(b, func() {
					response := httptest.NewRecorder()
					if handler.ServeHTTP(response, httptest.NewRequest(http.MethodGet, request.path, nil)); response.Code != http.StatusOK {
						b.Fatalf("expected status 200, actual %d: %s", response.Code, response.Body)
					}
				})
			})
		}
		b.Run("all pods", func(b *testing.B) {
			benchmarktest.MeasureCPU(b, func() {
				values, err := collector.ListPodValues("team-0", labels.Everything(), "depth", labels.Everything())
				if expected := 3 * size.WorkloadCount / size.NamespaceCount; len(values) != expected {
					b.Fatalf("expected %d values, actual %d with error %v", expected, len(values), err)
				}
			})
		})
		b.Run("pod event", func(b *testing.B) {
			pod := collector.config.Inventory.Pod("team-0", "app-0-0")
			benchmarktest.MeasureCPU(b, func() { collector.handlePodChange(pod, pod) })
		})
	})
}

// constantSource is an Endpoint and a Prometheus whose every value is 1, in a cluster without an adapter.
type constantSource struct{ fakeEndpoint }

func (constantSource) Scrape(_ context.Context, queries []podscraper.Query) (podscraper.Response, error) {
	response := podscraper.Response{Time: time.Now()}
	for range queries {
		response.Results = append(response.Results, podscraper.Result{Series: []podscraper.Series{{Value: 1}}})
	}
	return response, nil
}

func (constantSource) Query(context.Context, string, string, labels.Selector) ([]promquery.Sample, error) {
	return []promquery.Sample{{Value: 1}}, nil
}

func (constantSource) DetectForeignAPIs(context.Context) ForeignAPIs { return ForeignAPIs{} }

func (constantSource) AddHandler(func()) (remove func()) { return func() {} }

// startBenchmarkCollector returns once every metric has a value.
func startBenchmarkCollector(b *testing.B, size benchmarktest.Size) *Collector {
	var workloads []runtime.Object
	autoscalers, pods := hpacachetest.NewSource(b), inventory.New(inventory.Options{HasPodEndpoints: true})
	for i := range size.WorkloadCount {
		namespace, name := size.GetNamespace(i), fmt.Sprint("app-", i)
		podLabels := map[string]string{"instance": "production", "name": name}
		workloads = append(workloads, &appsv1.StatefulSet{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Spec: appsv1.StatefulSetSpec{Selector: &metav1.LabelSelector{MatchLabels: podLabels}},
		})
		for j := range 3 {
			pod := inventorytest.NewPod(namespace, fmt.Sprint(name, "-", j), fmt.Sprint("node-", i/10), time.Now().Add(-time.Hour), "app")
			pod.UID, pod.Labels, pod.Annotations = types.UID(pod.Name), podLabels, map[string]string{"prometheus.io/port": "8080"}
			pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "StatefulSet", Name: name, Controller: new(true)}}
			pod.Status.PodIP, pod.Status.Conditions = "127.1.0.1", []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
			pods.SetPod(pod)
		}
		a := hpacachetest.NewAutoscaler(name, name, newPodsMetric("depth", 1), newServiceMetric("depth"), newExternalMetric(name))
		a.Namespace, a.Annotations, a.Spec.ScaleTargetRef.Kind = namespace, map[string]string{v1alpha1.QueryAnnotationPrefix + name: "up"}, "StatefulSet"
		a.Spec.Metrics[1].Object.DescribedObject = a.Spec.ScaleTargetRef
		autoscalers.Apply(a)
	}
	ctx, recoverer := b.Context(), controller.NewRecoverer("test", controller.NewPanicCounter(nil))
	c := New(Config{
		Autoscalers: hpacache.New(ctx, autoscalers.NewListWatches(), recoverer), IncludesHorizontalAutoscalers: true,
		Workloads: workload.NewResolver(ctx, workload.Config{Client: fake.NewSimpleClientset(workloads...), Recoverer: recoverer}),
		Inventory: pods, APIServices: constantSource{}, Prometheus: constantSource{}, Recoverer: recoverer, Metrics: NewMetrics(nil),
		NewEndpoint: func(string, string) Endpoint { return constantSource{} },
	})
	go c.Run(ctx)
	c.config.Autoscalers.WaitForSync(ctx)
	for _, a := range c.config.Autoscalers.List() {
		for results, isReady := c.Read(a); !isReady || results[0].Err != nil || results[1].IsIncomplete; results, isReady = c.Read(a) {
			time.Sleep(10 * time.Millisecond)
		}
	}
	return c
}

func newAPIHandler(b *testing.B, source custommetricsapi.Source) http.Handler {
	config := genericapiserver.NewConfig(scheme.Codecs)
	config.ExternalAddress, config.LoopbackClientConfig = "127.0.0.1:443", &rest.Config{}
	config.EffectiveVersion = compatibility.DefaultBuildEffectiveVersion()
	server, err := config.Complete(nil).New("test", genericapiserver.NewEmptyDelegate())
	if err == nil {
		err = custommetricsapi.Install(server, source, testrestmapper.TestOnlyStaticRESTMapper(scheme.Scheme), true)
	}
	if err != nil {
		b.Fatal(err)
	}
	return server.Handler
}
