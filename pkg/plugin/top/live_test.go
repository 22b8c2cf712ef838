package top

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	metrics "k8s.io/metrics/pkg/apis/metrics/v1beta1"
	metricsfake "k8s.io/metrics/pkg/client/clientset/versioned/fake"

	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/cluster"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/clustertest"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
)

const testInterval = 5 * time.Second

var escapeSequence = regexp.MustCompile(`\x1b\[[0-9?]*[a-zA-Z]`)

// watchFixture runs top --watch for one pod, whose initial CPU usage is 100m.
type watchFixture struct {
	watcher, podWatcher *watch.RaceFreeFakeWatcher

	mu       sync.Mutex
	cpuUsage string
	listErr  error
	output   strings.Builder
}

func startWatch(t *testing.T, isRich, canWatch bool) *watchFixture {
	f := &watchFixture{watcher: watch.NewRaceFreeFake(), podWatcher: watch.NewRaceFreeFake(), cpuUsage: "100m"}
	coreClient := fake.NewSimpleClientset(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"}})
	coreClient.PrependWatchReactor("pods", clienttesting.DefaultWatchReactor(f.podWatcher, nil))
	metricsClient := &metricsfake.Clientset{}
	metricsClient.AddReactor("list", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
		f.mu.Lock()
		defer f.mu.Unlock()
		return true, &metrics.PodMetricsList{Items: []metrics.PodMetrics{*newPodMetrics(f.cpuUsage)}}, f.listErr
	})
	var watchErr error
	if !canWatch {
		watchErr = apierrors.NewMethodNotSupported(metrics.Resource("pods"), "watch")
	}
	metricsClient.AddWatchReactor("pods", clienttesting.DefaultWatchReactor(f.watcher, watchErr))

	out := terminal.NewOutput(f, f, terminal.Text)
	out.IsRich = isRich
	ctx, cancel := context.WithCancel(t.Context())
	result := make(chan error)
	go func() {
		client := &cluster.Client{Core: coreClient, Metrics: metricsClient.MetricsV1beta1()}
		result <- Run(ctx, client, Options{Subject: Pods, Namespace: "default", Watch: true, Interval: testInterval}, nil, out)
	}()
	t.Cleanup(func() {
		cancel()
		f.podWatcher.Stop()
		f.watcher.Stop()
		clustertest.AssertError(t, <-result, "")
	})
	// Offset the test from the tickers, so that its steps never coincide with a tick.
	time.Sleep(refreshInterval / 2)
	return f
}

func newPodMetrics(cpuUsage string) *metrics.PodMetrics {
	return &metrics.PodMetrics{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web"},
		Containers: []metrics.ContainerMetrics{{Usage: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(cpuUsage)}}},
	}
}

func (f *watchFixture) Write(p []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.output.Write(p)
}

func (f *watchFixture) setListResult(cpuUsage string, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.cpuUsage, f.listErr = cpuUsage, err
}

// readAfter advances the clock by delay and returns the last frame, or all plain output, without escape sequences.
func (f *watchFixture) readAfter(delay time.Duration) string {
	time.Sleep(delay)
	synctest.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	frames := strings.Split(f.output.String(), "\x1b[H")
	return escapeSequence.ReplaceAllString(frames[len(frames)-1], "")
}

func TestLiveViewAppliesWatchEvents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := startWatch(t, true, true)
		clustertest.AssertContains(t, f.readAfter(0), "1 pod in namespace default, sorted by cpu", "web 100m")
		f.watcher.Modify(newPodMetrics("700m"))
		clustertest.AssertContains(t, f.readAfter(refreshInterval), "web 700m")
		clustertest.AssertContains(t, f.readAfter(testInterval), " ▂█ ")
		f.watcher.Delete(newPodMetrics("700m"))
		clustertest.AssertContains(t, f.readAfter(refreshInterval), "web - ")
	})
}

func TestLiveViewClearsUsageWhileListFails(t *testing.T) {
	for _, canWatch := range []bool{true, false} {
		t.Run(fmt.Sprintf("canWatch=%t", canWatch), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				f := startWatch(t, true, canWatch)
				f.setListResult("100m", errors.New("unavailable"))
				f.watcher.Stop()
				clustertest.AssertContains(t, f.readAfter(testInterval+refreshInterval), "Retrying after error: listing pod metrics: unavailable", "web - ")
				f.setListResult("300m", nil)
				clustertest.AssertContains(t, f.readAfter(testInterval), "sorted by cpu NAME", "web 300m")
			})
		})
	}
}

func TestPrintChangesPrintsOnlyChangedTables(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := startWatch(t, false, true)
		f.readAfter(3 * testInterval)
		f.watcher.Modify(newPodMetrics("700m"))
		output := f.readAfter(3 * testInterval)
		clustertest.AssertContains(t, output, "web 100m", "web 700m")
		if actual := strings.Count(output, "NAME"); actual != 2 {
			t.Errorf("expected 2 tables, actual %d:\n%s", actual, output)
		}
	})
}

func TestLiveViewHandlesKeys(t *testing.T) {
	for _, test := range []struct{ name, keys, expectedTitle string }{
		{"scroll down", "j↓", "3-7 of 12 pods"},
		{"scroll up stops at the first row", "jk↑", "1-5 of"},
		{"page down stops at the last row", "   ", "8-12 of"},
		{"page up", "  b", "3-7 of"},
		{"sort resets the offset", "js", "1-5 of 12 pods, sorted by memory"},
		{"sort keys wrap around", "ssssss", "sorted by name"},
	} {
		t.Run(test.name, func(t *testing.T) {
			l := &liveView{layout: layout{options: Options{Subject: Pods, SortBy: "cpu"}}}
			for range 12 {
				l.snapshot.rows = append(l.snapshot.rows, &row{})
			}
			frame := l.renderFrame(80, 8)
			for _, key := range test.keys {
				l.handleKey(key)
				frame = l.renderFrame(80, 8)
			}
			clustertest.AssertContains(t, frame[0].Render(false), test.expectedTitle)
		})
	}
}

func TestPrintChangesPrintsPersistentErrorOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := startWatch(t, false, false)
		f.setListResult("100m", errors.New("unavailable"))
		f.readAfter(3 * testInterval)
		f.podWatcher.Add(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "added"}})
		if output := f.readAfter(3 * testInterval); !strings.Contains(output, "added") || strings.Count(output, "unavailable") != 1 {
			t.Errorf("expected the added pod and 1 error message, actual:\n%s", output)
		}
	})
}
