package plugin

import (
	"strings"
	"testing"

	"github.com/plimsoll-k8s/plimsoll/test/e2e/fixture"
)

const (
	ownTypeMeta = "apiVersion: autoscaling.plimsoll.dev/v1alpha1\nkind: HorizontalAutoscaler\n"
	hpaTypeMeta = "apiVersion: autoscaling/v2\nkind: HorizontalPodAutoscaler\n"
	// apiAutoscaler keeps Deployment/api at any count within its bounds, because the pods' usage equals the target.
	apiAutoscaler = `metadata: {name: api, labels: {team: shop}}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: api}
  maxReplicas: 2
  metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}]
  behavior: {scaleDown: {stabilizationWindowSeconds: 0}}
`
)

// newIncidentFixture creates Deployment/api with one replica, and an autoscaler for it. It returns the autoscaler's manifest.
func newIncidentFixture(t *testing.T, typeMeta string) (f pluginFixture, manifestPath string) {
	f = newFixture(t)
	t.Cleanup(func() {
		f.RunKubectl("delete", "ha,hpa", "--selector=team=shop")
		f.RunKubectl("delete", "deployment/api", "--cascade=foreground")
	})
	manifestPath = f.WriteTempFile(typeMeta + apiAutoscaler)
	f.RunKubectl("apply", "-f", "testdata/incident.yaml", "-f", manifestPath)
	return f, manifestPath
}

// assertOutput runs command once, and checks its exit code and output.
func (f pluginFixture) assertOutput(command string, exitCode int, substrings ...string) {
	f.Helper()
	output, actualCode := f.runPlugin(strings.Fields(command)...)
	if actualCode != exitCode {
		f.Fatalf("%s: expected code %d, actual %d and:\n%s", command, exitCode, actualCode, output)
	}
	f.AssertContains(output, substrings...)
}

func (f pluginFixture) hasAPIReplicas(expected string) fixture.Check {
	return func() error {
		return fixture.CheckEqual("replicas", f.RunKubectl("get", "deployment/api", "--output=jsonpath={.spec.replicas}"), expected)
	}
}

func TestPausePinsAcrossApplyAndRecordsHistory(t *testing.T) {
	f, manifestPath := newIncidentFixture(t, ownTypeMeta)
	f.assertOutput("pause deploy/api --replicas 3 --for 1d --timeout 2m", 0, "ha/api paused until", "Deployment/api is pinned at 3 replicas")
	f.WaitUntil(f.hasAPIReplicas("3"))
	f.AssertContains(f.RunKubectl("get", "ha/api", "--show-managed-fields", "--output=yaml"), "manager: plimsoll-pause")

	for _, flags := range []string{"", "--server-side", "--server-side --force-conflicts --field-manager=kustomize-controller"} {
		f.RunKubectl(append([]string{"apply", "-f", manifestPath}, strings.Fields(flags)...)...)
		f.assertOutput("explain api", 0, "[PINNED] ha/api would scale", "Paused pinned at 3 replicas until")
	}
	f.waitForOutput("doctor -A", 0, "warning Autoscalers scaling is paused for 1 autoscaler (ha/api in default)", "pins 3 replicas")
	f.WaitUntil(f.hasAPIReplicas("3"))

	f.assertOutput("resume api --timeout 2m", 0, "ha/api resumed.")
	f.WaitUntil(f.hasAPIReplicas("2"))
	f.waitForOutput("explain api --history", 0, "ha/api scales", "TIME AGE REPLICAS RULE", "1 -> 3 Pinned", "3 -> 2 Bound")
	f.assertOutput("resume api", 0, "No pause is set on ha/api.")
}

func TestPauseHoldsManualScaleUntilExpiry(t *testing.T) {
	f, _ := newIncidentFixture(t, ownTypeMeta)
	f.assertOutput("pause api --timeout 2m", 0, "The replica count of Deployment/api is held")
	f.RunKubectl("scale", "deployment/api", "--replicas=3")
	f.waitForOutput("explain api", 0, "[PAUSED]", "stay at 3 replicas", "(rule: Held)")
	f.runPlugin("pause", "api", "--for=2s", "--timeout=2s") // On a loaded machine, it may expire before it is confirmed.
	f.WaitUntil(f.hasAPIReplicas("2"))
}

func TestPauseFailsForHPAOfControllerManager(t *testing.T) {
	f, _ := newIncidentFixture(t, hpaTypeMeta)
	f.assertOutput("pause api --timeout 2s", 1, "hpa/api is NOT paused", "kube-controller-manager ignores it", "The request was withdrawn")
	if object := f.RunKubectl("get", "hpa/api", "--output=yaml"); strings.Contains(object, "plimsoll.dev/pause") {
		t.Errorf("expected no pause annotation, actual:\n%s", object)
	}
}

// applyConversion applies the standard output of convert, with strict field validation.
func (f pluginFixture) applyConversion(args ...string) {
	f.Helper()
	manifests, err := cluster.NewKubectlCommand(f.Context(), append([]string{"plimsoll", "convert"}, args...)...).Output()
	f.RequireNoError(err)
	f.RunKubectl("apply", "--validate=strict", "-f", f.WriteTempFile(string(manifests)))
}

func TestConvertRoundTripsThroughAPIServer(t *testing.T) {
	f, _ := newIncidentFixture(t, hpaTypeMeta)
	getSpec := func() string { return f.RunKubectl("get", "hpa/api", "--output=jsonpath={.metadata.labels}{.spec}") }
	expectedSpec := getSpec()

	f.applyConversion("--observe")
	f.waitForOutput("explain ha/api", 0, "[OBSERVING] ha/api would scale", "Compared hpa/api sets 1 replica (cpu is 50%, target 50%); ha/api agrees")
	f.RunKubectl("patch", "ha/api", "--type=merge", `--patch={"spec":{"mode":"Scale","warmUpSeconds":1}}`)
	f.waitForOutput("explain ha/api", 0, "[CONFLICT]", "HorizontalPodAutoscaler/api also scales")
	f.RunKubectl("delete", "hpa/api")
	f.waitForOutput("explain ha/api -o json", 0, `"summary": "ha/api scales`)

	f.assertOutput("convert api", 0, "kind: HorizontalPodAutoscaler", "lost: spec.warmUpSeconds", "kubectl delete -n default ha/api")
	f.applyConversion("api", "--output=json")
	f.RequireNoError(fixture.CheckEqual("labels and spec", getSpec(), expectedSpec))
}

func TestDoctorReportsStoppedController(t *testing.T) {
	f := newFixture(t)
	f.waitForOutput("doctor", 0, "ok Controller Lease kube-system/metrics-server is renewed by")
	f.RequireNoError(server.Stop())
	t.Cleanup(func() {
		f.RequireNoError(startServer(f.Context()))
		f.waitUntilHealthy()
	})
	f.assertOutput("doctor", 1, "broken Controller no controller is running", "skipped Autoscalers statuses may be outdated")
	f.assertOutput("pause front --timeout 1s", 1, "ha/front is NOT paused", "The request stays")
	f.assertOutput("explain front", 0, "Problem NOT paused: no Plimsoll controller has confirmed the pause")
	f.assertOutput("resume front", 0, "ha/front resumed.")
}
