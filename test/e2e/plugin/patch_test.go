package plugin

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/diff"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"
	"sigs.k8s.io/yaml"

	"github.com/plimsoll-k8s/plimsoll/test/e2e/fixture"
)

const workloadKinds = "deployments,statefulsets,daemonsets,cronjobs"

// newNamespacedFixture returns a fixture for a new namespace, which is emptied when the test ends.
func newNamespacedFixture(t *testing.T) pluginFixture {
	f := pluginFixture{fixture.New(t, cluster)}
	f.DeleteOnCleanup(workloadKinds+",verticalpodautoscalers,horizontalpodautoscalers", "--all", "--wait=false")
	return f
}

func (f pluginFixture) runRecommend(args ...string) string {
	f.Helper()
	output, err := cluster.RunKubectl(f.Context(), append([]string{"plimsoll", "recommend", "-n", f.Namespace, "--min-history=0"}, args...)...)
	f.RequireNoError(err)
	return output
}

func (f pluginFixture) readManifest(name string) string {
	content, err := os.ReadFile("testdata/unsized.yaml")
	f.RequireNoError(err)
	return strings.ReplaceAll(string(content), "NAME", name)
}

// createRecommendations writes the recommendations of another recommender for the four workloads called name.
func (f pluginFixture) createRecommendations(name string) {
	vpas := cluster.Dynamic.Resource(vpav1.SchemeGroupVersion.WithResource("verticalpodautoscalers")).Namespace(f.Namespace)
	for kind, apiVersion := range map[string]string{"Deployment": "apps/v1", "StatefulSet": "apps/v1", "DaemonSet": "apps/v1", "CronJob": "batch/v1"} {
		var vpa unstructured.Unstructured
		f.RequireNoError(yaml.Unmarshal(fmt.Appendf(nil, `{apiVersion: autoscaling.k8s.io/v1, kind: VerticalPodAutoscaler, metadata: {generateName: sizing-},
			spec: {targetRef: {apiVersion: %s, kind: %s, name: %s}, updatePolicy: {updateMode: "Off"}, recommenders: [{name: other}]}}`, apiVersion, kind, name), &vpa))
		created, err := vpas.Create(f.Context(), &vpa, metav1.CreateOptions{})
		f.RequireNoError(err)
		_, err = vpas.Patch(f.Context(), created.GetName(), types.MergePatchType, []byte(`{"status": {"recommendation": {"containerRecommendations": [
			{"containerName": "app", "target": {"cpu": "100m", "memory": "300Mi"}}, {"containerName": "proxy", "target": {"cpu": "50m"}}]}}}`), metav1.PatchOptions{}, "status")
		f.RequireNoError(err)
	}
}

// getSpecs returns the spec of each workload as YAML, by kind/name.
func (f pluginFixture) getSpecs() map[string]string {
	var list unstructured.UnstructuredList
	f.RequireNoError(list.UnmarshalJSON([]byte(f.RunKubectl("get", workloadKinds, "-o", "json"))))
	specs := map[string]string{}
	for _, item := range list.Items {
		encoded, err := yaml.Marshal(item.Object["spec"])
		f.RequireNoError(err)
		specs[item.GetKind()+"/"+item.GetName()] = string(encoded)
	}
	return specs
}

// assertOnlyResized checks that the workloads whose key satisfies isResized have the recommended resources, and
// that no other field differs from before.
func (f pluginFixture) assertOnlyResized(before map[string]string, isResized func(key string) bool) {
	f.Helper()
	resize := strings.NewReplacer(`cpu: "1"`, "cpu: 100m", "cpu: 500m", "cpu: 50m", "memory: 100Mi", "memory: 300Mi", "memory: 200Mi", "memory: 600Mi")
	after := f.getSpecs()
	for key, expected := range before {
		if isResized(key) {
			expected = resize.Replace(expected)
		}
		if after[key] != expected {
			f.Errorf("%s differs from the expected spec:\n%s", key, diff.Diff(strings.Split(expected, "\n"), strings.Split(after[key], "\n")))
		}
	}
}

// patchFromDirectory runs the loop of docs/right-sizing.md.
func (f pluginFixture) patchFromDirectory() {
	f.Helper()
	directory := filepath.Join(f.TempDir(), "patches")
	f.runRecommend("-o", "patch", "--output-directory", directory)
	files, err := filepath.Glob(filepath.Join(directory, "*.yaml"))
	f.RequireNoError(err)
	for _, file := range files {
		f.RunKubectl("patch", "-f", file, "--patch-file", file)
	}
}

