//go:build node

package node

import (
	"encoding/json"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

func getPodMetrics(t *testing.T, client kubernetes.Interface, pod string) (metrics metricsv1beta1.PodMetrics, err error) {
	t.Helper()
	body, err := client.Discovery().RESTClient().Get().AbsPath("/apis/metrics.k8s.io/v1beta1/namespaces/default/pods", pod).DoRaw(t.Context())
	if err != nil {
		return metrics, fmt.Errorf("%w: %s", err, body)
	}
	return metrics, json.Unmarshal(body, &metrics)
}

func testUsage(t *testing.T) {
	if specs := runKubectl(t, "get", systemNamespaceFlag, serverDeployment, "apiservice/v1beta1.metrics.k8s.io", "--output=jsonpath={..spec}"); strings.Contains(specs, "insecure") {
		t.Errorf("TLS verification is disabled in the Deployment or the APIService: %s", specs)
	}

	// The kernel enforces a CPU limit per CFS period, so a window of a few seconds is too imprecise to compare.
	client := newClient(t)
	sandboxtest.WaitUntil(t, func() error {
		metrics, err := getPodMetrics(t, client, "cpu-load")
		if err == nil && metrics.Window.Duration < 10*time.Second {
			err = fmt.Errorf("the window is %s, expected at least 10s", metrics.Window.Duration)
		}
		return err
	})
	t.Logf("\n%s\n%s", runKubectl(t, "top", "nodes"), runKubectl(t, "top", "pods", "--all-namespaces"))

	for _, testCase := range []struct {
		pod         string
		columnIndex int
		expected    string
	}{{"cpu-load", 1, "100m"}, {"memory-load", 2, "128Mi"}} {
		actual, expected := resource.MustParse(strings.Fields(runKubectl(t, "top", "pod", testCase.pod, "--no-headers"))[testCase.columnIndex]), resource.MustParse(testCase.expected)
		if math.Abs(actual.AsApproximateFloat64()/expected.AsApproximateFloat64()-1) > 0.05 {
			t.Errorf("%s uses %s, expected within 5%% of %s", testCase.pod, &actual, testCase.expected)
		}
	}
}

// testNewContainers logs the time until each instance of a container has metrics.
func testNewContainers(t *testing.T) {
	client := newClient(t)
	for i := range 3 {
		pod := fmt.Sprint("new-pod-", i)
		runKubectl(t, "run", pod, "--image="+busyboxImage, "--",
			"-c", "trap 'exit 1' TERM; while true; do sleep 1; done")
		waitForInstanceMetrics(t, client, pod, 0)
		// The signal terminates the container, so kubectl exec may fail.
		_, _ = tryCommand(t, "kubectl", "exec", pod, "--", "/bin/sh", "-c", "kill 1")
		waitForInstanceMetrics(t, client, pod, 1)
		runKubectl(t, "delete", "pod", pod, "--now", "--wait=false")
	}
}

// waitForInstanceMetrics waits until the container runs with restartCount and has a sample newer than its start time.
func waitForInstanceMetrics(t *testing.T, client kubernetes.Interface, name string, restartCount int32) {
	t.Helper()
	var running *corev1.ContainerStateRunning
	sandboxtest.WaitUntil(t, func() error {
		pod, err := client.CoreV1().Pods("default").Get(t.Context(), name, metav1.GetOptions{})
		sandboxtest.RequireNoError(t, err)
		for _, status := range pod.Status.ContainerStatuses {
			if running = status.State.Running; running != nil && status.RestartCount == restartCount {
				return nil
			}
		}
		return fmt.Errorf("%s is not running after %d restarts", name, restartCount)
	})
	runningObservedAt := time.Now()
	sandboxtest.WaitUntil(t, func() error {
		metrics, err := getPodMetrics(t, client, name)
		if err == nil && !metrics.Timestamp.After(running.StartedAt.Time) {
			err = fmt.Errorf("the usage of %s is from %s, before its start", name, metrics.Timestamp)
		}
		return err
	})
	t.Logf("restartCount %d: metrics available %.1f s after the status became Running, and at most %.1f s after it started",
		restartCount, time.Since(runningObservedAt).Seconds(), time.Since(running.StartedAt.Time).Seconds())
}
