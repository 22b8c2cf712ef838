package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	discoveryv2 "k8s.io/api/apidiscovery/v2"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/client-go/discovery"
	metricsv1beta1 "k8s.io/metrics/pkg/apis/metrics/v1beta1"
	"sigs.k8s.io/yaml"

	"github.com/plimsoll-k8s/plimsoll/test/e2e/fixture"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/fleet"
)

// assertTable compares kubectl's output with rows of cells. A cell "*" matches any, and one that
// begins with ~ matches a quantity within 1%.
func (f *metricsFixture) assertTable(output string, rows ...string) {
	f.Helper()
	isCellEqual := func(actual, expected string) bool {
		if quantity, ok := strings.CutPrefix(expected, "~"); ok {
			parsed, err := resource.ParseQuantity(actual)
			return err == nil && isWithinOnePercent(parsed, resource.MustParse(quantity))
		}
		return expected == "*" || actual == expected
	}
	isRowEqual := func(actual, expected string) bool {
		return slices.EqualFunc(strings.Fields(actual), strings.Fields(expected), isCellEqual)
	}
	if !slices.EqualFunc(slices.Collect(strings.Lines(output)), rows, isRowEqual) {
		f.Errorf("actual:\n%sexpected:\n%s", output, strings.Join(rows, "\n"))
	}
}

func TestKubectlPrintsUsage(t *testing.T) {
	f := newParallelFixture(t)
	node := f.AddNode(fleet.NodeSpec{Allocatable: sandbox.NewResourceList("4", "8Gi")})
	f.addPod("batch", node, withAnnotation(fleet.CPU, "app=1400m,proxy=200m"), withAnnotation(fleet.Memory, "app=16Mi,proxy=8Mi"), withAnnotation(fleet.Swap, "app=12Mi"))
	f.addServedPods(node, "web")
	f.WaitUntil(f.api.hasPodUsage("batch", "1600m", "24Mi"))
	f.WaitUntil(f.api.matchesNodeUsage(node))

	tables := map[string][]string{
		"top node " + node.Name:                        {node.Name + " ~2000m * 632Mi 7%"},
		"top node --show-swap -l " + f.labelSelector(): {node.Name + " ~2000m * 632Mi 7% 12Mi *"},
		"top pod web":                                 {"web ~300m 96Mi"},
		"top pod --sort-by=memory":                    {"web ~300m 96Mi", "batch ~1600m 24Mi"},
		"top pod --show-swap -l app=batch":            {"batch ~1600m 24Mi 12Mi"},
		"top pod --field-selector=metadata.name!=web": {"batch ~1600m 24Mi"},
		"top pod --containers -A --sort-by=cpu -l " + f.labelSelector(): {
			f.Namespace + " batch app ~1400m 16Mi",
			f.Namespace + " batch proxy ~200m 8Mi",
			f.Namespace + " web app ~250m 64Mi",
			f.Namespace + " web proxy ~50m 32Mi",
		},
		"get podmetrics":                          {"batch 1600m 24Mi *", "web 300m 96Mi *"},
		"get podmetrics --chunk-size=1":           {"batch 1600m 24Mi *", "web 300m 96Mi *"},
		"get podmetrics web --label-columns=app":  {"web 300m 96Mi * web"},
		"get nodemetrics -l " + f.labelSelector(): {node.Name + " ~2000m 632Mi *"},
	}
	for command, rows := range tables {
		f.assertTable(f.RunKubectl(append(strings.Fields(command), "--no-headers")...), rows...)
	}
	f.AssertContains(f.RunKubectl("get", "podmetrics", "web", "-o", "wide"), "NAME", "CPU", "MEMORY", "WINDOW", "NODE", "AGE", node.Name)

	for _, version := range []string{"v1beta1", "v1"} {
		var fromJSON, fromYAML metricsv1beta1.PodMetrics
		raw := f.RunKubectl("get", "--raw", fmt.Sprintf("/apis/metrics.k8s.io/%s/namespaces/%s/pods/web", version, f.Namespace))
		f.RequireNoError(json.Unmarshal([]byte(raw), &fromJSON))
		f.RequireNoError(yaml.UnmarshalStrict([]byte(f.RunKubectl("get", "pods."+version+".metrics.k8s.io", "web", "-o", "yaml")), &fromYAML))
		for _, pod := range []metricsv1beta1.PodMetrics{fromJSON, fromYAML} {
			f.RequireNoError(checkUsage("web", sumUsage(&pod), sandbox.NewResourceList("300m", "96Mi")))
			if pod.APIVersion != "metrics.k8s.io/"+version || pod.Kind != "PodMetrics" || pod.Timestamp.IsZero() || pod.Window.Duration <= 0 {
				t.Errorf("%s: actual %+v", version, pod)
			}
		}
	}
}

func TestServerPublishesDiscoveryAndOpenAPI(t *testing.T) {
	f := newParallelFixture(t)
	f.assertTable(f.RunKubectl("api-resources", "--api-group=metrics.k8s.io", "--no-headers", "-o", "wide"),
		"nodes * false NodeMetrics get,list,watch",
		"pods * true PodMetrics get,list,watch")
	f.AssertContains(f.RunKubectl("api-versions"), "metrics.k8s.io/v1\n", "metrics.k8s.io/v1beta1\n")

	// kube-apiserver would silently fall back to unaggregated discovery, so query the server directly.
	var groups discoveryv2.APIGroupDiscoveryList
	body, err := f.newMetricsClient(sharedServer.Config()).rest.Get().AbsPath("/apis").SetHeader("Accept", discovery.AcceptV2).DoRaw(t.Context())
	f.RequireNoError(err)
	f.RequireNoError(json.Unmarshal(body, &groups))
	if len(groups.Items) != 1 || len(groups.Items[0].Versions) != 2 || len(groups.Items[0].Versions[0].Resources) != 2 {
		t.Errorf("aggregated discovery: actual %s", body)
	}

	// kube-apiserver fetches the OpenAPI specifications asynchronously.
	for _, args := range [][]string{
		{"podmetrics.containers", "--api-version=metrics.k8s.io/v1beta1"},
		{"nodemetrics", "--api-version=metrics.k8s.io/v1"},
		{"podmetrics", "--recursive"},
		{"nodemetrics", "--output=plaintext-openapiv2"},
	} {
		f.WaitUntil(func() error {
			out, err := f.Cluster.RunKubectl(t.Context(), append([]string{"explain"}, args...)...)
			if err != nil {
				return err
			}
			return fixture.CheckContains("kubectl output", out, "usage")
		})
	}
}
