//go:build unix

package transport

import (
	"bufio"
	"crypto/tls"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/cache"
	"k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory/inventorytest"
	"github.com/plimsoll-k8s/plimsoll/pkg/metricsapi"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
	"github.com/plimsoll-k8s/plimsoll/pkg/store/storetest"
)

// clientVariable makes the test binary run as the benchmarks' client, whose CPU time must not count as the server's.
const clientVariable = "TRANSPORT_BENCHMARK_CLIENT"

func TestMain(m *testing.M) {
	if os.Getenv(clientVariable) == "" {
		m.Run()
	} else if err := runClient(); err != nil {
		panic(err)
	}
}

// runClient requests each URL on stdin over HTTP/2, accepting gzip, and prints the size of the response body.
func runClient() error {
	// The server is the parent process, on loopback, with httptest's certificate.
	client := http.Client{Transport: &http.Transport{ForceAttemptHTTP2: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	for urls := bufio.NewScanner(os.Stdin); urls.Scan(); {
		request, err := http.NewRequest(http.MethodGet, urls.Text(), nil)
		if err != nil {
			return err
		}
		request.Header.Set("Accept-Encoding", "gzip")
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		size, err := io.Copy(io.Discard, response.Body)
		if _ = response.Body.Close(); err != nil {
			return err
		}
		fmt.Println(size)
	}
	return nil
}

func requireNoError(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func readCPUTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	requireNoError(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// compareServerCPU reports the median CPU time that each server uses for a request of path with cold CPU caches,
// and the median saving. Requests alternate between the servers, so that both see the same load on the machine.
func compareServerCPU(b *testing.B, path string, baseline, optimized *httptest.Server) {
	client := exec.CommandContext(b.Context(), os.Args[0])
	client.Env, client.Stderr = append(os.Environ(), clientVariable+"=true"), os.Stderr
	stdin, err := client.StdinPipe()
	requireNoError(b, err)
	stdout, err := client.StdoutPipe()
	requireNoError(b, err)
	requireNoError(b, client.Start())
	responseBytes, evictionBuffer := 0, make([]byte, 64<<20)
	measureRequest := func(server *httptest.Server) (cpuMilliseconds float64) {
		for i := 0; i < len(evictionBuffer); i += 64 {
			evictionBuffer[i]++
		}
		start := readCPUTime(b)
		_, err := fmt.Fprintln(stdin, server.URL+path)
		requireNoError(b, err)
		_, err = fmt.Fscanln(stdout, &responseBytes)
		requireNoError(b, err)
		return (readCPUTime(b) - start).Seconds() * 1000
	}
	for _, server := range []*httptest.Server{baseline, optimized} {
		server.EnableHTTP2 = true
		server.StartTLS()
		b.Cleanup(server.Close)
		measureRequest(server) // Establishes the connection.
	}

	var baselineTimes, optimizedTimes, savings []float64
	for b.Loop() {
		baselineTime, optimizedTime := measureRequest(baseline), measureRequest(optimized)
		baselineTimes, optimizedTimes = append(baselineTimes, baselineTime), append(optimizedTimes, optimizedTime)
		savings = append(savings, 100*(1-optimizedTime/baselineTime))
	}
	for unit, values := range map[string][]float64{"baseline-cpu-ms": baselineTimes, "optimized-cpu-ms": optimizedTimes, "%-saved": savings} {
		slices.Sort(values)
		b.ReportMetric(values[len(values)/2], unit)
	}
	b.ReportMetric(float64(responseBytes), "response-bytes")
	requireNoError(b, stdin.Close())
	requireNoError(b, client.Wait())
}

// newPodListHandler lists 30,000 pods on 1,000 nodes, in the media type of the query parameter "type".
// Pods are created in key order and scraped by node, which scatters their usages over the heap as in a cluster.
func newPodListHandler(b *testing.B) http.HandlerFunc {
	const nodeCount, podCount = 1000, 30_000
	inv := inventory.New(inventory.Options{})
	usageStore := store.New(inv, time.Hour)
	group := metricsapi.NewGroup(inv, usageStore, prometheus.NewRegistry())
	go inv.Run(b.Context(), fake.NewClientset())
	cache.WaitForCacheSync(b.Context().Done(), inv.HasSynced)
	random, start := rand.New(rand.NewPCG(1, 2)), time.Now().Add(-5*time.Second).Truncate(time.Second)
	processesByNode := map[string][]*storetest.Process{}
	for i := range podCount {
		node, app := fmt.Sprint("node-", random.IntN(nodeCount)), fmt.Sprintf("web-%05d", i/10)
		pod := inventorytest.NewPod(fmt.Sprint("team-", i/3000), fmt.Sprintf("%s-7d4b9c6f5d-%05d", app, i), node, start, "app", "proxy")
		pod.Labels = map[string]string{
			"app": app, "app.kubernetes.io/name": app, "app.kubernetes.io/instance": app + "-production",
			"app.kubernetes.io/managed-by": "Helm", "pod-template-hash": "7d4b9c6f5d",
		}
		inv.SetPod(pod)
		for _, container := range pod.Spec.Containers {
			processesByNode[node] = append(processesByNode[node], &storetest.Process{
				Namespace: pod.Namespace, Pod: pod.Name, Container: container.Name, Start: start, Cores: random.Float64(), Memory: random.Int64N(1<<18) << 12,
			})
		}
	}
	for node, processes := range processesByNode {
		inv.SetNode(inventorytest.NewNode(node))
		usageStore.Ingest(inv.Node(node), storetest.NewScrapeResult(start.Add(5*time.Second), processes...))
	}
	return func(w http.ResponseWriter, r *http.Request) {
		list, err := group.VersionedResourcesStorageMap["v1beta1"]["pods"].(rest.Lister).List(r.Context(), &internalversion.ListOptions{})
		if err == nil {
			info, _ := runtime.SerializerInfoForMediaType(group.NegotiatedSerializer.SupportedMediaTypes(), r.FormValue("type"))
			err = group.NegotiatedSerializer.EncoderForVersion(info.Serializer, v1beta1.SchemeGroupVersion).Encode(list, w)
		}
		if err != nil {
			b.Error(err)
		}
	}
}

// BenchmarkWriteCoalescing measures "List all pods" of docs/performance.md without and with write coalescing.
func BenchmarkWriteCoalescing(b *testing.B) {
	handler := newPodListHandler(b)
	for name, mediaType := range map[string]string{"protobuf": runtime.ContentTypeProtobuf, "json": runtime.ContentTypeJSON} {
		b.Run(name, func(b *testing.B) {
			baseline, optimized := httptest.NewUnstartedServer(handler), httptest.NewUnstartedServer(handler)
			baseline.Listener = writeTimeoutListener{baseline.Listener, metricsapi.StallTimeout}
			optimized.Listener = NewCoalescingListener(writeTimeoutListener{optimized.Listener, metricsapi.StallTimeout})
			compareServerCPU(b, "/?type="+mediaType, baseline, optimized)
		})
	}
}

// BenchmarkMetricsCompression measures "Its own /metrics" of docs/benchmarks.md with both gzip implementations.
func BenchmarkMetricsCompression(b *testing.B) {
	registry, random := prometheus.NewRegistry(), rand.New(rand.NewPCG(1, 2))
	for family := range 40 {
		histogram := promauto.With(registry).NewHistogramVec(prometheus.HistogramOpts{
			Name:        fmt.Sprintf("apiserver_request_%d_duration_seconds", family),
			ConstLabels: prometheus.Labels{"component": "apiserver", "group": "metrics.k8s.io", "version": "v1beta1"},
			Buckets:     prometheus.ExponentialBuckets(0.001, 2, 18),
		}, []string{"resource"})
		for range 1000 {
			histogram.WithLabelValues(strconv.Itoa(random.IntN(12))).Observe(random.ExpFloat64())
		}
	}
	handler := promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
	compareServerCPU(b, "/metrics", httptest.NewUnstartedServer(handler), httptest.NewUnstartedServer(WithMetricsCompression(handler)))
}
