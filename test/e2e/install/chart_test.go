package install

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

// The subtests share a cluster, and each uninstalls its release in a cleanup function.
func TestChartRendersAndInstalls(t *testing.T) {
	t.Parallel()
	cluster := sandboxtest.Start(t, sandbox.Options{RBAC: sandbox.NoRBAC})
	f := newHelmFixture(t, cluster)
	sandboxtest.RequireNoError(t, cluster.ApplyFiles(t.Context(), "testdata/third-party-crds.yaml"))
	f.RunKubectl("delete", "service", "--namespace=kube-system", "metrics-server")

	t.Run("every profile is valid", func(t *testing.T) { newHelmFixture(t, cluster).testProfiles() })
	t.Run("the manifests match the chart", func(t *testing.T) { newHelmFixture(t, cluster).testManifests() })
	t.Run("RBAC permissions match the enabled features", func(t *testing.T) { newHelmFixture(t, cluster).testRBAC() })
	t.Run("CRDs are kept after uninstall", func(t *testing.T) { newHelmFixture(t, cluster).testCRDRetention() })
	t.Run("an existing Secret provides the CA", func(t *testing.T) { newHelmFixture(t, cluster).testExistingSecret() })
}

func (f helmFixture) dryRunApply(manifests string) {
	f.Helper()
	f.RunKubectl("apply", "--dry-run=server", "--validate=strict", "--warnings-as-errors", "--filename="+f.WriteTempFile(manifests))
}

func (f helmFixture) testProfiles() {
	restrictedNamespace := sandboxtest.CreateNamespace(f.T, f.Cluster)
	f.RunKubectl("label", "namespace", restrictedNamespace, "pod-security.kubernetes.io/enforce=restricted")

	profiles := map[string]string{
		"default":      f.writeValuesFlag(""),
		"everything":   f.writeValuesFlag("{horizontalAutoscaling: all, verticalAutoscaling: apply, networkPolicy: {enabled: true}}"),
		"cert-manager": f.writeValuesFlag("{tls: {type: cert-manager}, verticalAutoscaling: apply}"),
	}
	profileFiles, err := os.ReadDir(chartPath + "/profiles")
	f.RequireNoError(err)
	for _, profile := range profileFiles {
		profiles[profile.Name()] = "--values=" + filepath.Join(chartPath, "profiles", profile.Name())
	}

	for name, flag := range profiles {
		f.Run(name, func(t *testing.T) {
			f := newHelmFixture(t, f.Cluster)
			_, err := f.tryRunHelm(os.DevNull, "lint", "--strict", chartPath, flag)
			f.RequireNoError(err)
			manifests := f.renderChart(flag)
			if manifests != f.renderChart(flag) {
				f.Error("two renderings differ")
			}
			f.dryRunApply(manifests)

			spec := convertManifest[appsv1.Deployment](f.T, parseManifests(f.T, manifests), "Deployment/metrics-server").Spec.Template.Spec
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "server"}, Spec: spec}
			_, err = f.Cluster.Client.CoreV1().Pods(restrictedNamespace).Create(f.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
			// The restricted level forbids hostNetwork, so that profile also shows that the level is enforced.
			if (err != nil) != spec.HostNetwork {
				f.Errorf("under the restricted Pod Security level: %v", err)
			}
		})
	}
}

