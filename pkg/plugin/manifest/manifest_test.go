package manifest

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/yaml"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
)

const (
	commonFields = "metadata: {name: web}\nspec:\n  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}\n  maxReplicas: 9\n"
	ownYAML      = "apiVersion: autoscaling.plimsoll.dev/v1alpha1\nkind: HorizontalAutoscaler\n" + commonFields
	hpaYAML      = "apiVersion: autoscaling/v2\nkind: HorizontalPodAutoscaler\n" + commonFields
	v1YAML       = "apiVersion: autoscaling/v1\nkind: HorizontalPodAutoscaler\n" + commonFields
	cpuMetric    = "  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 60}}}]\n"
	fieldsJSON   = `"metadata":{"name":"web"},"spec":{"scaleTargetRef":{"apiVersion":"apps\/v1","kind":"Deployment","name":"web"},"maxReplicas":9}`
	hpaJSON      = `{"apiVersion":"autoscaling/v2","kind":"HorizontalPodAutoscaler",` + fieldsJSON + `}`
)

func readSpec(t *testing.T, content string) v1alpha1.HorizontalAutoscalerSpec {
	t.Helper()
	autoscalers, err := Read(t.Context(), strings.NewReader(content))
	if err != nil || len(autoscalers) != 1 || autoscalers[0].Name != "web" {
		t.Fatalf("%q: expected the autoscaler web, actual %v, %v", content, autoscalers, err)
	}
	return autoscalers[0].Spec
}

func TestReadGivesSameSpecForEachNotation(t *testing.T) {
	const deployment = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: a, name: b}\n"
	for content, reference := range map[string]string{
		"\ufeff" + strings.ReplaceAll(hpaYAML, "\n", "\r\n"):                                                  hpaYAML,
		"---\n# empty\n---\n" + deployment + "--- # source\n" + hpaYAML + "---\n":                             hpaYAML,
		hpaYAML + "  minReplicas:\n  metrics: []\nstatus: {currentMetrics: null}\n":                           hpaYAML,
		`{"kind":"Service"} ` + hpaJSON:                                                                       hpaYAML,
		`{"kind":"List","items":[{"kind":"Service"},` + hpaJSON + `]}`:                                        hpaYAML,
		`{"apiVersion":"autoscaling/v2","kind":"HorizontalPodAutoscalerList","items":[{` + fieldsJSON + `}]}`: hpaYAML,
		v1YAML: hpaYAML,
		v1YAML + "  targetCPUUtilizationPercentage: 60\n": hpaYAML + cpuMetric,
	} {
		if actual, expected := readSpec(t, content), readSpec(t, reference); !equality.Semantic.DeepEqual(actual, expected) {
			t.Errorf("%q: expected %+v, actual %+v", content, expected, actual)
		}
	}
}

func TestReadAppliesDefaults(t *testing.T) {
	encoded, err := yaml.Marshal(readSpec(t, ownYAML+"  burst: {}\n  behavior: {scaleDown: {tolerance: 0.05}}\n"))
	if err != nil {
		t.Fatal(err)
	}
	for _, expected := range []string{"minReplicas: 1", "averageUtilization: 80", "factor: 4", "selectPolicy: Max", "value: 4", "tolerance: 50m", "mode: Scale"} {
		if !strings.Contains(string(encoded), expected) {
			t.Errorf("expected %q in:\n%s", expected, encoded)
		}
	}
	if behavior := readSpec(t, hpaYAML).Behavior; behavior != nil {
		t.Errorf("expected no behavior, actual %v", behavior)
	}
}

func TestReadRejectsInvalidManifests(t *testing.T) {
	for content, expected := range map[string]string{
		"":                                    "found no object",
		"kind: Deployment":                    "found no object",
		"time,value\n1,2":                     "expected a Kubernetes object",
		ownYAML + "---\na: [":                 "document 2: yaml: line 1",
		ownYAML + "  minReplica: 2\n":         `HorizontalAutoscaler "web": unknown field "spec.minReplica"`,
		ownYAML + "metrics: []\n":             `unknown field "metrics"`,
		ownYAML + "  maxReplicas: 3\n":        `key "maxReplicas" already set`,
		ownYAML + "  minReplicas: 10\n":       "must be greater than or equal to minReplicas",
		ownYAML + "  minReplicas: two\n":      "spec.minReplicas",
		ownYAML + "  mode: Off\n":             "spec.mode",
		hpaYAML + "  burst: {}\n":             `unknown field "spec.burst"`,
		v1YAML + cpuMetric:                    `unknown field "spec.metrics"`,
		ownYAML + "  metrics: [{type: Pods}]": "must fill in the source that type names",
		ownYAML + "  behavior: {scaleUp: {tolerance: '1e999999999'}}":                                               "spec.behavior.scaleUp.tolerance",
		strings.Replace(hpaYAML, "v2", "v2beta1", 1):                                                                `apiVersion must be autoscaling/v2, not "autoscaling/v2beta1"`,
		strings.Replace(v1YAML, "{name: web}", "{annotations: {autoscaling.alpha.kubernetes.io/metrics: '[]'}}", 1): "export the HPA as autoscaling/v2",
	} {
		if _, err := Read(t.Context(), strings.NewReader(content)); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%q: expected error %q, actual %v", content, expected, err)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, content := range []string{ownYAML + cpuMetric, v1YAML, hpaJSON} {
		f.Add(content)
	}
	f.Fuzz(func(t *testing.T, content string) {
		autoscalers, _ := Read(t.Context(), strings.NewReader(content))
		for _, a := range autoscalers {
			if len(a.Spec.Metrics) == 0 || *a.Spec.MinReplicas > a.Spec.MaxReplicas {
				t.Fatalf("invalid spec %+v", a.Spec)
			}
		}
	})
}
