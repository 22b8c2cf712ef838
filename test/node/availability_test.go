//go:build node

package node

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/servingcert"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
	"github.com/plimsoll-k8s/plimsoll/test/traffic"
)

func testRollingUpdateAndRenewal(t *testing.T) {
	const secret = "secret/metrics-server-serving-certificate"
	// Pods of earlier tests may still exist, so require at least the two of testdata/known-usage.yaml.
	listPods := traffic.NewPodListRequest(newClient(t), "default", 2)
	sandboxtest.WaitUntil(t, func() error { return listPods(t.Context()) })
	traffic.Start(t, listPods)

	runKubectl(t, "rollout", "restart", systemNamespaceFlag, serverDeployment)
	waitForRollout(t)

	getCABundle := func() string {
		return runKubectl(t, "get", "apiservice/v1beta1.metrics.k8s.io", `--output=go-template={{base64decode .spec.caBundle}}`)
	}
	oldBundle := getCABundle()
	runKubectl(t, "annotate", systemNamespaceFlag, secret, servingcert.RenewAnnotation+"=now")
	sandboxtest.WaitUntil(t, func() error {
		if strings.Contains(getCABundle(), oldBundle) {
			return errors.New("the old CA is still trusted")
		}
		return nil
	})

	// New replicas force the API server to reconnect, with only the new CA in caBundle.
	runKubectl(t, "rollout", "restart", systemNamespaceFlag, serverDeployment)
	waitForRollout(t)
}

// testFailover kills the leader, raises minReplicas, and logs the time until another replica scales the target.
func testFailover(t *testing.T) {
	defer applyManifest(t, "testdata/busy.yaml")()
	raiseMinReplicas := func(replicas int) {
		runKubectl(t, "patch", "horizontalautoscaler/busy", "--type=merge",
			fmt.Sprintf(`--patch={"spec": {"minReplicas": %d, "maxReplicas": %d}}`, replicas, replicas))
		waitForReplicas(t, "busy", replicas)
	}
	getLeaseHolder := func() string {
		return runKubectl(t, "get", systemNamespaceFlag, "lease/metrics-server", "--output=jsonpath={.spec.holderIdentity}")
	}
	raiseMinReplicas(2)

	for i, signal := range []string{"SIGTERM", "SIGKILL"} {
		leader := getLeaseHolder()
		pod, _, _ := strings.Cut(leader, "_")
		getContainerID := func() string {
			return runKubectl(t, "get", systemNamespaceFlag, "pod", pod, "--output=jsonpath={.status.containerStatuses[0].containerID}")
		}
		killedContainerID := getContainerID()
		killTime := time.Now()
		runCommand(t, "ctr", "--namespace=k8s.io", "tasks", "kill", "--signal="+signal, strings.TrimPrefix(killedContainerID, "containerd://"))
		waitForChange(t, "the Lease's holder", getLeaseHolder, leader)
		raiseMinReplicas(3 + i)
		t.Logf("scaling resumed %.1f s after %s", time.Since(killTime).Seconds(), signal)
		waitForChange(t, "the container", getContainerID, killedContainerID)
		runKubectl(t, "wait", systemNamespaceFlag, "pod", pod, "--for=condition=Ready", timeoutFlag)
	}
}

func waitForChange(t *testing.T, description string, getValue func() string, oldValue string) {
	t.Helper()
	sandboxtest.WaitUntil(t, func() error {
		if getValue() == oldValue {
			return fmt.Errorf("%s is still %s, expected a change", description, oldValue)
		}
		return nil
	})
}
