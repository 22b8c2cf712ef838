package vpa

import (
	"context"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/kubernetes/scheme"
	restfake "k8s.io/client-go/rest/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/record"

	"github.com/plimsoll-k8s/plimsoll/pkg/controller"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/listeners"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/checkpoint"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/podinfo"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/policy"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/updater"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpacache"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpatest"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

const (
	reconcileInterval = 30 * time.Second
	// expectedCPUTarget is the recommendation, in millicores, for a constant usage of 500m.
	expectedCPUTarget = 587
)

type jsonObject = map[string]any

// fakeUsageStore holds the latest usage by pod name.
type fakeUsageStore struct {
	usages   sync.Map
	handlers listeners.List[func([]store.Change)]
	// shouldPanic makes Pod panic for the pod named faulty.
	shouldPanic atomic.Bool
}

func (s *fakeUsageStore) Pod(pod *inventory.Pod) *store.Usage {
	if pod.Name == "faulty" && s.shouldPanic.Load() {
		panic("injected panic")
	}
	value, _ := s.usages.Load(pod.Name)
	usage, _ := value.(*store.Usage)
	return usage
}

func (s *fakeUsageStore) Subscribe(handler func([]store.Change)) func() {
	return s.handlers.Add(handler)
}

// fixture runs a Controller on fake clients in a synctest bubble. The ReplicaSets web-1 and web-2 exist, and web-1
// has a pod named web that requests 100m and 100Mi.
type fixture struct {
	t            *testing.T
	controller   *Controller
	dynamic      *dynamicfake.FakeDynamicClient
	inventory    *inventory.Inventory
	usage        *fakeUsageStore
	events       *record.FakeRecorder
	panicCounter prometheus.Counter
	// forbiddenVerbs holds the verbs that fail on checkpoints.
	forbiddenVerbs sync.Map
	// podRequestCount counts resize and eviction requests.
	podRequestCount atomic.Int32
	stopLeader      context.CancelFunc
}

func runWithFixture(t *testing.T, mode Mode, test func(*testing.T, *fixture)) {
	synctest.Test(t, func(t *testing.T) { test(t, newFixture(t, mode)) })
}

func newFixture(t *testing.T, mode Mode) *fixture {
	ctx, panicCounter := t.Context(), controller.NewPanicCounter(nil)
	f := &fixture{
		t: t, usage: &fakeUsageStore{}, events: record.NewFakeRecorder(1000), panicCounter: panicCounter.WithLabelValues("test"),
		inventory: inventory.New(inventory.Options{NewPodExtension: podinfo.NewPod, NewNodeExtension: podinfo.NewNode}),
		dynamic: dynamicfake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), map[schema.GroupVersionResource]string{
			vpacache.Resource(): "VerticalPodAutoscalerList", checkpoint.Resource(): "VerticalPodAutoscalerCheckpointList",
		}),
	}
	var resourceVersion atomic.Int64
	f.dynamic.PrependReactor("*", checkpoint.Resource().Resource, func(action clienttesting.Action) (bool, runtime.Object, error) {
		if _, isForbidden := f.forbiddenVerbs.Load(action.GetVerb()); isForbidden {
			return true, nil, apierrors.NewForbidden(checkpoint.Resource().GroupResource(), "", io.EOF)
		}
		if write, isWrite := action.(clienttesting.CreateAction); isWrite {
			write.GetObject().(metav1.Object).SetResourceVersion(strconv.FormatInt(resourceVersion.Add(1), 10))
		}
		return false, nil, nil
	})
	newReplicaSet := func(name string) runtime.Object {
		return &appsv1.ReplicaSet{
			ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name, UID: types.UID(name)},
			Spec:       appsv1.ReplicaSetSpec{Replicas: new(int32(1)), Selector: &metav1.LabelSelector{}},
		}
	}
	client, recoverer := fake.NewSimpleClientset(newReplicaSet("web-1"), newReplicaSet("web-2")), controller.NewRecoverer("test", panicCounter)
	// Every pod has the default service account, which has cluster-wide permissions only in the namespace platform.
	client.PrependReactor("get", "pods", func(clienttesting.Action) (bool, runtime.Object, error) { return true, &corev1.Pod{}, nil })
	client.PrependReactor("create", "subjectaccessreviews", func(action clienttesting.Action) (bool, runtime.Object, error) {
		review := action.(clienttesting.CreateAction).GetObject().(*authorizationv1.SubjectAccessReview).DeepCopy()
		review.Status.Allowed = review.Spec.User == "system:serviceaccount:platform:default"
		return true, review, nil
	})
	emptyListWatch := controller.NewListWatch(client, client.AutoscalingV2().HorizontalPodAutoscalers(""))
	f.controller = New(Config{
		Options: Options{Mode: mode, Interval: reconcileInterval, Defaults: policy.NewDefaults()}, Client: client, DynamicClient: f.dynamic,
		Inventory: f.inventory, Usage: f.usage, Events: f.events, Recoverer: recoverer,
		HPAs:      hpacache.New(ctx, hpacache.ListWatches{HPAs: emptyListWatch, HorizontalAutoscalers: emptyListWatch}, recoverer),
		Workloads: workload.NewResolver(ctx, workload.Config{Client: client, Recoverer: recoverer}),
		Updater: updater.New(&restfake.RESTClient{
			NegotiatedSerializer: scheme.Codecs.WithoutConversion(),
			Client: restfake.CreateHTTPClient(func(*http.Request) (*http.Response, error) {
				f.podRequestCount.Add(1)
				return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader("{}"))}, nil
			}),
		}),
	})
	go f.inventory.Run(ctx, client)
	go f.controller.Run(ctx)
	f.startLeader()
	f.setPod("web")
	return f
}

