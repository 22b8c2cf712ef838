package e2e

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"
	"k8s.io/metrics/pkg/client/clientset/versioned"

	"github.com/plimsoll-k8s/plimsoll/test/e2e/fixture"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/fleet"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/process"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

// newEventReader takes the results of a Watch call and returns a function that reads the next event.
func (f *metricsFixture) newEventReader(stream watch.Interface, err error) func() (watch.EventType, metav1.Object) {
	f.Helper()
	f.RequireNoError(err)
	f.Cleanup(stream.Stop)
	deadline := time.After(sandboxtest.WaitTimeout)
	return func() (watch.EventType, metav1.Object) {
		f.Helper()
		select {
		case event, isOpen := <-stream.ResultChan():
			if !isOpen || event.Type == watch.Error {
				f.Fatalf("the watch closed: %v", event.Object)
			}
			object, err := meta.Accessor(event.Object)
			f.RequireNoError(err)
			return event.Type, object
		case <-deadline:
			f.Fatal("timed out waiting for a watch event")
			return "", nil
		}
	}
}

// waitForWatchEvent discards events until it reads one of eventType for the object called name.
func waitForWatchEvent(readEvent func() (watch.EventType, metav1.Object), eventType watch.EventType, name string) metav1.Object {
	for {
		if actual, object := readEvent(); actual == eventType && object.GetName() == name {
			return object
		}
	}
}

func TestKubectlWatchPrintsEvents(t *testing.T) {
	f := newParallelFixture(t)
	node := f.AddNode(fleet.NodeSpec{})
	f.addServedPods(node, "web")
	kubectl, err := process.Start(f.Cluster.NewKubectlCommand(t.Context(), "get", "podmetrics", "-n", f.Namespace, "--watch", "--output-watch-events"),
		filepath.Join(t.TempDir(), "output"))
	f.RequireNoError(err)
	defer kubectl.Kill()
	waitForOutput := func(parts ...string) {
		f.WaitUntil(func() error { return fixture.CheckContains("kubectl output", kubectl.ReadLog(), parts...) })
	}

	waitForOutput("ADDED", "web", "300m")
	f.RunKubectl("annotate", "--overwrite", "pod/web", fleet.CPU+"=app=850m,proxy=50m")
	waitForOutput("MODIFIED", "900m")
	f.deletePod("web")
	waitForOutput("DELETED")
}

func TestWatchAppliesLabelSelector(t *testing.T) {
	f := newParallelFixture(t)
	f.addServedPods(f.AddNode(fleet.NodeSpec{}), "web", "other")
	readAnyEvent := f.newEventReader(f.api.pods.Watch(t.Context(), metav1.ListOptions{LabelSelector: "app=web"}))
	readEvent := func() (watch.EventType, metav1.Object) {
		eventType, pod := readAnyEvent()
		if pod.GetName() != "web" {
			t.Errorf("actual %s of %s, which is not selected", eventType, pod.GetName())
		}
		return eventType, pod
	}
	waitForWatchEvent(readEvent, watch.Added, "web")
	waitForWatchEvent(readEvent, watch.Modified, "web")
	f.RunKubectl("label", "--overwrite", "pod/web", "app=retired")
	waitForWatchEvent(readEvent, watch.Deleted, "web")
	f.RunKubectl("label", "--overwrite", "pod/web", "app=web")
	waitForWatchEvent(readEvent, watch.Added, "web")
}

func TestWatchSendsInitialAndPeriodicBookmarks(t *testing.T) {
	f := newParallelFixture(t)
	node := f.AddNode(fleet.NodeSpec{})
	f.WaitUntil(f.api.matchesNodeUsage(node))
	readEvent := f.newEventReader(versioned.NewForConfigOrDie(f.Cluster.Config).MetricsV1().NodeMetricses().Watch(t.Context(), metav1.ListOptions{
		FieldSelector:        "metadata.name=" + node.Name,
		SendInitialEvents:    new(true),
		AllowWatchBookmarks:  true,
		ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan,
	}))
	if eventType, object := readEvent(); eventType != watch.Added || object.GetName() != node.Name {
		t.Fatalf("the first event is %s of %q, expected ADDED of the node", eventType, object.GetName())
	}
	if eventType, object := readEvent(); eventType != watch.Bookmark || object.GetAnnotations()[metav1.InitialEventsAnnotationKey] != "true" {
		t.Fatalf("the second event is %s with %v, expected the BOOKMARK that ends the initial events", eventType, object.GetAnnotations())
	}
	f.RequireNoError(f.Cluster.Fleet.RemoveNode(t.Context(), node.Name))
	waitForWatchEvent(readEvent, watch.Deleted, node.Name)
	waitForWatchEvent(readEvent, watch.Bookmark, "")
}

