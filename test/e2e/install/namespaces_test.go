package install

import (
	"fmt"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"

	"github.com/plimsoll-k8s/plimsoll/test/e2e/fixture"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

// autoscalersFormat takes a namespace. The Deployment "foreign" is in another namespace.
const autoscalersFormat = `
apiVersion: v1
kind: List
items:
  - apiVersion: autoscaling.plimsoll.dev/v1alpha1
    kind: HorizontalAutoscaler
    metadata: {name: web, namespace: %[1]s}
    spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, minReplicas: 2, maxReplicas: 2}
  - apiVersion: autoscaling.plimsoll.dev/v1alpha1
    kind: HorizontalAutoscaler
    metadata: {name: foreign, namespace: %[1]s}
    spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: foreign}, minReplicas: 2, maxReplicas: 2}
  - apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: api, namespace: %[1]s}
    spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: api}, minReplicas: 2, maxReplicas: 3}
  - apiVersion: autoscaling.k8s.io/v1
    kind: VerticalPodAutoscaler
    metadata: {name: api, namespace: %[1]s}
    spec: {targetRef: {apiVersion: apps/v1, kind: Deployment, name: api}, updatePolicy: {updateMode: Recreate}}
`

func TestAutoscalersAreConfinedToListedNamespaces(t *testing.T) {
	t.Parallel()
	rendered := newHelmFixture(t, nil).renderChart("--set=autoscalingNamespaces={allowed,neighbor},horizontalAutoscaling=all,verticalAutoscaling=apply")
	cluster := sandboxtest.Start(t, sandbox.Options{RBAC: sandbox.NoRBAC, Nodes: sandbox.NewNodeSpecs(1), Controllers: []string{"deployment", "replicaset"}})
	f := newHelmFixture(t, cluster)
	f.createDeployments("neighbor", "foreign")
	f.createDeployments("excluded", "web", "api")
	f.createDeployments("allowed", "web", "api")
	f.RequireNoError(sandbox.RBACFromYAML([]byte(rendered))(t.Context(), cluster))
	for _, namespace := range []string{"excluded", "allowed"} {
		f.RequireNoError(cluster.Apply(t.Context(), fmt.Appendf(nil, autoscalersFormat, namespace)))
	}
	f.RunKubectl("label", "namespace", "excluded", "allowed", "autoscaling.plimsoll.dev/recommend=true")

	flags := append(listSandboxFlags(t, parseManifests(t, rendered)), "--horizontal-pod-autoscaler-sync-period=1s", "--vertical-autoscaling-interval=1s")
	server := sandboxtest.StartServer(t, cluster, sandbox.ServerOptions{Flags: flags, HasOwnCertificate: true, IsStandalone: true})
	f.WaitUntil(
		f.hasField("allowed", "deployments", "{.items[*].spec.replicas}", "2 2"),
		f.hasField("allowed", "horizontalautoscaler/foreign", `{.status.conditions[?(@.type=="AbleToScale")].reason}`, "FailedGetScale"),
		f.hasField("allowed", "vpa", "{.items[*].spec.targetRef.name}", "api web"),
		f.hasField("allowed", "vpa", `{.items[*].status.conditions[?(@.type=="RecommendationProvided")].status}`, "True True"),
		func() error {
			return fixture.CheckContains("events", f.RunKubectl("get", "events", "--namespace=allowed"), "SuccessfulRescale")
		},
	)
	// The VPA excludes CPU only if it sees the HPA's utilization target.
	f.WaitUntil(func() error {
		return fixture.CheckContains("the VPA", f.RunKubectl("get", "vpa/api", "--namespace=allowed", "--output=jsonpath={.status}"), "HorizontalPodAutoscaler")
	})
	f.WaitUntil(
		f.hasField("neighbor", "deployment/foreign", "{.spec.replicas}", "1"),
		f.hasField("excluded", "deployments", "{.items[*].spec.replicas}", "1 1"),
		f.hasField("excluded", "horizontalautoscalers,hpa,vpa", "{.items[*].status.conditions}", ""),
		f.hasField("excluded", "vpa", "{.items[*].spec.targetRef.name}", "api"),
		// RBAC alone would give the results above. This shows that the server attempted no write.
		f.HasMetric(server, 0, "rest_client_requests_total", "code=403"),
		f.HasMetricAtLeast(server, 1, "rest_client_requests_total", "code=200"),
	)

	// All of these resources are cluster-scoped.
	const expected = "[apiservices mutatingwebhookconfigurations selfsubjectaccessreviews selfsubjectreviews selfsubjectrulesreviews subjectaccessreviews tokenreviews]"
	f.RequireNoError(fixture.CheckEqual("writable resources in an excluded namespace", fmt.Sprint(f.listWritableResources("excluded")), expected))
	f.AssertContains(fmt.Sprint(f.listWritableResources("allowed")), "pods/eviction", "pods/resize", "verticalpodautoscalercheckpoints")
}

// createDeployments creates namespace, and in it a Deployment of one replica for each name.
func (f helmFixture) createDeployments(namespace string, names ...string) {
	f.Helper()
	f.RunKubectl("create", "namespace", namespace)
	for _, name := range names {
		deployment := sandbox.NewDeployment(namespace, name, 1, sandbox.NewContainer("app", sandbox.NewResourceList("100m", ""), nil))
		_, err := f.Cluster.Client.AppsV1().Deployments(namespace).Create(f.Context(), deployment, metav1.CreateOptions{})
		f.RequireNoError(err)
	}
}

func (f helmFixture) hasField(namespace, object, jsonPath, expected string) fixture.Check {
	return func() error {
		actual := f.RunKubectl("get", object, "--namespace="+namespace, "--output=jsonpath="+jsonPath)
		return fixture.CheckEqual(fmt.Sprintf("%s of %s in %s", jsonPath, object, namespace), actual, expected)
	}
}

// listWritableResources returns the sorted resources of the server's rules in namespace that allow more than reading.
func (f helmFixture) listWritableResources(namespace string) []string {
	f.Helper()
	config, err := f.Cluster.NewServiceAccountConfig(f.Context(), sandbox.ServerNamespace, sandbox.ServerName)
	f.RequireNoError(err)
	review := &authorizationv1.SelfSubjectRulesReview{Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: namespace}}
	review, err = kubernetes.NewForConfigOrDie(config).AuthorizationV1().SelfSubjectRulesReviews().Create(f.Context(), review, metav1.CreateOptions{})
	f.RequireNoError(err)
	resources := sets.New[string]()
	for _, rule := range review.Status.ResourceRules {
		if !sets.New("get", "list", "watch").HasAll(rule.Verbs...) {
			resources.Insert(rule.Resources...)
		}
	}
	return sets.List(resources)
}

func TestWebhooksFollowAutoscalingNamespaces(t *testing.T) {
	t.Parallel()
	f := newHelmFixture(t, nil)
	const key = "kubernetes.io/metadata.name"
	for values, expected := range map[string]string{
		"autoscalingNamespaces: ['']":             "<none>",
		"autoscalingNamespaces: [20270108, 'no']": key + " in (20270108,no)",
		"autoscalingNamespaces: 'a, b,a,'":        key + " in (a,b)",

		"{autoscalingNamespaces: [a, b], vertical: {ignoredVpaObjectNamespaces: [b]}}": key + " in (a,b)," + key + " notin (b)",
	} {
		objects := parseManifests(t, f.renderChart("--set=verticalAutoscaling=apply", f.writeValuesFlag(values)))
		webhooks := convertManifest[admissionv1.MutatingWebhookConfiguration](t, objects, "MutatingWebhookConfiguration/metrics-server-vertical").Webhooks
		f.RequireNoError(fixture.CheckEqual("webhook count", len(webhooks), 2))
		for _, webhook := range webhooks {
			f.RequireNoError(fixture.CheckEqual(webhook.Name+" with "+values, metav1.FormatLabelSelector(webhook.NamespaceSelector), expected))
		}
	}
}
