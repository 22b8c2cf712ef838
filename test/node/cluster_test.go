//go:build node

// Package node tests the image, the chart and the manifests on a real kubelet with real containers.
// Run it with `make test-node`, which starts the node first.
package node

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

const (
	repositoryRoot      = "../.."
	chartDir            = repositoryRoot + "/charts/metrics-server"
	systemNamespaceFlag = "--namespace=kube-system"
	serverDeployment    = "deployment/metrics-server"
	busyboxImage        = "localhost/plimsoll/busybox:test"
	timeoutFlag         = "--timeout=3m"
)

// TestMain prevents the tests from running against the cluster in the user's kubeconfig.
func TestMain(m *testing.M) {
	if os.Getenv("PLIMSOLL_NODE") == "" {
		fmt.Fprintln(os.Stderr, "these tests need a dedicated node: run `make test-node`")
		os.Exit(1)
	}
	m.Run()
}

func tryCommand(t *testing.T, program string, args ...string) (string, error) {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s %s: %w: %s", program, strings.Join(args, " "), err, output)
	}
	return strings.TrimSpace(string(output)), err
}

func runCommand(t *testing.T, program string, args ...string) string {
	t.Helper()
	output, err := tryCommand(t, program, args...)
	sandboxtest.RequireNoError(t, err)
	return output
}

func runKubectl(t *testing.T, args ...string) string {
	t.Helper()
	return runCommand(t, "kubectl", args...)
}

// applyManifest applies the manifest at path, and returns a function that deletes its objects.
func applyManifest(t *testing.T, path string) (deleteObjects func()) {
	t.Helper()
	runKubectl(t, "apply", "--filename="+path)
	return func() { runKubectl(t, "delete", "--filename="+path) }
}

// upgradeChart installs or upgrades the chart, and waits for its pods.
func upgradeChart(t *testing.T, flags ...string) {
	t.Helper()
	runCommand(t, "helm", append([]string{"upgrade", "--install", "metrics-server", chartDir, systemNamespaceFlag}, flags...)...)
	waitForRollout(t)
}

func waitForRollout(t *testing.T) {
	t.Helper()
	if _, err := tryCommand(t, "kubectl", "rollout", "status", systemNamespaceFlag, serverDeployment, timeoutFlag); err != nil {
		log, _ := tryCommand(t, "kubectl", "logs", systemNamespaceFlag, serverDeployment, "--all-pods", "--tail=30")
		t.Fatalf("%v\n%s", err, log)
	}
	runKubectl(t, "wait", "apiservice/v1beta1.metrics.k8s.io", "apiservice/v1.metrics.k8s.io", "--for=condition=Available", timeoutFlag)
	sandboxtest.WaitUntil(t, func() error {
		if deletionTimestamps := runKubectl(t, "get", "pods", systemNamespaceFlag, "--output=jsonpath={..deletionTimestamp}"); deletionTimestamps != "" {
			return fmt.Errorf("an old replica is still terminating, with deletionTimestamp %s", deletionTimestamps)
		}
		return nil
	})
}

func newClient(t *testing.T) kubernetes.Interface {
	t.Helper()
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	sandboxtest.RequireNoError(t, err)
	config.QPS = -1
	client, err := kubernetes.NewForConfig(config)
	sandboxtest.RequireNoError(t, err)
	return client
}
