package hpa

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/scale"
	"k8s.io/client-go/tools/record"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/controller"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/decision"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache/hpacachetest"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory/inventorytest"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

const (
	namespace  = hpacachetest.Namespace
	syncPeriod = 15 * time.Second
	// Each Deployment has initialReplicas pods. By default they use twice the target CPU, which requires scaledReplicas.
	initialReplicas, scaledReplicas int32 = 2, 4
	targetMillicores                      = 100
)

var errInjected = errors.New("injected error")

// fixture runs the controller against fakes, inside a synctest bubble. It implements the interfaces in Config.
type fixture struct {
	t            testing.TB
	config       Config
	client       *fake.Clientset
	autoscalers  *hpacachetest.Source
	recorder     *record.FakeRecorder
	panicCounter *prometheus.CounterVec
	events       []string

	// Set these hooks before startController. onScaleUpdate must call apply for the update to take effect.
	onScaleUpdate func(attempt int, apply func() error) error
	onStatusPatch func(ctx context.Context, attempt int) error
	getMillicores func(*inventory.Pod) int64
	fetchMetric   func() decision.AdapterResult

	mu                                 sync.Mutex
	scaleUpdateCount, statusPatchCount int
	statuses                           map[string]*v1alpha1.HorizontalAutoscalerStatus
	extraScrapes                       []string
	usageHandler                       func([]store.Change)
}

func runWithFixture(t *testing.T, test func(*testing.T, *fixture)) {
	inventorytest.RunInVirtualTime(t, func(t *testing.T) { test(t, newFixture(t)) })
}

func newFixture(t testing.TB) *fixture {
	f := &fixture{
		t: t, client: fake.NewSimpleClientset(), autoscalers: hpacachetest.NewSource(t),
		recorder: record.NewFakeRecorder(1000), panicCounter: controller.NewPanicCounter(nil),
		onScaleUpdate: func(_ int, apply func() error) error { return apply() },
		onStatusPatch: func(context.Context, int) error { return nil },
		getMillicores: func(*inventory.Pod) int64 { return 2 * targetMillicores },
		statuses:      map[string]*v1alpha1.HorizontalAutoscalerStatus{},
	}
	recoverer := controller.NewRecoverer("test", f.panicCounter)
	f.config = Config{
		Options:     Options{Mode: ModeAll, Settings: decision.DefaultSettings()},
		Autoscalers: hpacache.New(t.Context(), f.autoscalers.NewListWatches(), recoverer),
		Workloads: workload.NewResolver(t.Context(), workload.Config{
			Client: f.client, Scales: fakeScales{f: f}, Mapper: fakeMapper{}, ScaleTTL: syncPeriod, Recoverer: recoverer,
		}),
		Inventory: inventory.New(inventory.Options{}),
		Statuses:  f, Usage: f, Scraper: f, Adapters: f, Events: EventRecorders{f.recorder, f.recorder}, Recoverer: recoverer, Metrics: NewMetrics(),
	}
	return f
}

// startController runs the controller, and returns after the initial reconciles. Syncing the caches first
// keeps their initial events from triggering additional reconciles.
func (f *fixture) startController() {
	f.config.Workloads.WatchAllKinds(f.t.Context())
	f.config.Autoscalers.WaitForSync(f.t.Context())
	go Run(f.t.Context(), f.config)
	synctest.Wait()
}

// advanceTime advances the virtual clock by duration, and waits until all goroutines are blocked.
func advanceTime(duration time.Duration) {
	time.Sleep(duration)
	synctest.Wait()
}

func assertEqual[T comparable](t testing.TB, name string, expected, actual T) {
	t.Helper()
	if actual != expected {
		t.Errorf("%s: expected %v, actual %v", name, expected, actual)
	}
}

// createDeployment creates a Deployment with initialReplicas ready pods on the node "node-" + name.
func (f *fixture) createDeployment(name string) {
	f.createDeploymentWithReplicas(name, initialReplicas)
}

func (f *fixture) createDeploymentWithReplicas(name string, replicas int32) {
	if err := f.client.Tracker().Add(&appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, ResourceVersion: "1"},
		Spec:       appsv1.DeploymentSpec{Replicas: &replicas, Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": name}}},
		Status:     appsv1.DeploymentStatus{Replicas: replicas},
	}); err != nil {
		f.t.Fatal(err)
	}
	for i := range int(replicas) {
		pod := inventorytest.NewPod(namespace, name+"-"+strconv.Itoa(i), "node-"+name, time.Now().Add(-time.Hour), "app")
		pod.Labels = map[string]string{"app": name, appsv1.DefaultDeploymentUniqueLabelKey: "abc"}
		pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: name + "-abc", Controller: new(true)}}
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: *pod.Status.StartTime}}
		f.config.Inventory.SetPod(pod)
	}
}

func (f *fixture) getDeployment(name string) *appsv1.Deployment {
	deployment, err := f.client.AppsV1().Deployments(namespace).Get(context.Background(), name, metav1.GetOptions{})
	if err != nil {
		f.t.Errorf("getting Deployment %s: %v", name, err)
	}
	return deployment
}

// setReplicas updates spec.replicas, and increments the resourceVersion.
func (f *fixture) setReplicas(name string, replicas int32) error {
	deployment := f.getDeployment(name)
	version, _ := strconv.Atoi(deployment.ResourceVersion)
	deployment.ResourceVersion, deployment.Spec.Replicas = strconv.Itoa(version+1), &replicas
	_, err := f.client.AppsV1().Deployments(namespace).Update(context.Background(), deployment, metav1.UpdateOptions{})
	return err
}

