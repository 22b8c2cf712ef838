package install

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/plimsoll-k8s/plimsoll/test/e2e/fixture"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

const (
	upstreamChartPath   = repositoryRoot + "/test/node/testdata/upstream"
	v1APIService        = "apiservice/v1.metrics.k8s.io"
	serverDeployment    = "deployment/metrics-server"
	systemNamespaceFlag = "--namespace=kube-system"
)

// migrationFixture is a Helm release in a cluster without controllers. The test simulates the Deployment controller
// and the server.
type migrationFixture struct{ helmFixture }

func (f migrationFixture) installUpstream(flags ...string) {
	f.Helper()
	f.runHelm(append([]string{"install", "metrics-server", upstreamChartPath}, flags...)...)
	f.setPodCounts(1, 1)
}

// setPodCounts writes the Deployment's status: total pods, of which updated are from its current template.
func (f migrationFixture) setPodCounts(total, updated int) {
	f.Helper()
	f.RunKubectl("patch", serverDeployment, "--subresource=status", "--type=merge", fmt.Sprintf(
		`--patch={"status": {"observedGeneration": %s, "replicas": %d, "updatedReplicas": %d, "readyReplicas": 1, "availableReplicas": 1}}`,
		f.getField(serverDeployment, ".metadata.generation"), total, updated))
}

func (f migrationFixture) enableVerification() {
	f.Helper()
	f.RunKubectl("patch", v1beta1APIService, "--type=merge", "--field-manager="+f.getField(v1beta1APIService, `.metadata.annotations.plimsoll\.dev/field-manager`),
		fmt.Sprintf(`--patch={"spec": {"insecureSkipTLSVerify": null, "caBundle": %q}}`, f.encodeCA()))
}

// disableVerification runs the documented patch.
func (f migrationFixture) disableVerification() {
	f.Helper()
	apiServices := strings.Fields(f.RunKubectl("get", "apiservices", "--selector=app.kubernetes.io/component=api-service", "--output=name"))
	f.RunKubectl(append([]string{"patch", "--field-manager=helm", "--type=merge",
		`--patch={"metadata":{"annotations":{"plimsoll.dev/inject-ca-from":null}},"spec":{"caBundle":null,"insecureSkipTLSVerify":true}}`}, apiServices...)...)
}

func (f migrationFixture) requireMaxUnavailable(expected string) {
	f.Helper()
	if actual := f.getField(serverDeployment, ".spec.strategy.rollingUpdate.maxUnavailable"); actual != expected {
		f.Fatalf("maxUnavailable is %s, expected %s", actual, expected)
	}
}

func (f migrationFixture) encodeCA() string {
	return base64.StdEncoding.EncodeToString(f.Cluster.CA.Cert)
}

func (f migrationFixture) getField(object, path string) string {
	f.Helper()
	return f.RunKubectl("get", object, "--ignore-not-found", "--output=jsonpath={"+path+"}")
}

// requireTLSSettings compares an APIService's insecureSkipTLSVerify and caBundle, concatenated, with expected.
func (f migrationFixture) requireTLSSettings(apiService, expected string) {
	f.Helper()
	if actual := f.getField(apiService, ".spec.insecureSkipTLSVerify}{.spec.caBundle"); actual != expected {
		f.Fatalf("%s has %q, expected %q", apiService, actual, expected)
	}
}

func (f migrationFixture) requireV1Unregistered() {
	f.Helper()
	if f.getField(v1APIService, ".metadata.name") != "" {
		f.Fatal("the v1 APIService is registered, expected it to be absent")
	}
}

