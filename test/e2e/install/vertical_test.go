package install

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/plimsoll-k8s/plimsoll/test/e2e/fixture"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

const verticalValuesPath = "testdata/vertical-values.yaml"

func (f helmFixture) renderServerArgs(helmFlags ...string) []string {
	f.Helper()
	objects := parseManifests(f.T, f.renderChart(helmFlags...))
	return convertManifest[appsv1.Deployment](f.T, objects, "Deployment/metrics-server").Spec.Template.Spec.Containers[0].Args
}

func TestChartRendersEveryVerticalValue(t *testing.T) {
	t.Parallel()
	f := newHelmFixture(t, nil)
	values, err := os.ReadFile(verticalValuesPath)
	f.RequireNoError(err)
	args, testedKeys := f.renderServerArgs("--values="+verticalValuesPath), []string{"vpaObjectNamespace"}
	for _, match := range regexp.MustCompile(`(?m)^  (\w+): .* # (--.*)$`).FindAllStringSubmatch(string(values), -1) {
		if testedKeys = append(testedKeys, match[1]); !slices.Contains(args, match[2]) {
			t.Errorf("vertical.%s: expected %s in %q", match[1], match[2], args)
		}
	}

	var schema struct {
		Properties struct {
			Vertical struct{ Properties map[string]any }
		}
	}
	encoded, err := os.ReadFile(chartPath + "/values.schema.json")
	f.RequireNoError(err)
	f.RequireNoError(yaml.Unmarshal(encoded, &schema))
	slices.Sort(testedKeys)
	if expected := slices.Sorted(maps.Keys(schema.Properties.Vertical.Properties)); !slices.Equal(testedKeys, expected) {
		t.Errorf("tested keys: actual %q, expected those of the schema, %q", testedKeys, expected)
	}
}

func TestServerAcceptsEveryVerticalValue(t *testing.T) {
	t.Parallel()
	newChartFixture(t, "--values="+verticalValuesPath, "--set=horizontalAutoscaling=off").startReplicas(1)
}

func TestChartRendersVerticalFlagsOnlyIfSet(t *testing.T) {
	t.Parallel()
	f := newHelmFixture(t, nil)
	const verticalOnly = "--set=horizontalAutoscaling=off,verticalAutoscaling=recommend"
	defaultArgs := f.renderServerArgs(verticalOnly)
	for helmFlag, expected := range map[string]string{
		f.writeValuesFlag("vertical: {minReplicas: null, interval: '', ignoredVpaObjectNamespaces: []}"): "",
		f.writeValuesFlag("vertical: null"):                     "",
		"--set=verticalAutoscaling=off,vertical.minReplicas=1":  "",
		"--set=verticalAutoscaling=off,prometheus.url=http://p": "",
		"--set=vertical.historyLength=0":                        "--history-length=0",
		"--set=vertical.vpaObjectNamespace=shop":                "--vpa-object-namespace=shop",
		"--set=vertical.evictionTolerance=0.3":                  "--eviction-tolerance=0.3",
		"--set=vertical.roundMemoryBytes=104857600":             "--round-memory-bytes=104857600",

		"--set=prometheus.url=https://p,prometheus.existingSecret=s,prometheus.caKey=ca": "--prometheus-ca-file=/etc/prometheus-credentials/ca --prometheus-url=https://p",
	} {
		args := slices.DeleteFunc(f.renderServerArgs(verticalOnly, helmFlag), func(arg string) bool { return slices.Contains(defaultArgs, arg) })
		f.RequireNoError(fixture.CheckEqual("the flags for "+helmFlag, strings.Join(args, " "), expected))
	}
}