func (f helmFixture) testManifests() {
	components, err := os.ReadFile(repositoryRoot + "/manifests/components.yaml")
	f.RequireNoError(err)
	for name, test := range map[string]struct{ manifests, values string }{
		"components.yaml": {string(components), f.writeValuesFlag("crds: {horizontal: false}")},
		"the base":        {f.RunKubectl("kustomize", repositoryRoot+"/manifests/base"), f.writeValuesFlag("")},
		"high availability": {
			f.RunKubectl("kustomize", repositoryRoot+"/manifests/high-availability"),
			"--values=" + chartPath + "/profiles/high-availability.yaml",
		},
		"every feature": {
			f.RunKubectl("kustomize", "testdata/every-feature"),
			f.writeValuesFlag("{horizontalAutoscaling: all, verticalAutoscaling: apply}"),
		},
	} {
		f.Run(name, func(t *testing.T) {
			f := newHelmFixture(t, f.Cluster)
			f.dryRunApply(test.manifests)
			actual, expected := parseManifests(f.T, test.manifests), parseManifests(f.T, f.renderChart("--set=plainManifest=true", test.values))
			// Helm keeps CRDs by annotation, so only the manifests have this policy and binding.
			delete(actual, "ValidatingAdmissionPolicy/metrics-server-crd-protection")
			delete(actual, "ValidatingAdmissionPolicyBinding/metrics-server-crd-protection")
			if actual, expected := actual.extractFlags(), expected.extractFlags(); !reflect.DeepEqual(actual, expected) {
				f.Errorf("the flags are %v, expected %v", actual, expected)
			}
			for key := range expected {
				if !reflect.DeepEqual(actual[key], expected[key]) {
					f.Errorf("%s is\n%v, expected\n%v", key, actual[key], expected[key])
				}
			}
			if len(actual) != len(expected) {
				f.Errorf("object count: actual %d, expected %d", len(actual), len(expected))
			}
		})
	}
}

// extractFlags removes the server's arguments, and returns each flag's last value.
func (objects manifestSet) extractFlags() map[string]string {
	container := objects.getField("Deployment/metrics-server spec template spec containers 0").(map[string]any)
	flags := map[string]string{}
	for _, argument := range container["args"].([]any) {
		name, value, _ := strings.Cut(argument.(string), "=")
		flags[name] = value
	}
	delete(container, "args")
	return flags
}

func (f helmFixture) testCRDRetention() {
	const (
		horizontalCRD = "crd/horizontalautoscalers.autoscaling.plimsoll.dev"
		verticalCRD   = "crd/verticalpodautoscalers.autoscaling.k8s.io"
		printColumns  = "--output=jsonpath={.spec.versions[0].additionalPrinterColumns}"
		removeColumns = `--patch=[{"op": "remove", "path": "/spec/versions/0/additionalPrinterColumns"}]`
	)
	f.DeleteOnCleanup(horizontalCRD, verticalCRD, "crd/verticalpodautoscalercheckpoints.autoscaling.k8s.io")
	f.Cleanup(func() { f.runHelm("uninstall", "metrics-server", "--wait", "--ignore-not-found") })
	f.RunKubectl("delete", "crd", "--selector=app.kubernetes.io/component=crd")
	f.RequireNoError(f.Cluster.ApplyFiles(f.Context(), repositoryRoot+"/charts/metrics-server/files/crds/vertical/autoscaling.k8s.io_verticalpodautoscalers.yaml"))
	f.upgradeRelease("--set=verticalAutoscaling=recommend")
	f.WaitUntil(func() error { return f.Cluster.ApplyFiles(f.Context(), "testdata/autoscaler.yaml") })

	// Simulate the CRDs of an older release.
	f.RunKubectl("patch", horizontalCRD, verticalCRD, "--type=json", removeColumns)
	f.upgradeRelease("--set=verticalAutoscaling=recommend", "--force-conflicts")
	if f.RunKubectl("get", horizontalCRD, printColumns) == "" {
		f.Error("an upgrade did not update the HorizontalAutoscaler CRD")
	}
	if f.RunKubectl("get", verticalCRD, printColumns) != "" {
		f.Error("an upgrade changed a pre-existing CRD")
	}

	f.upgradeRelease("--set=horizontalAutoscaling=off")
	f.upgradeRelease()
	f.uninstallRelease()
	f.RunKubectl("get", "--filename=testdata/autoscaler.yaml")
	f.RunKubectl("get", verticalCRD, "crd/verticalpodautoscalercheckpoints.autoscaling.k8s.io")
}

func (f helmFixture) testExistingSecret() {
	f.DeleteOnCleanup("secret", "own", systemNamespaceFlag)
	f.RunKubectl("create", "secret", "generic", "own", "--namespace=kube-system", "--from-file=ca.crt="+f.Cluster.CAFile())
	f.upgradeRelease("--set=tls.type=existingSecret,tls.existingSecret.name=own")
	f.Cleanup(f.uninstallRelease)
	if actual := f.getCABundle("apiservice/v1.metrics.k8s.io"); actual != string(f.Cluster.CA.Cert) {
		f.Errorf("the caBundle is %q, expected the Secret's", actual)
	}
}