// applyOverlay applies the output of kubectl kustomize for an overlay of the current patches on a base of manifest.
func (f pluginFixture) applyOverlay(manifest string) {
	f.Helper()
	directory := f.TempDir()
	f.RequireNoError(os.Mkdir(filepath.Join(directory, "base"), 0o700))
	for name, content := range map[string]string{
		"base/workloads.yaml":     manifest,
		"base/kustomization.yaml": "{namespace: " + f.Namespace + ", resources: [workloads.yaml]}",
		"patches.yaml":            f.runRecommend("-o", "patch"),
		"kustomization.yaml":      "{resources: [base], patches: [{path: patches.yaml}]}",
	} {
		f.RequireNoError(os.WriteFile(filepath.Join(directory, name), []byte(content), 0o600))
	}
	rendered := f.RunKubectl("kustomize", directory)
	if strings.Contains(rendered, "use-kubectl-patch-not-apply") {
		f.Errorf("the guard key is in the output of kustomize:\n%s", rendered)
	}
	f.RunKubectl("apply", "-f", f.WriteTempFile(rendered))
}

func TestRecommendPatchesChangeOnlyResourcesWithKubectl(t *testing.T) {
	f := newNamespacedFixture(t)
	runWithManifest := func(manifest string, args ...string) { f.RunKubectl(append(args, "-f", f.WriteTempFile(manifest))...) }
	runWithManifest(f.readManifest("applied"), "apply")
	runWithManifest(f.readManifest("server-side"), "apply", "--server-side")
	for _, name := range []string{"created", "adopted", "partial"} {
		runWithManifest(f.readManifest(name), "create")
	}
	// Only the manager of client-side apply owns these variables, so the API server would accept their deletion.
	runWithManifest(strings.ReplaceAll(f.readManifest("adopted"), "LEVEL", "MODE"), "apply")
	runWithManifest(`{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "partial"},
		"spec": {"template": {"spec": {"containers": [{"name": "app", "env": [{"name": "MODE", "value": "a"}]}]}}}}`, "apply")
	for _, name := range []string{"applied", "server-side", "created", "adopted", "partial"} {
		f.createRecommendations(name)
	}
	before, patchFile := f.getSpecs(), f.WriteTempFile(f.runRecommend("-o", "patch"))
	runRejected := func(expectedError string, args ...string) {
		t.Helper()
		if _, err := cluster.RunKubectl(f.Context(), append(args, "-f", patchFile)...); err == nil || !strings.Contains(err.Error(), expectedError) {
			t.Errorf("kubectl %v: expected the error %q, actual %v", args, expectedError, err)
		}
	}

	runRejected("use-kubectl-patch-not-apply", "apply", "--server-side", "--force-conflicts")
	runRejected("use-kubectl-patch-not-apply", "apply", "--server-side", "--force-conflicts", "--field-manager=other", "--validate=false")
	runRejected("", "replace")
	// kubectl patch reads only the first document, which names another workload.
	if _, err := cluster.RunKubectl(f.Context(), "patch", "-n", f.Namespace, "deployment/created", "--patch-file", patchFile); err == nil {
		t.Error("kubectl patch accepted the patch of another workload")
	}
	f.assertOnlyResized(before, func(string) bool { return false })

	runRejected("Required value", "apply")
	isUnprotected := func(key string) bool { return key != "Deployment/partial" }
	f.assertOnlyResized(before, func(key string) bool {
		return isUnprotected(key) && !strings.HasSuffix(key, "/applied") && !strings.HasSuffix(key, "/adopted")
	})

	f.patchFromDirectory()
	f.assertOnlyResized(before, isUnprotected)

	output, _ := f.runPlugin("recommend", "-n", f.Namespace, "--min-history=0", "-o", "patch")
	_, command, _ := strings.Cut(output, "\nkubectl ")
	command, _, _ = strings.Cut(command, "\n")
	f.RunKubectl(strings.Fields(strings.ReplaceAll(command, "'", ""))...)
	f.assertOnlyResized(before, func(string) bool { return true })
	f.RequireNoError(fixture.CheckEqual("the second report's patches", f.runRecommend("-o", "patch"), ""))

	// A patch that became the last applied configuration does not hinder a later apply of the manifest.
	runWithManifest(f.readManifest("created"), "apply")
	f.assertOnlyResized(before, func(key string) bool { return !strings.HasSuffix(key, "/created") })
}

func TestRecommendPatchesChangeOnlyResourcesWithKustomize(t *testing.T) {
	f := newNamespacedFixture(t)
	f.RunKubectl("apply", "-f", f.WriteTempFile(f.readManifest("app")))
	f.createRecommendations("app")
	before := f.getSpecs()
	f.applyOverlay(f.readManifest("app"))
	f.assertOnlyResized(before, func(string) bool { return true })
	f.RequireNoError(fixture.CheckEqual("the second report's patches", f.runRecommend("-o", "patch"), ""))
}
