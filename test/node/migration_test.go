//go:build node

package node

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox/programs"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
	"github.com/plimsoll-k8s/plimsoll/test/traffic"
)

const (
	upstreamChart = "testdata/upstream"
	upstreamImage = "localhost/plimsoll/upstream:test"
	plimsollImage = "localhost/plimsoll/metrics-server:v0.1.0"

	v1beta1APIService = "apiservice/v1beta1.metrics.k8s.io"
	v1APIService      = "apiservice/v1.metrics.k8s.io"

	// shortLifetime makes the server wait 15 s, not 5 minutes, before it enables TLS verification.
	shortLifetime = "3m"
)

// helmClient runs one major version of Helm on the release.
type helmClient struct{ path, rollbackFlag string }

var (
	helm3 = helmClient{repositoryRoot + "/bin/node/helm3/bin/helm", "--atomic"}
	helm4 = helmClient{"helm", "--rollback-on-failure"}
)

func (h helmClient) upgradeRelease(t *testing.T, chartPath string, flags ...string) {
	t.Helper()
	t.Logf("helm upgrade %s %s", chartPath, flags)
	runCommand(t, h.path, append([]string{"upgrade", "--install", "metrics-server", chartPath, systemNamespaceFlag, "--reset-values"}, flags...)...)
}

// failUpgrade runs an upgrade whose pod never becomes ready, and requires that Helm rolls it back after timeout.
func (h helmClient) failUpgrade(t *testing.T, timeout string, flags ...string) {
	t.Helper()
	t.Logf("helm upgrade %s %s", h.rollbackFlag, flags)
	command := []string{"upgrade", "metrics-server", chartDir, systemNamespaceFlag, "--reset-values", h.rollbackFlag, "--timeout=" + timeout}
	if _, err := tryCommand(t, h.path, append(command, flags...)...); err == nil || !strings.Contains(err.Error(), "has been rolled back") {
		t.Fatalf("expected an automatic rollback, actual error: %v", err)
	}
}

func TestHelmMigrationKeepsMetricsAvailable(t *testing.T) {
	for name, helm := range map[string]helmClient{"helm3": helm3, "helm4": helm4} {
		t.Run(name+" from v1beta1", func(t *testing.T) { testMigrationFromV1beta1(t, helm) })
		t.Run(name+" from v1beta1 and v1", func(t *testing.T) { testMigrationFromBothVersions(t, helm) })
	}
}

func testMigrationFromV1beta1(t *testing.T, helm helmClient) {
	const lifetimeFlag = "--set=tls.managed.lifetime=" + shortLifetime
	defer uninstallRelease(t, helm)
	helm.upgradeRelease(t, upstreamChart)
	defer startTopRequests(t)()

	// A nonexistent tag, rolled back manually.
	helm.upgradeRelease(t, chartDir, "--set=image.tag=missing,image.pullPolicy=Never")
	runKubectl(t, "wait", systemNamespaceFlag, serverDeployment, "--for=jsonpath={.status.unavailableReplicas}=1", timeoutFlag)
	requireAPIServices(t, "v1beta1")
	runCommand(t, helm.path, "rollback", "metrics-server", systemNamespaceFlag)

	// The server runs, and would enable TLS verification after 2.5 s if it ignored the upstream pod.
	helm.failUpgrade(t, "30s", "--set=tls.managed.lifetime=30s,readinessProbe.httpGet.path=/readyz/missing")
	waitForImage(t, upstreamImage)

	helm.upgradeRelease(t, chartDir, lifetimeFlag, helm.rollbackFlag)
	waitForImage(t, plimsollImage)
	waitForVerification(t, v1beta1APIService)

	// This rolls back to a manifest with insecureSkipTLSVerify, after the server has written caBundle.
	helm.failUpgrade(t, "15s", lifetimeFlag, "--set=image.tag=missing,image.pullPolicy=Never")
	waitForImage(t, plimsollImage)

	helm.upgradeRelease(t, chartDir, lifetimeFlag)
	waitForVerification(t, v1beta1APIService, v1APIService)

	disableVerification(t)
	runCommand(t, helm.path, "rollback", "metrics-server", "1", systemNamespaceFlag)
	waitForImage(t, upstreamImage)
	requireAPIServices(t, "v1beta1")
}

func testMigrationFromBothVersions(t *testing.T, helm helmClient) {
	const versionsFlag = "--set=versions={v1beta1,v1}"
	defer uninstallRelease(t, helm)
	helm.upgradeRelease(t, upstreamChart, versionsFlag)
	defer startTopRequests(t)()

	helm.failUpgrade(t, "15s", "--set=image.tag=missing,image.pullPolicy=Never")
	requireAPIServices(t, "v1", "v1beta1")

	if helm == helm4 { // Only server-side apply could make the image swap conflict with the later steps.
		helm.upgradeRelease(t, upstreamChart, versionsFlag, "--set=image="+plimsollImage)
		waitForImage(t, plimsollImage)
	}
	helm.upgradeRelease(t, chartDir, "--set=tls.managed.lifetime="+shortLifetime)
	waitForImage(t, plimsollImage)
	waitForVerification(t, v1beta1APIService, v1APIService)

	disableVerification(t)
	helm.upgradeRelease(t, upstreamChart, versionsFlag)
	waitForImage(t, upstreamImage)
	requireAPIServices(t, "v1", "v1beta1")
}

