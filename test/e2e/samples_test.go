package e2e

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/fleet"
)

const appCPUSeries = `container_cpu_usage_seconds_total{container="app"`

// kubeletResponse is a healthy kubelet's response. index counts responses from 0 since the fault was set.
type kubeletResponse struct {
	index  int
	header http.Header
	body   string
}

// rewriteResponses returns a fault that applies edit to each response. Calls of edit are serialized.
func rewriteResponses(edit func(*kubeletResponse)) fleet.Fault {
	var mu sync.Mutex
	var responseCount int
	return func(w http.ResponseWriter, r *http.Request, healthy http.Handler) {
		mu.Lock()
		defer mu.Unlock()
		recorder := httptest.NewRecorder()
		r.Header.Del("Accept-Encoding")
		healthy.ServeHTTP(recorder, r)
		response := kubeletResponse{responseCount, w.Header(), recorder.Body.String()}
		responseCount++
		edit(&response)
		_, _ = io.WriteString(w, response.body)
	}
}

// editSamples changes the value and the timestamp of each line that has both and begins with prefix.
func (response *kubeletResponse) editSamples(prefix string, edit func(value float64, timestamp int64) (float64, int64)) {
	sample := regexp.MustCompile(`(?m)^(` + regexp.QuoteMeta(prefix) + `\S*) (\S+) (\d+)$`)
	response.body = sample.ReplaceAllStringFunc(response.body, func(line string) string {
		parts := sample.FindStringSubmatch(line)
		value, _ := strconv.ParseFloat(parts[2], 64)
		timestamp, _ := strconv.ParseInt(parts[3], 10, 64)
		value, timestamp = edit(value, timestamp)
		return fmt.Sprintf("%s %v %d", parts[1], value, timestamp)
	})
}

// assertUsageStable stops the test if the pod's usage is missing or differs from cpu and memory during 5 updates.
func (f *metricsFixture) assertUsageStable(name, cpu, memory string) {
	f.Helper()
	const updateCount = 5
	timestamps := sets.New[int64]()
	f.WaitUntil(func() error {
		pod, err := f.api.getPod(name)
		f.RequireNoError(err)
		f.RequireNoError(checkUsage("pod "+name, sumUsage(pod), sandbox.NewResourceList(cpu, memory)))
		if timestamps.Insert(pod.Timestamp.Unix()).Len() <= updateCount {
			return errors.New("the usage timestamp is not advancing")
		}
		return nil
	})
}

func TestPodUsageIgnoresInvalidSamples(t *testing.T) {
	t.Parallel()
	var counterDecrease float64
	for name, edit := range map[string]func(*kubeletResponse){
		"one CPU sample is 0": func(response *kubeletResponse) {
			if response.index == 1 {
				response.editSamples(appCPUSeries, func(_ float64, timestamp int64) (float64, int64) { return 0, timestamp })
			}
		},
		"a counter decreases": func(response *kubeletResponse) {
			response.editSamples(appCPUSeries, func(value float64, timestamp int64) (float64, int64) {
				if response.index == 0 {
					counterDecrease = 0.9 * value
				}
				return value - counterDecrease, timestamp
			})
		},
		"invalid values": func(response *kubeletResponse) {
			if values := []string{"NaN", "+Inf", "-1", "1e9"}; response.index < len(values) {
				response.body = regexp.MustCompile(`(?m)^(`+regexp.QuoteMeta(appCPUSeries)+`\S*) \S+`).ReplaceAllString(response.body, "$1 "+values[response.index])
			}
		},
		"memory and CPU timestamps differ": func(response *kubeletResponse) {
			response.editSamples("container_memory", func(value float64, timestamp int64) (float64, int64) {
				return value, timestamp - int64(response.index%3)*400
			})
		},
		"the node's clock steps back": func(response *kubeletResponse) {
			const step = 10 * time.Minute
			response.header.Set("Date", time.Now().Add(-step).UTC().Format(http.TimeFormat))
			response.editSamples("", func(value float64, timestamp int64) (float64, int64) { return value, timestamp - step.Milliseconds() })
		},
		"reordered labels, CRLF and malformed lines": func(response *kubeletResponse) {
			response.body = regexp.MustCompile(`\{(container="\w+"),(.*)\}`).ReplaceAllString(response.body, `{app_pod="a \"b\" \\",$2,$1}`)
			response.body = strings.ReplaceAll("container_cpu_usage_seconds_total 5\ncontainer_cpu_usage_seconds_total{pod=\n"+response.body, "\n", "\r\n")
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newParallelFixture(t)
			node := f.AddNode(fleet.NodeSpec{})
			f.addServedPods(node, "web")
			node.SetFault(rewriteResponses(edit))
			f.assertUsageStable("web", "300m", "96Mi")
		})
	}
}

