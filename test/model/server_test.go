package model

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/kubernetes/scheme"
	restfake "k8s.io/client-go/rest/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/record"

	"github.com/plimsoll-k8s/plimsoll/pkg/controller"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache/hpacachetest"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/admission"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/checkpoint"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/podinfo"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/updater"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpacache"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

var errLeaderCrashed = errors.New("the leader has crashed")

// server runs the product against the model. Its caches and its webhook outlive a leadership, as another replica's do.
type server struct {
	ctx         context.Context
	client      *fake.Clientset
	dynamic     *dynamicfake.FakeDynamicClient
	autoscalers *hpacachetest.Source
	inventory   *inventory.Inventory
	usage       *usageStore
	horizontal  hpa.Config
	vertical    *vpa.Controller
	podWebhook  http.Handler
	countPanics func() float64

	cancelLeader   context.CancelFunc
	leaderTasks    sync.WaitGroup
	nextElectionAt time.Time
	rejectsWrites  atomic.Bool
}

func startServer(c *cluster) *server {
	ctx, panicCounter := c.t.Context(), controller.NewPanicCounter(nil)
	s := &server{
		ctx: ctx, client: fake.NewSimpleClientset(), autoscalers: hpacachetest.NewSource(c.t), usage: &usageStore{},
		inventory:   inventory.New(inventory.Options{NewPodExtension: podinfo.NewPod, NewNodeExtension: podinfo.NewNode}),
		countPanics: func() float64 { return testutil.ToFloat64(panicCounter.WithLabelValues("model")) },
	}
	s.createDynamicClient()
	recoverer, events := controller.NewRecoverer("model", panicCounter), &record.FakeRecorder{}
	hpas := hpacache.New(ctx, s.autoscalers.NewListWatches(), recoverer)
	workloads := workload.NewResolver(ctx, workload.Config{
		Client: s.client, Scales: scaleAPI{cluster: c}, Mapper: deploymentMapper{}, ScaleTTL: c.syncPeriod, Recoverer: recoverer,
	})

	horizontalOptions := hpa.DefaultOptions()
	horizontalOptions.Mode, horizontalOptions.SyncPeriod = hpa.ModeAll, c.syncPeriod
	s.horizontal = hpa.Config{
		Options: horizontalOptions, Autoscalers: hpas, Statuses: c, Workloads: workloads, Inventory: s.inventory, Usage: s.usage,
		Scraper: s.usage, Adapters: c, Events: hpa.EventRecorders{HPAs: events, HorizontalAutoscalers: events}, Recoverer: recoverer, Metrics: hpa.NewMetrics(),
	}

	verticalOptions := vpa.DefaultOptions()
	verticalOptions.Mode, verticalOptions.Interval = vpa.ModeApply, c.verticalInterval
	podClient := &restfake.RESTClient{NegotiatedSerializer: scheme.Codecs.WithoutConversion(), Client: restfake.CreateHTTPClient(c.servePodRequest)}
	s.vertical = vpa.New(vpa.Config{
		Options: verticalOptions, Client: s.client, DynamicClient: s.dynamic, HPAs: hpas, Workloads: workloads,
		Inventory: s.inventory, Usage: s.usage, Events: events, Recoverer: recoverer,
		Updater: updater.New(podClient).WithEvictionLimiter(updater.NewEvictionLimiter(c.evictionsPerSecond, c.evictionBurst, c.verticalInterval)),
	})
	s.podWebhook = s.vertical.BuildWebhookHandlers()[admission.PodsPath]

	go s.inventory.Run(ctx, s.client)
	go s.vertical.Run(ctx)
	time.Sleep(time.Second) // The caches poll for their sync.
	synctest.Wait()
	return s
}

func (s *server) createDynamicClient() {
	s.dynamic = dynamicfake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), map[schema.GroupVersionResource]string{
		vpacache.Resource(): "VerticalPodAutoscalerList", checkpoint.Resource(): "VerticalPodAutoscalerCheckpointList",
	})
	var resourceVersion atomic.Int64
	s.dynamic.PrependReactor("*", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		if s.rejectsWrites.Load() && slices.Contains([]string{"create", "update", "patch", "delete"}, action.GetVerb()) {
			return true, nil, errLeaderCrashed
		}
		if write, hasObject := action.(clienttesting.CreateAction); hasObject {
			write.GetObject().(metav1.Object).SetResourceVersion(strconv.FormatInt(resourceVersion.Add(1), 10))
		}
		return false, nil, nil
	})
}

// electLeader starts a leadership if there is none and the Lease is free.
func (s *server) electLeader() {
	if s.cancelLeader != nil || time.Now().Before(s.nextElectionAt) {
		return
	}
	ctx, cancel := context.WithCancel(s.ctx)
	s.cancelLeader = cancel
	s.leaderTasks.Go(func() { hpa.Run(ctx, s.horizontal) })
	s.leaderTasks.Go(func() { s.vertical.RunAsLeader(ctx) })
	synctest.Wait()
}

func (s *server) stopLeader() {
	if s.cancelLeader != nil {
		s.cancelLeader()
		s.cancelLeader = nil
		s.leaderTasks.Wait()
		synctest.Wait()
	}
}

func (s *server) clearRecordedActions() {
	s.client.ClearActions()
	s.dynamic.ClearActions()
}

// applyObject creates or replaces a built-in object.
func (s *server) applyObject(resource schema.GroupVersionResource, object hpacachetest.Object) {
	err := s.client.Tracker().Update(resource, object, object.GetNamespace())
	if apierrors.IsNotFound(err) {
		err = s.client.Tracker().Create(resource, object, object.GetNamespace())
	}
	requireNoError(err)
}

// admitPod returns object as the webhook mutates it.
func (s *server) admitPod(object *corev1.Pod) *corev1.Pod {
	encoded := encodeJSON(object)
	review := admissionv1.AdmissionReview{Request: &admissionv1.AdmissionRequest{
		UID: "review", Namespace: object.Namespace, Operation: admissionv1.Create, Object: runtime.RawExtension{Raw: encoded},
	}}
	recorder := httptest.NewRecorder()
	s.podWebhook.ServeHTTP(recorder, httptest.NewRequestWithContext(s.ctx, http.MethodPost, admission.PodsPath, bytes.NewReader(encodeJSON(review))))
	response := decodeJSON[admissionv1.AdmissionReview](recorder.Body.Bytes()).Response
	if response.Patch == nil {
		return object
	}
	patch, err := jsonpatch.DecodePatch(response.Patch)
	requireNoError(err)
	encoded, err = patch.Apply(encoded)
	requireNoError(err)
	return decodeJSON[corev1.Pod](encoded)
}
