package custommetrics

import (
	"context"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/controller"
	"github.com/plimsoll-k8s/plimsoll/pkg/custommetrics/podscraper"
	"github.com/plimsoll-k8s/plimsoll/pkg/custommetrics/promquery"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/decision"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache/hpacachetest"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory/inventorytest"
	"github.com/plimsoll-k8s/plimsoll/pkg/listeners"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

const namespace = hpacachetest.Namespace

// fixture runs a Collector in virtual time, against the Deployment and the Service "web".
type fixture struct {
	*testing.T
	collector   *Collector
	autoscalers *hpacachetest.Source
	handlers    listeners.List[func()]

	mu      sync.Mutex
	foreign ForeignAPIs
	pods    []*fakePod
	podByIP map[string]*fakePod
	// random makes requests Poisson arrivals. If it is nil, they are evenly paced.
	random       *rand.Rand
	requestRate  float64
	lastAdvance  time.Time
	prometheusFn func(query string) ([]promquery.Sample, error)
}

// fakePod exports the counter "requests", which is absent until its first increment, and the gauge "depth".
type fakePod struct {
	object *corev1.Pod
	// expectedCount is the integral of the pod's rate. The next request arrives when it reaches nextArrival.
	expectedCount, nextArrival, count float64
	depth                             float64
	extraSeries                       []podscraper.Series
	err                               error
	isHanging                         bool
	scrapeTimes                       []time.Time
}

func runWithFixture(t *testing.T, test func(*fixture)) {
	inventorytest.RunInVirtualTime(t, func(t *testing.T) {
		f := &fixture{T: t, autoscalers: hpacachetest.NewSource(t), podByIP: map[string]*fakePod{}, lastAdvance: time.Now()}
		objectMeta, podLabels := metav1.ObjectMeta{Namespace: namespace, Name: "web"}, map[string]string{"app": "web"}
		client := fake.NewSimpleClientset(
			&appsv1.Deployment{ObjectMeta: objectMeta, Spec: appsv1.DeploymentSpec{Replicas: new(int32(1)), Selector: &metav1.LabelSelector{MatchLabels: podLabels}}},
			&corev1.Service{ObjectMeta: objectMeta, Spec: corev1.ServiceSpec{Selector: podLabels}},
		)
		recoverer := controller.NewRecoverer("test", controller.NewPanicCounter(nil))
		f.collector = New(Config{
			Autoscalers: hpacache.New(t.Context(), f.autoscalers.NewListWatches(), recoverer), IncludesHPAs: true, IncludesHorizontalAutoscalers: true,
			Workloads: workload.NewResolver(t.Context(), workload.Config{Client: client, Recoverer: recoverer}), Services: client.CoreV1(),
			Inventory: inventory.New(inventory.Options{HasPodEndpoints: true}), APIServices: f, Prometheus: f, Recoverer: recoverer, Metrics: NewMetrics(nil),
			NewEndpoint: func(_, address string) Endpoint { return fakeEndpoint{f, address} },
		})
		ctx, cancel := context.WithCancel(t.Context())
		go f.collector.Run(ctx)
		test(f)
		cancel()
		advanceTime(2 * minScrapeGap)
		if count := f.countTargets(); count > 0 {
			t.Errorf("%d pods still have a target after Run has returned", count)
		}
	})
}

func advanceTime(duration time.Duration) {
	time.Sleep(duration)
	synctest.Wait()
}

func (f *fixture) countTargets() int {
	f.collector.targets.mu.Lock()
	defer f.collector.targets.mu.Unlock()
	return len(f.collector.targets.targets)
}

// update calls change after the pods have served the requests until now.
func (f *fixture) update(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, pod := range f.pods {
		for pod.expectedCount += f.requestRate * time.Since(f.lastAdvance).Seconds() / float64(len(f.pods)); pod.nextArrival < pod.expectedCount; pod.count++ {
			if f.random == nil {
				pod.nextArrival++
			} else {
				pod.nextArrival += f.random.ExpFloat64()
			}
		}
	}
	f.lastAdvance = time.Now()
	change()
}

// setPodCount adds ready pods, or removes the oldest ones.
func (f *fixture) setPodCount(count int) {
	f.update(func() {
		for len(f.pods) < count {
			name, ip := fmt.Sprint("web-", len(f.podByIP)), fmt.Sprintf("127.1.%d.%d", len(f.podByIP)/250, 1+len(f.podByIP)%250)
			pod := inventorytest.NewPod(namespace, name, "node", time.Now().Add(-time.Hour), "app")
			pod.UID, pod.Labels, pod.Annotations = types.UID(name), map[string]string{"app": "web", appsv1.DefaultDeploymentUniqueLabelKey: "a"}, map[string]string{"prometheus.io/port": "8080"}
			pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "web-a", Controller: new(true)}}
			pod.Status.PodIP, pod.Status.Conditions = ip, []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
			f.podByIP[ip] = &fakePod{object: pod}
			f.pods = append(f.pods, f.podByIP[ip])
			f.collector.config.Inventory.SetPod(pod)
		}
		for ; len(f.pods) > count; f.pods = f.pods[1:] {
			f.collector.config.Inventory.DeletePod(namespace, f.pods[0].object.Name)
		}
	})
}