// startLeader ends the current leadership, if any, and starts a new one.
func (f *fixture) startLeader() {
	if f.stopLeader != nil {
		f.stopLeader()
		synctest.Wait()
	}
	var ctx context.Context
	ctx, f.stopLeader = context.WithCancel(f.t.Context())
	go f.controller.RunAsLeader(ctx)
	advanceTime(time.Second)
}

func advanceTime(duration time.Duration) {
	time.Sleep(duration)
	synctest.Wait()
}

func (f *fixture) setPod(name string, options ...func(*corev1.Pod)) {
	f.inventory.SetPod(vpatest.NewPod(name, resources.Amounts{100, 100 * vpatest.Mi}, time.Now().Add(-24*time.Hour), options...))
	synctest.Wait()
}

// publishUsage reports a sample of 500m and memoryBytes for the app container of the named pod.
func (f *fixture) publishUsage(podName string, memoryBytes int64) {
	usage := &store.Usage{
		Object: &f.inventory.Pod("default", podName).Meta, LastNewSampleAt: time.Now(), Window: time.Minute,
		Containers: []store.ContainerUsage{{Name: "app", CPU: 500e6, Memory: memoryBytes}},
	}
	f.usage.usages.Store(podName, usage)
	for handler := range f.usage.handlers.All() {
		handler([]store.Change{{After: usage}})
	}
	synctest.Wait()
}

// createVPA creates an autoscaler without a status. Its spec defaults to the target web-1 and updateMode Off.
func (f *fixture) createVPA(name string, specOverrides jsonObject) {
	f.t.Helper()
	spec := jsonObject{"targetRef": newTargetRef("web-1"), "updatePolicy": jsonObject{"updateMode": "Off"}}
	maps.Copy(spec, specOverrides)
	f.createObject(vpacache.Resource(), "VerticalPodAutoscaler", name, jsonObject{"spec": spec})
}

func newTargetRef(name string) jsonObject {
	return jsonObject{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": name}
}

func (f *fixture) createObject(resource schema.GroupVersionResource, kind, name string, fields jsonObject) {
	f.t.Helper()
	fields["apiVersion"], fields["kind"] = resource.GroupVersion().String(), kind
	fields["metadata"] = jsonObject{"namespace": "default", "name": name, "uid": name, "generation": int64(1)}
	if err := f.dynamic.Tracker().Create(resource, &unstructured.Unstructured{Object: fields}, "default"); err != nil {
		f.t.Fatal(err)
	}
	synctest.Wait()
}

func (f *fixture) getStatus(name string) *vpacache.Status {
	return &f.controller.vpas.Get(types.NamespacedName{Namespace: "default", Name: name}).Status
}

// getTarget returns the target of the app container in the named autoscaler's status, or zero.
func (f *fixture) getTarget(name string) resources.Amounts {
	if container := f.getStatus(name).Recommendation.ForContainer("app"); container != nil {
		return container.Target
	}
	return resources.Amounts{}
}

// assertConditions compares the conditions of the autoscaler web, formatted as type=status/reason.
func (f *fixture) assertConditions(expected ...string) {
	f.t.Helper()
	var actual []string
	for _, c := range f.getStatus("web").Conditions {
		actual = append(actual, string(c.Type)+"="+string(c.Status)+"/"+c.Reason)
	}
	if !slices.Equal(actual, expected) {
		f.t.Errorf("conditions: expected %q, actual %q", expected, actual)
	}
}

// countRequests counts the requests for resource that have one of verbs.
func (f *fixture) countRequests(resource schema.GroupVersionResource, verbs ...string) (count int) {
	for _, action := range f.dynamic.Actions() {
		if action.GetResource() == resource && slices.Contains(verbs, action.GetVerb()) {
			count++
		}
	}
	return count
}

func assertEqual[T comparable](t *testing.T, description string, expected, actual T) {
	t.Helper()
	if actual != expected {
		t.Errorf("%s: expected %v, actual %v", description, expected, actual)
	}
}
