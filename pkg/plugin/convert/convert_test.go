package convert

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/plimsoll-k8s/plimsoll/pkg/benchmarktest"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/cluster"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/clustertest"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
)

func runConvert(t *testing.T, options Options, own string, hpas ...string) (manifests, notes string, err error) {
	t.Helper()
	client := clustertest.NewClient(t, clustertest.Responses{
		"/apis/autoscaling.plimsoll.dev/v1alpha1/horizontalautoscalers": clustertest.NewList(own),
		"/apis/autoscaling/v2/horizontalpodautoscalers":                 clustertest.NewList(hpas...),
	})
	var stdout, stderr strings.Builder
	err = Run(t.Context(), client, options, terminal.NewOutput(&stdout, &stderr, terminal.YAML))
	return stdout.String(), stderr.String(), err
}

func newAutoscaler(name, metadata, spec string) string {
	return `{"metadata":{"namespace":"shop","name":"` + name + `"` + metadata + `},"status":{"desiredReplicas":2},
		"spec":{"maxReplicas":3,"scaleTargetRef":{"kind":"Deployment","name":"` + name + `"}` + spec + `}}`
}

func TestRunPrintsCleanManifest(t *testing.T) {
	actual, notes, err := runConvert(t, Options{}, "", newAutoscaler("web", `,"uid":"1","resourceVersion":"2","creationTimestamp":"2020-01-01T00:00:00Z",
		"finalizers":["a"],"managedFields":[{"manager":"helm"}],"labels":{"team":"a","app.kubernetes.io/instance":"shop","app.kubernetes.io/managed-by":"Helm"},
		"annotations":{"meta.helm.sh/release-name":"web","kubectl.kubernetes.io/last-applied-configuration":"{}"}`, ""))
	clustertest.AssertError(t, err, "")
	const expected = `---
apiVersion: autoscaling.plimsoll.dev/v1alpha1
kind: HorizontalAutoscaler
metadata:
  labels:
    team: a
  name: web
  namespace: shop
spec:
  maxReplicas: 3
  scaleTargetRef:
    kind: Deployment
    name: web
`
	if actual != expected {
		t.Errorf("expected:\n%s\nactual:\n%s", expected, actual)
	}
	clustertest.AssertContains(t, notes, "Helm manages it", "kubectl delete -n shop hpa/web")
}

func TestRunWarnsOfOwnersAndLosses(t *testing.T) {
	plain := newAutoscaler("web", "", "")
	primary := newAutoscaler("web-primary", `,"ownerReferences":[{"apiVersion":"flagger.app/v1beta1","kind":"Canary","name":"web"}]`, "")
	for _, test := range []struct {
		name, own     string
		hpas          []string
		options       Options
		expectedNotes []string
		expectedError string
	}{
		{name: "KEDA", hpas: []string{newAutoscaler("web", `,"ownerReferences":[{"apiVersion":"keda.sh/v1alpha1","kind":"ScaledObject","name":"queue"}]`, "")},
			expectedNotes: []string{"KEDA owns it through ScaledObject queue"}},
		{name: "Flagger's source", hpas: []string{plain, primary}, options: Options{Query: "web"}, expectedNotes: []string{"Flagger clones it to hpa/web-primary"}},
		{name: "Flagger's clone", hpas: []string{primary}, expectedNotes: []string{"Flagger owns it through Canary web"}},
		{name: "existing destination", own: plain, hpas: []string{plain}, expectedNotes: []string{"ha/web already exists"}},
		{name: "lost fields", options: Options{To: cluster.KindHPA}, own: newAutoscaler("web",
			`,"annotations":{"query.autoscaling.plimsoll.dev/depth":"up","autoscaling.plimsoll.dev/pause":"{\"until\":\"2999-01-01T00:00:00Z\"}"}`,
			`,"mode":"Observe","minReplicas":0,"burst":{},"forecast":{},"schedules":[{}],"preferredReplicas":2,"warmUpSeconds":5`),
			expectedNotes: []string{"spec.burst, spec.forecast, spec.preferredReplicas, spec.schedules, spec.warmUpSeconds", "no Observe mode", "HPAScaleToZero",
				"ignores the annotation query.", "its pause is not copied"}},
		{name: "nothing to convert", own: plain, expectedError: "found no HorizontalPodAutoscaler in all namespaces; for the other direction, use --to hpa"},
		{name: "Observe for an HPA", own: plain, options: Options{Query: "web", Observe: true},
			expectedError: "--observe requires a conversion to HorizontalAutoscaler, because an HPA has no Observe mode"},
	} {
		t.Run(test.name, func(t *testing.T) {
			_, notes, err := runConvert(t, test.options, test.own, test.hpas...)
			clustertest.AssertError(t, err, test.expectedError)
			clustertest.AssertContains(t, notes, test.expectedNotes...)
		})
	}
}

func BenchmarkConvertAll(b *testing.B) {
	benchmarktest.RunAtEachSize(b, func(b *testing.B, size benchmarktest.Size) {
		hpas := make([]string, size.WorkloadCount)
		for i := range hpas {
			hpas[i] = strings.Replace(newAutoscaler(fmt.Sprint("app-", i), "", ""), "shop", size.GetNamespace(i), 1)
		}
		client := clustertest.NewClient(b, clustertest.Responses{"/apis/autoscaling/v2/horizontalpodautoscalers": clustertest.NewList(hpas...)})
		benchmarktest.MeasureCPU(b, func() {
			if err := Run(b.Context(), client, Options{}, terminal.NewOutput(io.Discard, io.Discard, terminal.YAML)); err != nil {
				b.Fatal(err)
			}
		})
	})
}