func (f *fixture) setRequestRate(total float64) { f.update(func() { f.requestRate = total }) }

func (f *fixture) DetectForeignAPIs(context.Context) (foreign ForeignAPIs) {
	f.update(func() { foreign = f.foreign })
	return foreign
}

func (f *fixture) AddHandler(handler func()) (remove func()) { return f.handlers.Add(handler) }

func (f *fixture) Query(_ context.Context, _, query string, _ labels.Selector) (samples []promquery.Sample, err error) {
	f.update(func() { samples, err = f.prometheusFn(query) })
	return samples, err
}

type fakeEndpoint struct {
	f   *fixture
	url string
}

func (e fakeEndpoint) Scrape(ctx context.Context, queries []podscraper.Query) (response podscraper.Response, err error) {
	parsed, _ := url.Parse(e.url)
	var isHanging bool
	e.f.update(func() {
		pod := e.f.podByIP[parsed.Hostname()]
		pod.scrapeTimes, response.Time, err, isHanging = append(pod.scrapeTimes, time.Now()), time.Now(), pod.err, pod.isHanging
		for _, query := range queries {
			var result podscraper.Result
			if query.Name == "depth" {
				result.Series = []podscraper.Series{{Value: pod.depth}}
			} else if query.Name == "requests" && pod.count > 0 {
				result = podscraper.Result{IsCounter: true, Series: append([]podscraper.Series{{Value: pod.count}}, pod.extraSeries...)}
			}
			response.Results = append(response.Results, result)
		}
	})
	if isHanging {
		ctx, cancel := context.WithTimeout(ctx, podscraper.Timeout)
		defer cancel()
		<-ctx.Done()
		err = ctx.Err()
	}
	return response, err
}

func (fakeEndpoint) DescribeMissing(podscraper.Query) string { return "no such metric" }

func (fakeEndpoint) Close() {}

func newAverageTarget(value float64) autoscalingv2.MetricTarget {
	return autoscalingv2.MetricTarget{Type: autoscalingv2.AverageValueMetricType, AverageValue: resource.NewMilliQuantity(int64(value*1000), resource.DecimalSI)}
}

func newPodsMetric(name string, target float64) autoscalingv2.MetricSpec {
	return autoscalingv2.MetricSpec{Type: autoscalingv2.PodsMetricSourceType, Pods: &autoscalingv2.PodsMetricSource{
		Metric: autoscalingv2.MetricIdentifier{Name: name}, Target: newAverageTarget(target),
	}}
}

func newServiceMetric(name string) autoscalingv2.MetricSpec {
	return autoscalingv2.MetricSpec{Type: autoscalingv2.ObjectMetricSourceType, Object: &autoscalingv2.ObjectMetricSource{
		DescribedObject: autoscalingv2.CrossVersionObjectReference{APIVersion: "v1", Kind: "Service", Name: "web"},
		Metric:          autoscalingv2.MetricIdentifier{Name: name}, Target: newAverageTarget(1),
	}}
}

func newExternalMetric(name string) autoscalingv2.MetricSpec {
	return autoscalingv2.MetricSpec{Type: autoscalingv2.ExternalMetricSourceType, External: &autoscalingv2.ExternalMetricSource{
		Metric: autoscalingv2.MetricIdentifier{Name: name}, Target: newAverageTarget(1),
	}}
}

func (f *fixture) applyAutoscaler(name string, annotations map[string]string, metrics ...autoscalingv2.MetricSpec) *v1alpha1.HorizontalAutoscaler {
	autoscaler := hpacachetest.NewAutoscaler(name, "web", metrics...)
	autoscaler.Annotations, autoscaler.Spec.MaxReplicas = annotations, 1000
	f.autoscalers.Apply(autoscaler)
	return autoscaler
}

func (f *fixture) tryRead(name string) ([]*decision.AdapterResult, bool) {
	return f.collector.Read(f.collector.config.Autoscalers.Get(hpacache.Key{Namespace: namespace, Name: name}))
}

// readResult returns the result of the autoscaler's first metric.
func (f *fixture) readResult(name string) *decision.AdapterResult {
	f.Helper()
	results, isReady := f.tryRead(name)
	if !isReady {
		f.Fatalf("the metrics of autoscaler %s are not ready", name)
	}
	return results[0]
}

// assertTotal checks the sum of the values of the autoscaler's first metric, within 2%.
func (f *fixture) assertTotal(name string, expected float64) {
	f.Helper()
	result, actual := f.readResult(name), 0.0
	values := result.Values
	if values == nil {
		values = slices.Collect(maps.Values(result.ByPod))
	}
	for _, value := range values {
		actual += float64(value) / 1000
	}
	if result.Err != nil || math.Abs(actual-expected) > 0.02*expected {
		f.Errorf("autoscaler %s: expected a total of %g, actual %g (error %v)", name, expected, actual, result.Err)
	}
}

func (f *fixture) assertError(err error, fragments ...string) {
	f.Helper()
	for _, fragment := range fragments {
		if err == nil || !strings.Contains(err.Error(), fragment) {
			f.Errorf("expected an error with %q, actual %v", fragment, err)
		}
	}
}
