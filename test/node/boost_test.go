//go:build node

package node

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

func TestStartupBoostRaisesAndRestoresCPU(t *testing.T) {
	upgradeChart(t, "--set=verticalAutoscaling=apply")
	defer func() {
		runCommand(t, "helm", "uninstall", "metrics-server", systemNamespaceFlag, "--wait")
		requireUninstalled(t)
	}()
	example, err := os.ReadFile(repositoryRoot + "/examples/vertical/startup-boost.yaml")
	sandboxtest.RequireNoError(t, err)
	example = regexp.MustCompile(`image: \S+`).ReplaceAll(example, []byte("image: "+busyboxImage))
	// The boost lasts until the test shortens it, so that a slow host cannot miss it.
	defer applyManifest(t, writeManifest(t, []byte(strings.Replace(string(example), "durationSeconds: 10", "durationSeconds: 3600", 1))))()
	getPodField := func(path string) string {
		return runKubectl(t, "get", "pods", "--selector=app=slow-start", "--output=jsonpath={.items[*]"+path+"}")
	}
	// The first pod may be created before the server has cached the autoscaler.
	sandboxtest.WaitUntil(t, func() error {
		request := getPodField(".spec.containers[0].resources.requests.cpu")
		if request == "100m" {
			runKubectl(t, "delete", "pods", "--selector=app=slow-start")
		}
		return checkEqual("the CPU request of the new pod", request, "500m")
	})
	runKubectl(t, "wait", "pods", "--selector=app=slow-start", "--for=condition=Ready", timeoutFlag)
	containerID := getPodField(".status.containerStatuses[0].containerID")
	waitForCPU := func(expected string) {
		t.Helper()
		sandboxtest.WaitUntil(t, func() error {
			request := getPodField(".status.containerStatuses[0].resources.requests.cpu")
			return checkEqual("the container's CPU", fmt.Sprintf("request %s, cpu.cfs_quota_us %s", request, readCPUQuota(t, containerID)), expected)
		})
		t.Log(expected)
	}
	waitForCPU("request 500m, cpu.cfs_quota_us 100000")

	runKubectl(t, "patch", "vpa/slow-start", "--type=merge", `--patch={"spec":{"startupBoost":{"cpu":{"durationSeconds":10}}}}`)
	waitForCPU("request 100m, cpu.cfs_quota_us 20000")
	sandboxtest.RequireNoError(t, checkEqual("the container's ID", getPodField(".status.containerStatuses[0].containerID"), containerID))
	t.Logf("\n%s", runKubectl(t, "get", "events", "--field-selector=reason=StartupBoostEnded"))
}

func checkEqual(description, actual, expected string) error {
	if actual != expected {
		return fmt.Errorf("%s: actual %q, expected %q", description, actual, expected)
	}
	return nil
}

// readCPUQuota returns the microseconds per 100 ms that the kernel grants a container of a Burstable pod.
func readCPUQuota(t *testing.T, containerID string) string {
	t.Helper()
	pattern := "/sys/fs/cgroup/cpu/plimsoll-node/kubepods/burstable/*/" + strings.TrimPrefix(containerID, "containerd://") + "/cpu.cfs_quota_us"
	paths, err := filepath.Glob(pattern)
	if err != nil || len(paths) != 1 {
		t.Fatalf("%s matches %q (error: %v), expected one file", pattern, paths, err)
	}
	quota, err := os.ReadFile(paths[0])
	sandboxtest.RequireNoError(t, err)
	return strings.TrimSpace(string(quota))
}
