//go:build node

package node

import (
	"strings"
	"testing"
)

const (
	componentsPath = repositoryRoot + "/manifests/components.yaml"
	horizontalCRD  = "crd/horizontalautoscalers.autoscaling.plimsoll.dev"
)

func TestHelmInstallationServesMetricsAndAutoscales(t *testing.T) {
	defer applyManifest(t, "testdata/known-usage.yaml")()
	// The three commands of docs/install.md, with no wait between them.
	runCommand(t, "helm", "upgrade", "--install", "metrics-server", chartDir, systemNamespaceFlag)
	runKubectl(t, "rollout", "status", systemNamespaceFlag, serverDeployment, timeoutFlag)
	if output := runKubectl(t, "top", "nodes"); strings.Contains(output, "<unknown>") {
		t.Errorf("kubectl top nodes has no usage:\n%s", output)
	}
	t.Run("usage", testUsage)
	t.Run("new containers", testNewContainers)
	t.Run("horizontal autoscaling", testHorizontalAutoscaling)
	t.Run("vertical autoscaling", testVerticalAutoscaling)
	t.Run("combined autoscaling", testCombinedScaling)

	upgradeChart(t, "--values="+chartDir+"/profiles/high-availability.yaml", "--set=tls.managed.lifetime=2m")
	t.Run("rolling update and renewal", testRollingUpdateAndRenewal)
	t.Run("failover", testFailover)

	upgradeChart(t, "--values="+chartDir+"/profiles/host-network.yaml")
	t.Run("usage with hostNetwork", testUsage)

	runCommand(t, "helm", "uninstall", "metrics-server", systemNamespaceFlag, "--wait")
	requireUninstalled(t)
	runKubectl(t, "get", horizontalCRD)
}

func TestManifestInstallationServesMetricsAndAutoscales(t *testing.T) {
	defer applyManifest(t, "testdata/known-usage.yaml")()
	// The Metrics API must work before the CRD is installed.
	runKubectl(t, "delete", horizontalCRD, "--ignore-not-found")
	runKubectl(t, "apply", "--filename="+componentsPath)
	waitForRollout(t)
	t.Run("usage", testUsage)
	runKubectl(t, "apply", "--filename="+repositoryRoot+"/manifests/base/crds.yaml")
	runKubectl(t, "wait", horizontalCRD, "--for=condition=Established", timeoutFlag)
	t.Run("horizontal autoscaling", testHorizontalAutoscaling)

	runKubectl(t, "delete", "--filename="+componentsPath)
	requireUninstalled(t)
	runKubectl(t, "delete", horizontalCRD) // It must exist, and Helm would not adopt it in a later test.
}

func requireUninstalled(t *testing.T) {
	t.Helper()
	const kinds = "apiservices,mutatingwebhookconfigurations,clusterroles,clusterrolebindings,roles,rolebindings,secrets,serviceaccounts,services,deployments"
	for name := range strings.FieldsSeq(runKubectl(t, "get", kinds, systemNamespaceFlag, "--output=name")) {
		if strings.Contains(name, "metrics") {
			t.Errorf("%s still exists after uninstallation", name)
		}
	}
	runKubectl(t, "wait", "pods", "--all", systemNamespaceFlag, "--for=delete", timeoutFlag)
}
