// Package install tests the chart, the manifests, the managed certificate and replicas, against a real API server.
package install

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/plimsoll-k8s/plimsoll/test/e2e/fixture"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

const (
	repositoryRoot = "../../.."
	chartPath      = repositoryRoot + "/charts/metrics-server"
)

// helmFixture runs Helm. Its Cluster is nil in tests that only render the chart.
type helmFixture struct{ fixture.Fixture }

func newHelmFixture(t *testing.T, cluster *sandbox.Cluster) helmFixture {
	return helmFixture{fixture.NewInNamespace(t, cluster, "")}
}

func (f helmFixture) runHelm(args ...string) {
	f.Helper()
	_, err := f.tryRunHelm(f.Cluster.Kubeconfig, append(args, systemNamespaceFlag)...)
	f.RequireNoError(err)
}

// upgradeRelease installs or upgrades the chart.
func (f helmFixture) upgradeRelease(flags ...string) {
	f.Helper()
	f.runHelm(append([]string{"upgrade", "--install", "metrics-server", chartPath, "--reset-values"}, flags...)...)
}

func (f helmFixture) uninstallRelease() {
	f.Helper()
	f.runHelm("uninstall", "metrics-server", "--wait")
}

// tryRunHelm runs the pinned Helm, which `make bin/helm` builds. If kubeconfig is os.DevNull, it uses no cluster.
func (f helmFixture) tryRunHelm(kubeconfig string, args ...string) (string, error) {
	f.Helper()
	var stderr strings.Builder
	cmd := exec.CommandContext(f.Context(), repositoryRoot+"/bin/helm", args...)
	cmd.Env = []string{"HOME=" + f.TempDir(), "KUBECONFIG=" + kubeconfig}
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if errors.Is(err, os.ErrNotExist) {
		f.Fatalf("%v: run `make bin/helm` first", err)
	}
	if err != nil {
		err = fmt.Errorf("helm %s: %w: %s%s", strings.Join(args, " "), err, out, stderr.String())
	}
	return string(out), err
}

func (f helmFixture) tryRenderChart(flags ...string) (string, error) {
	f.Helper()
	return f.tryRunHelm(os.DevNull, append([]string{"template", "metrics-server", chartPath, "--namespace=kube-system"}, flags...)...)
}

func (f helmFixture) renderChart(flags ...string) string {
	f.Helper()
	manifests, err := f.tryRenderChart(flags...)
	f.RequireNoError(err)
	return manifests
}

// writeValuesFlag returns Helm's flag for a values file with this content.
func (f helmFixture) writeValuesFlag(content string) string {
	f.Helper()
	return "--values=" + f.WriteTempFile(content)
}

// manifestSet maps Kind/name to a decoded manifest.
type manifestSet map[string]map[string]any

func parseManifests(t *testing.T, manifests string) manifestSet {
	t.Helper()
	parsed := manifestSet{}
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(manifests)); ; {
		var object unstructured.Unstructured
		err := decoder.Decode(&object.Object)
		if errors.Is(err, io.EOF) {
			return parsed
		}
		sandboxtest.RequireNoError(t, err)
		if object.Object != nil {
			parsed[object.GetKind()+"/"+object.GetName()] = object.Object
		}
	}
}

func convertManifest[T any](t *testing.T, objects manifestSet, key string) *T {
	t.Helper()
	if objects[key] == nil {
		t.Fatalf("the manifests do not contain %s", key)
	}
	object := new(T)
	sandboxtest.RequireNoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(objects[key], object))
	return object
}