func TestChartMigratesFromAndToUpstream(t *testing.T) {
	t.Parallel()
	cluster := sandboxtest.Start(t, sandbox.Options{RBAC: sandbox.NoRBAC})
	f := newHelmFixture(t, cluster)
	sandboxtest.RequireNoError(t, cluster.ApplyFiles(t.Context(), "testdata/third-party-crds.yaml"))
	f.RunKubectl("delete", "service", systemNamespaceFlag, "metrics-server")

	// Client-side apply is what Helm 3 does.
	newRollbackTest := func(applyFlag string) func(migrationFixture) {
		return func(f migrationFixture) {
			f.installUpstream(applyFlag)
			for range 2 { // The second upgrade follows a rollout that failed.
				f.upgradeRelease()
				f.setPodCounts(2, 1)
				f.requireTLSSettings(v1beta1APIService, "true")
				f.requireV1Unregistered()
			}
			f.setPodCounts(1, 1)
			f.enableVerification()
			f.upgradeRelease()
			f.requireTLSSettings(v1beta1APIService, f.encodeCA())
			f.requireTLSSettings(v1APIService, f.encodeCA())
			f.upgradeRelease()
			f.runHelm("rollback", "metrics-server")
			f.requireTLSSettings(v1beta1APIService, f.encodeCA())
			f.runHelm("rollback", "metrics-server", "3")
			f.requireTLSSettings(v1beta1APIService, "true")
			f.requireV1Unregistered()
		}
	}
	newIssuerChangeTest := func(applyFlag string) func(migrationFixture) {
		return func(f migrationFixture) {
			caBundleFlag := "--set-file=apiService.caBundle=" + cluster.CAFile()
			f.upgradeRelease(applyFlag)
			f.setPodCounts(1, 1)
			f.RunKubectl("patch", v1beta1APIService, "--type=merge", "--field-manager=plimsoll", `--patch={"spec": {"caBundle": "b2xk"}}`)
			f.disableVerification()
			f.upgradeRelease(caBundleFlag)
			f.requireTLSSettings(v1beta1APIService, "true")
			f.setPodCounts(1, 1)
			f.upgradeRelease(caBundleFlag, "--server-side=false")
			f.requireTLSSettings(v1beta1APIService, f.encodeCA())
		}
	}
	newDowngradeTest := func(applyFlag string) func(migrationFixture) {
		return func(f migrationFixture) {
			f.installUpstream(applyFlag, "--set-file=caBundle="+cluster.CAFile())
			f.upgradeRelease()
			f.disableVerification()
			f.runHelm("upgrade", "metrics-server", upstreamChartPath, "--reset-values")
			f.runHelm("rollback", "metrics-server", "1")
			f.requireTLSSettings(v1beta1APIService, f.encodeCA())
		}
	}
	for name, test := range map[string]func(migrationFixture){
		"the issuer changes with server-side apply":                newIssuerChangeTest("--server-side=true"),
		"the issuer changes with client-side apply":                newIssuerChangeTest("--server-side=false"),
		"server-side apply returns to a verified upstream":         newDowngradeTest("--server-side=true"),
		"client-side apply returns to a verified upstream":         newDowngradeTest("--server-side=false"),
		"every revision can be rolled back with server-side apply": newRollbackTest("--server-side=true"),
		"every revision can be rolled back with client-side apply": newRollbackTest("--server-side=false"),
		"server-side apply rolls back to upstream after verification is enabled": func(f migrationFixture) {
			f.installUpstream("--set=versions={v1beta1,v1}")
			f.upgradeRelease()
			f.requireTLSSettings(v1APIService, "true")
			f.enableVerification()
			f.runHelm("rollback", "metrics-server")
			f.requireTLSSettings(v1beta1APIService, "true")
		},
		"upstream's CA is trusted until its pods are deleted": func(f migrationFixture) {
			const extraCA = `.metadata.annotations.plimsoll\.dev/extra-ca`
			f.installUpstream("--set-file=caBundle=" + cluster.CAFile())
			f.upgradeRelease("--set=tls.type=helm")
			f.requireTLSSettings(v1beta1APIService, f.encodeCA())
			if actual := f.getField(v1beta1APIService, extraCA); strings.TrimSpace(actual) != strings.TrimSpace(string(cluster.CA.Cert)) {
				f.Errorf("extra-ca is %q, expected upstream's CA", actual)
			}
			f.setPodCounts(1, 1)
			f.upgradeRelease("--set=tls.type=helm")
			if f.getField(v1beta1APIService, extraCA) != "" {
				f.Error("extra-ca is still set after the rollout")
			}
		},
		"another issuer's certificate is verified after the rollout": func(f migrationFixture) {
			caBundleFlag := "--set-file=apiService.caBundle=" + cluster.CAFile()
			f.installUpstream()
			f.upgradeRelease(caBundleFlag)
			f.requireTLSSettings(v1beta1APIService, "true")
			f.setPodCounts(1, 1)
			f.upgradeRelease(caBundleFlag)
			f.requireTLSSettings(v1beta1APIService, f.encodeCA())
		},
		"upstream's pod on the host network is not stopped first": func(f migrationFixture) {
			f.installUpstream()
			for _, step := range []struct {
				podCount int
				expected string
			}{{1, "0"}, {2, "0"}, {1, "1"}} { // The first rollout fails, and the second succeeds.
				f.setPodCounts(step.podCount, 1)
				f.upgradeRelease("--set=hostNetwork.enabled=true,apiService.insecureSkipTLSVerify=true")
				f.requireMaxUnavailable(step.expected)
			}
		},
		"a user-managed APIService is not treated as another server's": func(f migrationFixture) {
			apiService := f.WriteTempFile(f.renderChart("--show-only=templates/apiservices.yaml"))
			f.RunKubectl("apply", "--filename="+apiService)
			f.DeleteOnCleanup("--filename=" + apiService)
			f.RunKubectl("label", v1beta1APIService, v1APIService, "app.kubernetes.io/component-")
			f.upgradeRelease("--set=hostNetwork.enabled=true,apiService.create=false")
			f.requireMaxUnavailable("1")
		},
		"one forced upgrade resolves the conflict with kubectl set image": func(f migrationFixture) {
			f.installUpstream()
			f.RunKubectl("set", "image", serverDeployment, "metrics-server=localhost/plimsoll/metrics-server:v0.1.0")
			f.upgradeRelease()
			f.upgradeRelease("--set=image.tag=second", "--force-conflicts")
			f.upgradeRelease("--set=image.tag=third")
			f.runHelm("rollback", "metrics-server", "1")
		},
		"Helm does not overwrite the caBundle that the server injected": func(f migrationFixture) {
			f.upgradeRelease()
			f.RunKubectl("patch", v1beta1APIService, "--type=merge", "--field-manager=plimsoll", fmt.Sprintf(`--patch={"spec": {"caBundle": %q}}`, f.encodeCA()))
			f.upgradeRelease("--set=image.tag=second")
			f.runHelm("rollback", "metrics-server")
			f.requireTLSSettings(v1beta1APIService, f.encodeCA())
			f.requireTLSSettings(v1APIService, "")
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := migrationFixture{helmFixture{fixture.NewInNamespace(t, cluster, sandbox.ServerNamespace)}}
			f.Cleanup(f.uninstallRelease)
			test(f)
		})
	}
}