func TestIdleSidecarIsServedWithZeroUsage(t *testing.T) {
	f := newParallelFixture(t)
	f.addPod("web", f.AddNode(fleet.NodeSpec{}), withAnnotation(fleet.CPU, "app=250m,proxy=0"), withAnnotation(fleet.Memory, "app=64Mi,proxy=0"))
	f.WaitUntil(f.api.hasPodUsage("web", "250m", "64Mi"))
	f.assertTable(f.RunKubectl("top", "pod", "--containers", "--no-headers"), "web app ~250m 64Mi", "web proxy 0m 0Mi")
}

func TestPodUsageStaysCompleteDuringContainerRestart(t *testing.T) {
	f := newParallelFixture(t)
	f.addServedPods(f.AddNode(fleet.NodeSpec{}), "web")
	f.RequireNoError(f.Cluster.Fleet.RestartContainer(t.Context(), f.Namespace, "web", "proxy"))
	f.assertUsageStable("web", "300m", "96Mi")
}

func TestPodUsageCoversRunningContainers(t *testing.T) {
	f := newParallelFixture(t)
	node := f.AddNode(fleet.NodeSpec{})
	f.addPod("web", node, func(pod *corev1.Pod) {
		sidecar := sandbox.NewContainer("proxy", nil, nil)
		sidecar.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		pod.Spec.InitContainers = []corev1.Container{sandbox.NewContainer("migrate", nil, nil), sidecar}
		pod.Spec.Containers = pod.Spec.Containers[:1]
		pod.Annotations[fleet.CPU] += ",migrate=4,debugger=100m"
	})
	f.WaitUntil(f.api.hasPodUsage("web", "300m", "96Mi"))

	f.RunKubectl("debug", "web", "--image=registry.example/tools", "--container=debugger", "--profile=general", "--quiet")
	f.WaitUntil(f.api.hasPodUsage("web", "400m", ""))

	f.RequireNoError(f.Cluster.Fleet.CrashContainer(t.Context(), f.Namespace, "web", "proxy"))
	f.WaitUntil(f.api.hasPodUsage("web", "350m", ""))
	f.assertUsageStable("web", "350m", "")

	f.RequireNoError(f.Cluster.Fleet.RestartContainer(t.Context(), f.Namespace, "web", "proxy"))
	f.WaitUntil(f.api.hasPodUsage("web", "400m", ""))

	f.RequireNoError(f.Cluster.Fleet.CompletePod(t.Context(), f.Namespace, "web"))
	f.WaitUntil(f.api.isPodMissing("web", "not running"))
}

func TestRecreatedPodIsScrapedFromNewNode(t *testing.T) {
	f := newParallelFixture(t)
	oldNode, newNode := f.AddNode(fleet.NodeSpec{}), f.AddNode(fleet.NodeSpec{})
	f.addServedPods(oldNode, "db-0")
	// The old kubelet keeps reporting the pod, with the counters of a long-running instance.
	oldNode.SetFault(func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		now := time.Now().UnixMilli()
		for _, container := range []string{"app", "proxy"} {
			labels := fmt.Sprintf(`{container=%q,namespace=%q,pod="db-0"}`, container, f.Namespace)
			fmt.Fprintf(w, "container_cpu_usage_seconds_total%s %d %d\n", labels, now/100, now)
			fmt.Fprintf(w, "container_memory_working_set_bytes%s 1e9 %d\n", labels, now)
		}
	})
	f.RunKubectl("delete", "pod", "db-0")
	f.addPod("db-0", newNode, withAnnotation(fleet.CPU, "app=700m,proxy=100m"))

	f.WaitUntil(f.api.hasPodUsage("db-0", "800m", "96Mi"))
	f.assertUsageStable("db-0", "800m", "96Mi")
}

// At this resolution there is no second scheduled scrape, so only an extra scrape can find the pod.
func TestNewPodIsServedBeforeScheduledScrape(t *testing.T) {
	f := newParallelFixture(t)
	node := f.AddNode(fleet.NodeSpec{})
	api := f.newMetricsClient(f.startReplica("--metric-resolution=1000h", "--extra-scrapes-per-node=10").Config())
	f.addPod("web", node)
	f.WaitUntil(api.hasPodUsage("web", "300m", "96Mi"))

	// The upstream HPA relies on the window to discard a pod's startup CPU usage.
	served, err := api.getPod("web")
	f.RequireNoError(err)
	pod, err := f.Cluster.Client.CoreV1().Pods(f.Namespace).Get(t.Context(), "web", metav1.GetOptions{})
	f.RequireNoError(err)
	baseline, started := served.Timestamp.Add(-served.Window.Duration), pod.Status.ContainerStatuses[0].State.Running.StartedAt
	if served.Window.Duration < 2*time.Second || baseline.Sub(started.Time).Abs() > time.Second {
		t.Errorf("the window is %s from %s, but the pod started at %s", served.Window.Duration, baseline, started)
	}
}
