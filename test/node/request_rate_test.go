//go:build node

package node

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// With a target of 5 per pod, requestsPerSecond needs three replicas.
const requestsPerSecond = 12

const requestRateAutoscaler = `apiVersion: %s
kind: %s
metadata: {name: httpserver}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: httpserver}
  maxReplicas: 5
  metrics: [{type: Pods, pods: {metric: {name: httpserver_requests_qps}, target: {type: AverageValue, averageValue: 5}}}]
  behavior: {scaleDown: {stabilizationWindowSeconds: 5}}
`

func TestHTTPServerScalesOnItsRequestCounter(t *testing.T) {
	defer func() {
		runCommand(t, "helm", "uninstall", "metrics-server", systemNamespaceFlag, "--wait")
		requireUninstalled(t)
	}()
	t.Run("bundled loop", func(t *testing.T) {
		upgradeChart(t)
		testRequestRateAutoscaling(t, "autoscaling.plimsoll.dev/v1alpha1", "HorizontalAutoscaler")
	})
	t.Run("kube-controller-manager", func(t *testing.T) {
		upgradeChart(t, "--set=customMetrics=api", "--set=horizontalAutoscaling=off")
		runKubectl(t, "wait", "apiservice/v1beta2.custom.metrics.k8s.io", "--for=condition=Available", timeoutFlag)
		testRequestRateAutoscaling(t, "autoscaling/v2", "HorizontalPodAutoscaler")
	})
}

func testRequestRateAutoscaling(t *testing.T, apiVersion, kind string) {
	defer applyManifest(t, "testdata/httpserver.yaml")()
	runKubectl(t, "rollout", "status", "deployment/httpserver", timeoutFlag)
	defer applyManifest(t, writeManifest(t, fmt.Appendf(nil, requestRateAutoscaler, apiVersion, kind)))()
	runKubectl(t, "wait", kind+"/httpserver", "--for=condition=ScalingActive", timeoutFlag)

	stopLoad := startLoad(t)
	defer stopLoad()
	t.Logf("scaled out after %s\n%s", waitForReplicas(t, "httpserver", 3), runKubectl(t, "get", kind))
	runKubectl(t, "rollout", "status", "deployment/httpserver", timeoutFlag)

	stopLoad()
	t.Logf("scaled in after %s\n%s", waitForReplicas(t, "httpserver", 1), runKubectl(t, "events", "--for="+kind+"/httpserver"))
}

// startLoad sends requestsPerSecond to the ready pods of "httpserver" in turn, because the node has no kube-proxy.
func startLoad(t *testing.T) (stop func()) {
	client := newClient(t)
	ctx, cancel := context.WithCancel(t.Context())
	var group sync.WaitGroup
	group.Go(func() {
		ticker := time.NewTicker(time.Second / requestsPerSecond)
		defer ticker.Stop()
		for index := 0; ctx.Err() == nil; index++ {
			<-ticker.C
			group.Go(func() {
				if err := sendRequest(ctx, client, index); err != nil && ctx.Err() == nil {
					t.Logf("request %d: %v", index, err)
				}
			})
		}
	})
	return func() {
		cancel()
		group.Wait()
	}
}

func sendRequest(ctx context.Context, client kubernetes.Interface, index int) error {
	pods, err := client.CoreV1().Pods("default").List(ctx, metav1.ListOptions{LabelSelector: "app=httpserver"})
	if err != nil {
		return err
	}
	readyPods := slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool {
		return pod.DeletionTimestamp != nil || len(pod.Status.ContainerStatuses) == 0 || !pod.Status.ContainerStatuses[0].Ready
	})
	if len(readyPods) == 0 {
		return fmt.Errorf("none of %d pods is ready", len(pods.Items))
	}
	address := net.JoinHostPort(readyPods[index%len(readyPods)].Status.PodIP, "8080")
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+address+"/cgi-bin/work", nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s responded with %s", address, response.Status)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}