func TestManifestMigrationKeepsMetricsAvailable(t *testing.T) {
	upstreamFileFlag := "--filename=" + writeManifest(t, []byte(runCommand(t, "helm", "template", upstreamChart, "--set=plainManifest=true")))
	manifests, err := os.ReadFile(componentsPath)
	sandboxtest.RequireNoError(t, err)
	shortLifetimeManifests := strings.Replace(string(manifests), "lifetime=8760h", "lifetime="+shortLifetime, 1)
	plimsollFileFlag := "--filename=" + writeManifest(t, []byte(shortLifetimeManifests))
	missingImageFileFlag := "--filename=" + writeManifest(t, []byte(strings.Replace(shortLifetimeManifests, plimsollImage, plimsollImage+"-missing", 1)))
	const exceptAPIServices = "--selector=app.kubernetes.io/component!=api-service"

	runKubectl(t, "apply", upstreamFileFlag)
	defer func() {
		runKubectl(t, "delete", upstreamFileFlag)
		requireUninstalled(t)
	}()
	defer startTopRequests(t)()

	t.Log("applying a nonexistent tag")
	runKubectl(t, "apply", missingImageFileFlag, exceptAPIServices)
	runKubectl(t, "wait", systemNamespaceFlag, serverDeployment, "--for=jsonpath={.status.unavailableReplicas}=1", timeoutFlag)
	runKubectl(t, "apply", upstreamFileFlag)
	waitForImage(t, upstreamImage)

	t.Log("changing only the image")
	runKubectl(t, "set", "image", systemNamespaceFlag, serverDeployment, "metrics-server="+plimsollImage)
	waitForImage(t, plimsollImage)

	t.Log("applying the manifests")
	runKubectl(t, "apply", plimsollFileFlag, exceptAPIServices)
	runKubectl(t, "rollout", "status", systemNamespaceFlag, serverDeployment, timeoutFlag)
	runKubectl(t, "annotate", "apiservices", "--selector=k8s-app=metrics-server", "kubectl.kubernetes.io/last-applied-configuration-")
	runKubectl(t, "apply", plimsollFileFlag)
	waitForVerification(t, v1beta1APIService, v1APIService)

	t.Log("rolling back to upstream")
	disableVerification(t)
	runKubectl(t, "delete", v1APIService)
	runKubectl(t, "apply", upstreamFileFlag)
	waitForImage(t, upstreamImage)
	runKubectl(t, "delete", plimsollFileFlag, "--selector=app.kubernetes.io/part-of=plimsoll")
	runKubectl(t, "top", "nodes")
}

// startTopRequests waits for the Metrics API, and then fails the test if any `kubectl top` or list of pod metrics fails.
// It uses the newest kubectl, which chooses between v1 and v1beta1 by discovery.
func startTopRequests(t *testing.T) (stop func()) {
	t.Helper()
	newestKubectl, err := programs.Kubectl.ResolvePath(t.Context(), func(message string) { t.Log(message) })
	sandboxtest.RequireNoError(t, err)
	checkTopNodes := func(ctx context.Context) error {
		output, err := exec.CommandContext(ctx, newestKubectl, "top", "nodes").CombinedOutput()
		if err != nil {
			return fmt.Errorf("kubectl top nodes: %w: %s", err, output)
		}
		if strings.Contains(string(output), "<unknown>") {
			return fmt.Errorf("kubectl top nodes has no usage: %s", output)
		}
		return nil
	}
	// An empty list passes: the server's own pod is the only one, and is replaced.
	listPods := traffic.NewPodListRequest(newClient(t), "kube-system", 0)

	runKubectl(t, "rollout", "status", systemNamespaceFlag, serverDeployment, timeoutFlag)
	sandboxtest.WaitUntil(t, func() error { return checkTopNodes(t.Context()) })
	stopTop := traffic.StartClients(t, 1, 250*time.Millisecond, checkTopNodes)
	stopList := traffic.StartClients(t, 1, 100*time.Millisecond, listPods)
	return func() {
		stopTop()
		stopList()
	}
}

// waitForImage waits until the rollout has finished and the server's only pod has image.
func waitForImage(t *testing.T, image string) {
	t.Helper()
	runKubectl(t, "rollout", "status", systemNamespaceFlag, serverDeployment, timeoutFlag)
	sandboxtest.WaitUntil(t, func() error {
		if actual := runKubectl(t, "get", "pods", systemNamespaceFlag, "--output=jsonpath={.items[*].spec.containers[0].image}"); actual != image {
			return fmt.Errorf("the pods' images are %q, expected %q", actual, image)
		}
		return nil
	})
}

func waitForVerification(t *testing.T, apiServices ...string) {
	t.Helper()
	for _, condition := range []string{"--for=jsonpath={.spec.caBundle}", "--for=condition=Available"} {
		runKubectl(t, append([]string{"wait", condition, timeoutFlag}, apiServices...)...)
	}
}

// disableVerification is the first step of the rollback procedure in docs/install.md.
func disableVerification(t *testing.T) {
	t.Helper()
	names := strings.Fields(runKubectl(t, "get", "apiservices", "--selector=app.kubernetes.io/component=api-service", "--output=name"))
	runKubectl(t, append([]string{"patch", "--field-manager=helm", "--type=merge",
		`--patch={"metadata":{"annotations":{"plimsoll.dev/inject-ca-from":null}},"spec":{"caBundle":null,"insecureSkipTLSVerify":true}}`}, names...)...)
}

func requireAPIServices(t *testing.T, expected ...string) {
	t.Helper()
	actual := strings.Fields(runKubectl(t, "get", "apiservices", `--output=jsonpath={.items[?(@.spec.group=="metrics.k8s.io")].spec.version}`))
	if !slices.Equal(actual, expected) {
		t.Errorf("the registered versions are %q, expected %q", actual, expected)
	}
}

func uninstallRelease(t *testing.T, helm helmClient) {
	t.Helper()
	runCommand(t, helm.path, "uninstall", "metrics-server", systemNamespaceFlag, "--wait")
	requireUninstalled(t)
}
