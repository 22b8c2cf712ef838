//go:build node

package node

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

// loadTriggerPath is in the node's private /run. The pods of testdata/busy.yaml use CPU while it exists.
const loadTriggerPath = "/run/busy/on"

// waitForReplicas waits until spec.replicas of deployment equals replicas, and returns the elapsed time.
func waitForReplicas(t *testing.T, deployment string, replicas int) time.Duration {
	t.Helper()
	start := time.Now()
	runKubectl(t, "wait", "deployment/"+deployment, fmt.Sprint("--for=jsonpath={.spec.replicas}=", replicas), timeoutFlag)
	return time.Since(start).Round(100 * time.Millisecond)
}

func testHorizontalAutoscaling(t *testing.T) {
	defer applyManifest(t, "testdata/busy.yaml")()
	runKubectl(t, "rollout", "status", "deployment/busy", timeoutFlag)

	sandboxtest.RequireNoError(t, os.WriteFile(loadTriggerPath, nil, 0o600))
	t.Logf("scaled out after %s\n%s", waitForReplicas(t, "busy", 3), runKubectl(t, "get", "horizontalautoscalers"))
	runKubectl(t, "rollout", "status", "deployment/busy", timeoutFlag)

	sandboxtest.RequireNoError(t, os.Remove(loadTriggerPath))
	t.Logf("scaled in after %s\n%s", waitForReplicas(t, "busy", 1), runKubectl(t, "events", "--for=horizontalautoscaler/busy"))
}

func testVerticalAutoscaling(t *testing.T) {
	upgradeChart(t, "--set=verticalAutoscaling=apply", "--set=args={--vertical-autoscaling-interval=5s}")
	defer applyManifest(t, writeHamsterManifest(t))()
	runKubectl(t, "rollout", "status", "deployment/hamster", timeoutFlag)
	getPodField := func(path string) string {
		return runKubectl(t, "get", "pods", "--selector=app=hamster", "--output=jsonpath={.items[*]"+path+"}")
	}
	originalUIDs := getPodField(".metadata.uid")

	// A usage of 500m gives a target of 587m. Actual usage varies, and the histogram's buckets are 5% wide.
	checkNearTarget := func(description, quantities string) error {
		for _, quantity := range strings.Split(quantities, " ") {
			if cpu, err := resource.ParseQuantity(quantity); err != nil || cpu.MilliValue() < 500 || cpu.MilliValue() > 710 {
				return fmt.Errorf("%s: actual %q, expected about 587m", description, quantities)
			}
		}
		return nil
	}
	sandboxtest.WaitUntil(t, func() error {
		return checkNearTarget("the target", runKubectl(t, "get", "vpa/hamster", "--output=jsonpath={..target.cpu}"))
	})
	sandboxtest.WaitUntil(t, func() error {
		return checkNearTarget("the requests that the kubelet reports", getPodField(".status.containerStatuses[0].resources.requests.cpu"))
	})
	if actualUIDs := getPodField(".metadata.uid"); actualUIDs != originalUIDs {
		t.Errorf("the pods %s were replaced by %s, not resized in place", originalUIDs, actualUIDs)
	}
	t.Logf("\n%s\nrequests: %s", runKubectl(t, "get", "vpa"), getPodField(".status.containerStatuses[0].resources.requests"))

	// A dry run tests the webhook in isolation from in-place resizes.
	admittedRequest := runKubectl(t, "create", "--dry-run=server", "--filename="+writeReplacementPod(t), "--output=jsonpath={..requests.cpu}")
	sandboxtest.RequireNoError(t, checkNearTarget("the request of a new pod", admittedRequest))
}

// writeHamsterManifest writes examples/vertical/hamster.yaml with busyboxImage as its image, and returns the path.
func writeHamsterManifest(t *testing.T) string {
	t.Helper()
	example, err := os.ReadFile(repositoryRoot + "/examples/vertical/hamster.yaml")
	sandboxtest.RequireNoError(t, err)
	return writeManifest(t, regexp.MustCompile(`image: \S+`).ReplaceAll(example, []byte("image: "+busyboxImage)))
}

// writeReplacementPod writes a pod from the template of the ReplicaSet of "hamster", and returns the path.
func writeReplacementPod(t *testing.T) string {
	t.Helper()
	replicaSets, err := newClient(t).AppsV1().ReplicaSets("default").List(t.Context(), metav1.ListOptions{LabelSelector: "app=hamster"})
	sandboxtest.RequireNoError(t, err)
	replicaSet := &replicaSets.Items[0]
	pod, err := json.Marshal(corev1.Pod{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{
			GenerateName:    replicaSet.Name + "-",
			Labels:          replicaSet.Spec.Template.Labels,
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(replicaSet, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))},
		},
		Spec: replicaSet.Spec.Template.Spec,
	})
	sandboxtest.RequireNoError(t, err)
	return writeManifest(t, pod)
}

func writeManifest(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "manifest.yaml")
	sandboxtest.RequireNoError(t, os.WriteFile(path, content, 0o600))
	return path
}
