package fleet

import (
	"io"
	"math"
	"math/rand/v2"
	"net/http"
	goruntime "runtime"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

func TestRequestCounterIntegratesRate(t *testing.T) {
	start := time.Now()
	counter := newRequestCounter(nil, start)
	counter.setRate(2.5, start)
	counter.setRate(10, start.Add(3*time.Second))
	if count := counter.readCount(start.Add(5 * time.Second)); count != 27 {
		t.Errorf("count is %v, expected 27", count)
	}
}

func TestRequestCounterHasPoissonMeanAndVariance(t *testing.T) {
	const rate, seconds = 50, 10_000
	start := time.Now()
	counter := newRequestCounter(rand.New(rand.NewPCG(1, 2)), start)
	counter.setRate(rate, start)
	var previous, squareSum float64
	for second := range seconds {
		count := counter.readCount(start.Add(time.Duration(second+1) * time.Second))
		squareSum += (count - previous - rate) * (count - previous - rate)
		previous = count
	}
	if mean, variance := previous/seconds, squareSum/seconds; math.Abs(mean-rate) > 0.5 || math.Abs(variance-rate) > 3 {
		t.Errorf("mean is %v and variance %v, expected %d for both", mean, variance, rate)
	}
}

// exportingWorkload is a ReplicaSet with two ready pods, in a fleet without an API server.
type exportingWorkload struct {
	fleet *Fleet
	pods  []*corev1.Pod
}

func startExportingWorkload(t *testing.T, annotations map[string]string) exportingWorkload {
	if goruntime.GOOS != "linux" {
		t.Skip("only Linux binds every loopback address")
	}
	node := &Node{runtime: newRuntime(HousekeepingInterval{}, Usage{})}
	b := newBalancer(func(string) *Node { return node }, func(_ metav1.Object, err error) {
		if err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(b.exporters.close)
	b.updateObject(&appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{UID: "owner", Annotations: annotations}})
	w := exportingWorkload{fleet: &Fleet{balancer: b}}
	for _, name := range []string{"a", "b"} {
		pending := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), OwnerReferences: []metav1.OwnerReference{{UID: "owner", Controller: new(true)}}},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Ports: []corev1.ContainerPort{{ContainerPort: 8080}}}}},
		}
		b.updateObject(pending)
		var pod *corev1.Pod
		for range 2 { // the first status write fails
			pod = pending.DeepCopy()
			MarkRunning(pod, time.Now())
			b.startExporter(pod)
		}
		b.updateObject(pod)
		w.pods = append(w.pods, pod)
	}
	return w
}

// scrapePod returns the status and body of the response, or the error's text.
func scrapePod(pod *corev1.Pod, usesGzip bool, timeout time.Duration) string {
	client := http.Client{Timeout: timeout, Transport: &http.Transport{DisableCompression: !usesGzip, DisableKeepAlives: true}}
	response, err := client.Get("http://" + pod.Status.PodIP + ":8080/metrics")
	if err != nil {
		return err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err.Error()
	}
	return response.Status + "\n" + string(body)
}

func TestExporterServesAnnotatedMetrics(t *testing.T) {
	for name, test := range map[string]struct {
		annotations          map[string]string
		expected, unexpected string
	}{
		"gauge":          {map[string]string{QueueDepth: "9"}, "\nqueue_depth 4.5\n", RequestCounterName},
		"counter":        {map[string]string{RequestRate: "1T"}, "\n" + RequestCounterName + `{status="200"} `, QueueGaugeName},
		"idle counter":   {map[string]string{RequestRate: "0"}, "200 OK", RequestCounterName},
		"fail":           {map[string]string{QueueDepth: "9", MetricsFault: FaultFail}, "500", QueueGaugeName},
		"hang":           {map[string]string{QueueDepth: "9", MetricsFault: FaultHang}, "Timeout", QueueGaugeName},
		"refuse":         {map[string]string{QueueDepth: "9", MetricsFault: FaultRefuse}, "refused", QueueGaugeName},
		"no annotations": {nil, "refused", QueueGaugeName},
	} {
		t.Run(name, func(t *testing.T) {
			timeout := time.Minute
			if test.annotations[MetricsFault] == FaultHang {
				timeout = 100 * time.Millisecond
			}
			result := scrapePod(startExportingWorkload(t, test.annotations).pods[0], true, timeout)
			if !strings.Contains(result, test.expected) || strings.Contains(result, test.unexpected) {
				t.Errorf("result is %q, expected %q without %q", result, test.expected, test.unexpected)
			}
		})
	}
}

func TestExporterCompressesFillerAndCountsScrapes(t *testing.T) {
	w := startExportingWorkload(t, map[string]string{QueueDepth: "2", FillerSeries: "500"})
	plain, decompressed := scrapePod(w.pods[0], false, time.Minute), scrapePod(w.pods[0], true, time.Minute)
	if count := strings.Count(plain, "} "); count != 500 || plain != decompressed {
		t.Errorf("%d filler series in %d plain and %d decompressed bytes, expected 500 in equal bodies", count, len(plain), len(decompressed))
	}
	if stats := w.fleet.ListScrapeStats(""); stats["a"].Count != 2 || stats["a"].MinInterval <= 0 || stats["b"].Count != 0 {
		t.Errorf("statistics are %+v, expected two scrapes of pod a only", stats)
	}
}

func TestExporterStopsWithItsPod(t *testing.T) {
	w := startExportingWorkload(t, map[string]string{QueueDepth: "8"})
	w.fleet.balancer.removeObject(w.pods[0])
	if result := scrapePod(w.pods[0], true, time.Minute); !strings.Contains(result, "refused") {
		t.Errorf("the deleted pod responds with %q", result)
	}
	if result := scrapePod(w.pods[1], true, time.Minute); !strings.Contains(result, "queue_depth 8\n") {
		t.Errorf("the remaining pod responds with %q, expected the whole queue", result)
	}
}