func TestChartRejectsInvalidVerticalValues(t *testing.T) {
	t.Parallel()
	f := newHelmFixture(t, nil)
	for values, expected := range map[string]string{
		"vertical: {min-replicas: 1}":                "min-replicas",
		"vertical: {minReplicas: 1.5}":               "minReplicas",
		"vertical: {interval: 30}":                   "interval",
		"vertical: {targetCpuPercentile: 90%}":       "targetCpuPercentile",
		"vertical: {maxAllowedCpuBoost: 2 cores}":    "maxAllowedCpuBoost",
		"vertical: {vpaObjectNamespace: 'a,b'}":      "vpaObjectNamespace",
		"args: [--ignored-vpa-object-namespaces=ci]": "vertical.ignoredVpaObjectNamespaces",

		"vertical: {vpaObjectNamespace: a, ignoredVpaObjectNamespaces: [b]}": "exclude each other",
	} {
		if _, err := f.tryRenderChart("--set=verticalAutoscaling=apply", f.writeValuesFlag(values)); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: actual %v, expected an error that contains %q", values, err, expected)
		}
	}
}

func TestWebhooksFollowNamespaceFilter(t *testing.T) {
	t.Parallel()
	f := newHelmFixture(t, nil)
	for values, expected := range map[string]string{
		"{}":                               "<none>",
		"{ignoredVpaObjectNamespaces: []}": "<none>",
		"{vpaObjectNamespace: 'no'}":       "kubernetes.io/metadata.name in (no)",
		"{ignoredVpaObjectNamespaces: [20270108, ci]}": "kubernetes.io/metadata.name notin (20270108,ci)",
		"{ignoredVpaObjectNamespaces: 'ci, test,'}":    "kubernetes.io/metadata.name notin (ci,test)",
	} {
		objects := parseManifests(t, f.renderChart("--set=verticalAutoscaling=apply", f.writeValuesFlag("vertical: "+values)))
		webhooks := convertManifest[admissionv1.MutatingWebhookConfiguration](t, objects, "MutatingWebhookConfiguration/metrics-server-vertical").Webhooks
		f.RequireNoError(fixture.CheckEqual("webhook count", len(webhooks), 2))
		for _, webhook := range webhooks {
			f.RequireNoError(fixture.CheckEqual(webhook.Name+" with "+values, metav1.FormatLabelSelector(webhook.NamespaceSelector), expected))
		}
	}
}

func TestBuiltInRolesCoverVPAs(t *testing.T) {
	t.Parallel()
	rendered := newHelmFixture(t, nil).renderChart("--set=verticalAutoscaling=recommend")
	f := fixture.New(t, sandboxtest.Start(t, sandbox.Options{RBAC: sandbox.RBACFromYAML([]byte(rendered)), Controllers: []string{"clusterrole-aggregation"}}))
	const vpas, checkpoints = "verticalpodautoscalers", "verticalpodautoscalercheckpoints"
	var checks []fixture.Check
	for role, canEdit := range map[string]bool{"view": false, "edit": true, "admin": true} {
		f.RunKubectl("create", "rolebinding", role, "--clusterrole="+role, "--user="+role)
		for request, expected := range map[resourceAttributes]bool{
			{Verb: "list", Resource: vpas}:                         true,
			{Verb: "list", Resource: checkpoints}:                  true,
			{Verb: "create", Resource: vpas}:                       canEdit,
			{Verb: "patch", Resource: vpas}:                        canEdit,
			{Verb: "delete", Resource: vpas}:                       canEdit,
			{Verb: "patch", Resource: vpas, Subresource: "status"}: false,
			{Verb: "update", Resource: checkpoints}:                false,
		} {
			request.Group, request.Namespace = "autoscaling.k8s.io", f.Namespace
			checks = append(checks, func() error {
				review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: role, ResourceAttributes: &request}}
				review, err := f.Cluster.Client.AuthorizationV1().SubjectAccessReviews().Create(f.Context(), review, metav1.CreateOptions{})
				f.RequireNoError(err)
				return fixture.CheckEqual(fmt.Sprintf("%s may %s %s/%s", role, request.Verb, request.Resource, request.Subresource), review.Status.Allowed, expected)
			})
		}
	}
	f.WaitUntil(checks...)
}