func TestWatchResumesOnAnotherReplica(t *testing.T) {
	f := newParallelFixture(t)
	node := f.AddNode(fleet.NodeSpec{})
	f.addServedPods(node, "kept", "deleted")
	other := f.newMetricsClient(f.startReplica().Config())
	list, err := f.api.pods.List(t.Context(), metav1.ListOptions{})
	f.RequireNoError(err)

	f.deletePod("deleted")
	f.WaitUntil(other.isPodMissing("deleted", "not found"))
	readEvent := f.newEventReader(other.pods.Watch(t.Context(), metav1.ListOptions{ResourceVersion: list.ResourceVersion}))
	waitForWatchEvent(readEvent, watch.Deleted, "deleted")
	waitForWatchEvent(readEvent, watch.Modified, "kept")
}

func TestRetryWatcherReportsExpiredResourceVersion(t *testing.T) {
	for _, contentType := range []string{runtime.ContentTypeJSON, runtime.ContentTypeProtobuf} {
		t.Run(contentType, func(t *testing.T) {
			f := newParallelFixture(t)
			config := rest.CopyConfig(f.Cluster.Config)
			config.ContentType, config.AcceptContentTypes = contentType, contentType
			expired := strconv.FormatInt(time.Now().Add(-time.Hour).UnixNano(), 10)
			stream, err := watchtools.NewRetryWatcherWithContext(t.Context(), expired, &cache.ListWatch{WatchFuncWithContext: f.newMetricsClient(config).pods.Watch})
			f.RequireNoError(err)
			defer stream.Stop()
			select {
			case event := <-stream.ResultChan():
				if event.Type != watch.Error || !apierrors.IsResourceExpired(apierrors.FromObject(event.Object)) {
					t.Errorf("the first event is %s of %v, expected an ERROR with status 410", event.Type, event.Object)
				}
			case <-time.After(sandboxtest.WaitTimeout):
				t.Error("timed out waiting for an event from the RetryWatcher")
			}
		})
	}
}

func TestStalledWatchIsDisconnected(t *testing.T) {
	f := newParallelFixture(t)
	node := f.AddNode(fleet.NodeSpec{})
	f.addServedPods(node, "web")
	replica := f.startReplica()
	config := replica.Config()
	tlsConfig, err := rest.TLSConfigFor(config)
	f.RequireNoError(err)
	// The first event exceeds the stream's flow-control window, and the client never reads it.
	transport := &http.Transport{TLSClientConfig: tlsConfig, ForceAttemptHTTP2: true, HTTP2: &http.HTTP2Config{MaxReceiveBufferPerStream: 100}}
	defer transport.CloseIdleConnections()
	client := &http.Client{Transport: config.WrapTransport(transport)}
	response, err := client.Get(replica.URL + "/apis/metrics.k8s.io/v1/namespaces/" + f.Namespace + "/pods?watch=true")
	f.RequireNoError(err)
	defer response.Body.Close()
	f.WaitUntil(f.HasMetric(replica, 1, "apiserver_longrunning_requests", "verb=WATCH"))
	f.WaitUntil(f.HasMetric(replica, 0, "apiserver_longrunning_requests", "verb=WATCH"))
}

func TestInformerRecoversFromReplicaFailure(t *testing.T) {
	f := newParallelFixture(t)
	node := f.AddNode(fleet.NodeSpec{})
	f.addServedPods(node, "kept", "deleted")
	first := f.startReplica()
	var current atomic.Pointer[metricsClient]
	current.Store(new(f.newMetricsClient(first.Config())))
	informer := cache.NewSharedInformer(&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return current.Load().pods.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return current.Load().pods.Watch(ctx, options)
		},
	}, &metricsv1beta1.PodMetrics{}, 0)
	go informer.RunWithContext(t.Context())
	waitForCache := func(expected map[string]string) {
		f.WaitUntil(func() error {
			cached := informer.GetStore().List()
			for _, object := range cached {
				pod := object.(*metricsv1beta1.PodMetrics)
				if cpu, ok := expected[pod.Name]; !ok || checkUsage("", sumUsage(pod), sandbox.NewResourceList(cpu, "")) != nil {
					return fmt.Errorf("the cache contains %v, expected %v", pod, expected)
				}
			}
			if len(cached) != len(expected) {
				return fmt.Errorf("the cache contains %d pods, expected %v", len(cached), expected)
			}
			return nil
		})
	}
	waitForCache(map[string]string{"kept": "300m", "deleted": "300m"})

	current.Store(&f.api)
	first.Kill()
	f.deletePod("deleted")
	f.addPod("added", node)
	f.RunKubectl("annotate", "--overwrite", "pod/kept", fleet.CPU+"=app=450m,proxy=50m")
	waitForCache(map[string]string{"kept": "500m", "added": "300m"})
}