func (f *fixture) assertReplicas(name string, expected int32) {
	f.t.Helper()
	assertEqual(f.t, "spec.replicas of "+name, expected, *f.getDeployment(name).Spec.Replicas)
}

// assertCondition checks that the last written status of the autoscaler has a condition with reason and messageFragment.
func (f *fixture) assertCondition(name, reason, messageFragment string) {
	f.t.Helper()
	conditions := f.getStatus(name).Conditions
	if !slices.ContainsFunc(conditions, func(c condition) bool { return c.Reason == reason && strings.Contains(c.Message, messageFragment) }) {
		f.t.Errorf("conditions of %s: expected reason %s with message %q, actual %v", name, reason, messageFragment, conditions)
	}
}

// getStatus returns the last written status of the autoscaler, or an empty one.
func (f *fixture) getStatus(name string) v1alpha1.HorizontalAutoscalerStatus {
	f.mu.Lock()
	defer f.mu.Unlock()
	if status := f.statuses[name]; status != nil {
		return *status
	}
	return v1alpha1.HorizontalAutoscalerStatus{}
}

func (f *fixture) countEvents(reason string) (count int) {
	for len(f.recorder.Events) > 0 {
		f.events = append(f.events, <-f.recorder.Events)
	}
	for _, event := range f.events {
		if strings.Fields(event)[1] == reason {
			count++
		}
	}
	return count
}

func (f *fixture) incrementCounter(counter *int) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	*counter++
	return *counter
}

func (f *fixture) readCounter(counter *int) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return *counter
}

func (f *fixture) PatchStatus(ctx context.Context, key hpacache.Key, _ types.UID, status *v1alpha1.HorizontalAutoscalerStatus) error {
	if err := f.onStatusPatch(ctx, f.incrementCounter(&f.statusPatchCount)); err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.statuses[key.Name] = status
	return nil
}

func (f *fixture) Pod(pod *inventory.Pod) *store.Usage {
	return &store.Usage{
		Timestamp: inventory.NewTime(time.Now()), Window: syncPeriod, LastNewSampleAt: time.Now(),
		Containers: []store.ContainerUsage{{Name: "app", CPU: f.getMillicores(pod) * 1e6}},
	}
}

func (f *fixture) Subscribe(handler func([]store.Change)) (stop func()) {
	f.usageHandler = handler
	return func() {}
}

func (f *fixture) RequestMidpointScrapes(node string) { f.recordExtraScrape("midpoint " + node) }
func (f *fixture) RequestFrequentScrapes(node string) { f.recordExtraScrape("frequent " + node) }

func (f *fixture) recordExtraScrape(request string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.extraScrapes = append(f.extraScrapes, request)
}

func (f *fixture) Fetch(context.Context, []autoscalingv2.MetricSpec, *workload.Workload) []decision.AdapterResult {
	requestTime := time.Now()
	result := f.fetchMetric()
	result.RequestedAt = requestTime
	return []decision.AdapterResult{result}
}

// fakeMapper maps every kind to one resource.
type fakeMapper struct{ meta.ResettableRESTMapper }

func (fakeMapper) RESTMapping(schema.GroupKind, ...string) (*meta.RESTMapping, error) {
	return &meta.RESTMapping{Resource: appsv1.SchemeGroupVersion.WithResource("deployments")}, nil
}

// fakeScales serves /scale for the fixture's Deployments, with a resourceVersion precondition on updates.
type fakeScales struct {
	scale.ScaleInterface
	f *fixture
}

func (s fakeScales) Scales(string) scale.ScaleInterface { return s }

func (s fakeScales) Get(_ context.Context, _ schema.GroupResource, name string, _ metav1.GetOptions) (*autoscalingv1.Scale, error) {
	deployment := s.f.getDeployment(name)
	return &autoscalingv1.Scale{
		ObjectMeta: deployment.ObjectMeta,
		Spec:       autoscalingv1.ScaleSpec{Replicas: *deployment.Spec.Replicas},
		Status:     autoscalingv1.ScaleStatus{Replicas: deployment.Status.Replicas, Selector: metav1.FormatLabelSelector(deployment.Spec.Selector)},
	}, nil
}

func (s fakeScales) Update(ctx context.Context, groupResource schema.GroupResource, desired *autoscalingv1.Scale, _ metav1.UpdateOptions) (*autoscalingv1.Scale, error) {
	if err := s.f.onScaleUpdate(s.f.incrementCounter(&s.f.scaleUpdateCount), func() error {
		if desired.ResourceVersion != s.f.getDeployment(desired.Name).ResourceVersion {
			return apierrors.NewConflict(groupResource, desired.Name, errors.New("stale resourceVersion"))
		}
		return s.f.setReplicas(desired.Name, desired.Spec.Replicas)
	}); err != nil {
		return nil, err
	}
	return s.Get(ctx, groupResource, desired.Name, metav1.GetOptions{})
}

func newCPUMetric() autoscalingv2.MetricSpec {
	return autoscalingv2.MetricSpec{Type: autoscalingv2.ResourceMetricSourceType, Resource: &autoscalingv2.ResourceMetricSource{
		Name:   corev1.ResourceCPU,
		Target: autoscalingv2.MetricTarget{Type: autoscalingv2.AverageValueMetricType, AverageValue: resource.NewMilliQuantity(targetMillicores, resource.DecimalSI)},
	}}
}

func newHPA(name, target string) *autoscalingv2.HorizontalPodAutoscaler {
	return hpacachetest.NewHPA(name, target, newCPUMetric())
}

func newAutoscaler(name, target string) *v1alpha1.HorizontalAutoscaler {
	return hpacachetest.NewAutoscaler(name, target, newCPUMetric())
}