func TestKubectlDeleteKeepsAutoscalers(t *testing.T) {
	t.Parallel()
	cluster := sandboxtest.Start(t, sandbox.Options{RBAC: sandbox.NoRBAC})
	f := newHelmFixture(t, cluster)
	f.RunKubectl("delete", "service", systemNamespaceFlag, "metrics-server")
	waitUntilCRDIsProtected := func() {
		t.Helper()
		f.WaitUntil(func() error {
			_, err := cluster.RunKubectl(t.Context(), "delete", "--dry-run=server", "--filename="+repositoryRoot+"/manifests/base/crds.yaml")
			if err == nil || !strings.Contains(err.Error(), "this CRD is kept") {
				return fmt.Errorf("the policy is not in effect: %w", err)
			}
			return nil
		})
	}
	requireCRDsKept := func() {
		t.Helper()
		if deleted := f.RunKubectl("get", "crd", "--output=jsonpath={..deletionTimestamp}"); deleted != "" {
			t.Fatal("a CRD is being deleted")
		}
		f.RunKubectl("get", "--filename=testdata/autoscaler.yaml")
		if remaining := f.RunKubectl("get", "deployments,apiservices,validatingadmissionpolicies", systemNamespaceFlag, "--selector=k8s-app=metrics-server", "--output=name"); remaining != "" {
			t.Errorf("objects were not deleted: %s", remaining)
		}
	}

	f.RunKubectl("apply", "--filename="+repositoryRoot+"/manifests/base/crds.yaml", "--filename="+repositoryRoot+"/manifests/components.yaml")
	f.WaitUntil(func() error { return cluster.ApplyFiles(t.Context(), "testdata/autoscaler.yaml") })
	waitUntilCRDIsProtected() // for example, from pruning
	f.RunKubectl("delete", "--filename="+repositoryRoot+"/manifests/components.yaml")
	requireCRDsKept()

	f.RunKubectl("apply", "--kustomize=testdata/every-feature")
	waitUntilCRDIsProtected()
	if _, err := cluster.RunKubectl(t.Context(), "delete", "--kustomize=testdata/every-feature"); err == nil || !strings.Contains(err.Error(), "this CRD is kept") {
		t.Errorf("expected a denial for the CRDs, actual: %v", err)
	}
	requireCRDsKept()
	f.RunKubectl("get", "crd/verticalpodautoscalers.autoscaling.k8s.io", "crd/verticalpodautoscalercheckpoints.autoscaling.k8s.io")
}
