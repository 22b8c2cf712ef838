// Package compat tests that stored objects and user-visible names of earlier releases still work.
//
// The files in testdata record commit 369a9de. A new format or name gets a new fixture or line, and none is removed
// without an upgrade step in CHANGELOG.md. The serving Secret's fixture is in pkg/servingcert, and the plugin's
// name lists are in cmd/kubectl-plimsoll/testdata.
package compat

import (
	"os"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/diff"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"
	"sigs.k8s.io/yaml"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/recommender"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

const (
	autoscalerFixture = "testdata/horizontalautoscaler.yaml"
	checkpointFixture = "testdata/checkpoint.yaml"
)

func readFile(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	sandboxtest.RequireNoError(t, err)
	return content
}

// decodeFile fails on a field that T lacks.
func decodeFile[T any](t *testing.T, path string) *T {
	t.Helper()
	object := new(T)
	sandboxtest.RequireNoError(t, yaml.UnmarshalStrict(readFile(t, path), object))
	return object
}

// assertEncodesAsFile compares the encoded object with the file at path, field by field.
func assertEncodesAsFile(t *testing.T, object any, path string) {
	t.Helper()
	encoded, err := yaml.Marshal(object)
	sandboxtest.RequireNoError(t, err)
	var actual map[string]any
	sandboxtest.RequireNoError(t, yaml.Unmarshal(encoded, &actual))
	if difference := diff.Diff(*decodeFile[map[string]any](t, path), actual); difference != "" {
		t.Errorf("%s differs (-expected +actual):\n%s", path, difference)
	}
}

func TestHorizontalAutoscalerRoundTrips(t *testing.T) {
	assertEncodesAsFile(t, decodeFile[v1alpha1.HorizontalAutoscaler](t, autoscalerFixture), autoscalerFixture)
}

func TestCheckpointRoundTrips(t *testing.T) {
	stored := decodeFile[vpav1.VerticalPodAutoscalerCheckpoint](t, checkpointFixture)
	history, err := recommender.Load(stored)
	sandboxtest.RequireNoError(t, err)

	saved := stored.DeepCopy()
	saved.Annotations, saved.Status = nil, vpav1.VerticalPodAutoscalerCheckpointStatus{}
	sandboxtest.RequireNoError(t, history.Save(saved, stored.Status.LastUpdateTime.Time))
	delete(saved.Annotations, v1alpha1.BasisAnnotation) // It is derived from the rest.
	assertEncodesAsFile(t, saved, checkpointFixture)
}

// The API server validates each object against the current CRD, and prunes the fields that the CRD lacks.
func TestCRDsPreserveStoredObjects(t *testing.T) {
	t.Parallel()
	cluster := sandboxtest.Start(t, sandbox.Options{RBAC: sandbox.RBACFromManifests("base/crds.yaml", "features/vertical-recommend/crds.yaml")})
	for path, testCase := range map[string]struct {
		resource             schema.GroupVersionResource
		hasStatusSubresource bool
	}{
		autoscalerFixture: {v1alpha1.SchemeGroupVersion.WithResource(v1alpha1.Resource), true},
		checkpointFixture: {vpav1.SchemeGroupVersion.WithResource("verticalpodautoscalercheckpoints"), false},
	} {
		expected := decodeFile[unstructured.Unstructured](t, path)
		expected.SetResourceVersion("")
		client := cluster.Dynamic.Resource(testCase.resource).Namespace(expected.GetNamespace())
		actual, err := client.Create(t.Context(), expected, metav1.CreateOptions{})
		sandboxtest.RequireNoError(t, err)
		if testCase.hasStatusSubresource {
			actual.Object["status"] = expected.Object["status"]
			actual, err = client.UpdateStatus(t.Context(), actual, metav1.UpdateOptions{})
			sandboxtest.RequireNoError(t, err)
		}
		for _, field := range []string{"spec", "status"} {
			if difference := diff.Diff(expected.Object[field], actual.Object[field]); difference != "" {
				t.Errorf("the %s of %s differs (-expected +actual):\n%s", field, path, difference)
			}
		}
	}
}
