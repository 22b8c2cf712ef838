package metricsapi

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/apiserver/pkg/endpoints/filters"
	"k8s.io/apiserver/pkg/endpoints/openapi"
	genericapiserver "k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/util/compatibility"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"pgregory.net/rapid"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory/inventorytest"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
	"github.com/plimsoll-k8s/plimsoll/pkg/store/storetest"
)

// TestMain makes the property tests deterministic. Command-line flags override these values.
func TestMain(m *testing.M) {
	utilruntime.Must(errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "150"), flag.Set("rapid.nofailfile", "true")))
	m.Run()
}

// testingT is implemented by testing.T, testing.B and rapid.T.
type testingT interface {
	rapid.TB
	Context() context.Context
}

// replica is the API on top of a store that the test populates. All pods run on node "a".
type replica struct {
	inventory *inventory.Inventory
	store     *store.Store
	group     *genericapiserver.APIGroupInfo
	pods      *restStorage
}

func newReplica(t testingT) *replica {
	r := &replica{inventory: inventory.New(inventory.Options{})}
	r.store = store.New(r.inventory, 15*time.Second)
	r.group = NewGroup(r.inventory, r.store, prometheus.NewRegistry())
	r.pods = r.group.VersionedResourcesStorageMap["v1"]["pods"].(*restStorage)
	go r.inventory.Run(t.Context(), fake.NewClientset(inventorytest.NewNode("a")))
	cache.WaitForCacheSync(t.Context().Done(), r.inventory.HasSynced)
	return r
}

// scrapeNode ingests a sample for every pod. That yields a usage if the pod started 2 to 30 s ago or has an earlier
// sample.
func (r *replica) scrapeNode() {
	var processes []*storetest.Process
	for pod := range r.inventory.Pods(inventory.Query{}) {
		for _, c := range pod.Containers {
			processes = append(processes, &storetest.Process{
				Namespace: pod.Namespace, Pod: pod.Name, Container: c.Name(), Start: c.StartedAt.Time(), Cores: 0.012345678, Memory: 12345 << 12,
			})
		}
	}
	r.store.Ingest(r.inventory.Node("a"), storetest.NewScrapeResult(time.Now(), processes...))
}

// addPods adds podCount pods, 10 for each workload, and scrapes them.
func (r *replica) addPods(podCount int) {
	for i := range podCount {
		pod := inventorytest.NewPod("shop", fmt.Sprintf("web-%05d-7d4b9c6f5d-%05d", i/10, i), "a", time.Now().Add(-5*time.Second), "app", "proxy")
		pod.Labels = map[string]string{"app": fmt.Sprint("web-", i/10), "pod-template-hash": "7d4b9c6f5d", "tier": "front"}
		r.inventory.SetPod(pod)
	}
	r.scrapeNode()
}

// addNodes adds nodeCount nodes with typical labels, and scrapes them twice.
func (r *replica) addNodes(nodeCount int) {
	now := time.Now()
	for i := range nodeCount {
		node := inventorytest.NewNode(fmt.Sprintf("pool-1-7d4b9c6f-%05d", i))
		node.CreationTimestamp = metav1.NewTime(now.Add(-time.Hour))
		node.Labels = map[string]string{
			corev1.LabelHostname: node.Name, corev1.LabelOSStable: "linux", corev1.LabelArchStable: "amd64",
			corev1.LabelInstanceTypeStable: "standard-8", corev1.LabelTopologyRegion: "west", corev1.LabelTopologyZone: fmt.Sprint("west-", i%3),
		}
		r.inventory.SetNode(node)
		process := &storetest.Process{Start: node.CreationTimestamp.Time, Cores: 1.234567891, Memory: 1234567 << 12}
		for _, sampledAt := range []time.Time{now.Add(-15 * time.Second), now} {
			result := storetest.NewScrapeResult(time.Now())
			result.Node = process.TakeSample(sampledAt).Sample
			r.store.Ingest(r.inventory.Node(node.Name), result)
		}
	}
}

// newHandlers returns the API as k8s.io/apiserver serves it, without and with WithTableStreaming.
func (r *replica) newHandlers(t testing.TB) (generic, streaming http.Handler) {
	scheme, codecs := NewScheme()
	config := genericapiserver.NewConfig(codecs)
	config.ExternalAddress, config.LoopbackClientConfig = "127.0.0.1:443", &rest.Config{}
	config.EffectiveVersion = compatibility.DefaultBuildEffectiveVersion()
	config.OpenAPIV3Config = genericapiserver.DefaultOpenAPIV3Config(GetOpenAPIDefinitions, openapi.NewDefinitionNamer(scheme))
	server, err := config.Complete(nil).New("test", genericapiserver.NewEmptyDelegate())
	if err == nil {
		err = server.InstallAPIGroup(r.group)
	}
	if err != nil {
		t.Fatal(err)
	}
	api := server.Handler.Director
	return filters.WithRequestInfo(api, config.RequestInfoResolver), filters.WithRequestInfo(WithTableStreaming(api), config.RequestInfoResolver)
}

func newEncoder(codecs runtime.NegotiatedSerializer, mediaType string, version schema.GroupVersion) runtime.Encoder {
	info, _ := runtime.SerializerInfoForMediaType(codecs.SupportedMediaTypes(), mediaType)
	return codecs.EncoderForVersion(info.Serializer, version)
}
