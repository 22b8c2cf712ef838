package vertical

import (
	"encoding/json"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"
	"k8s.io/utils/ptr"

	"github.com/plimsoll-k8s/plimsoll/test/e2e/fixture"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
)

// isAdmittedWith checks the resources of a pod created by dry run, with template's spec and an existing pod's metadata.
func (f *verticalFixture) isAdmittedWith(template *podTemplate, expected string) func() error {
	return func() error {
		pod := &corev1.Pod{ObjectMeta: f.listPods()[0].ObjectMeta, Spec: template.Spec}
		pod.Name, pod.ResourceVersion, pod.UID, pod.ManagedFields = "", "", "", nil
		created, err := cluster.Client.CoreV1().Pods(f.Namespace).Create(f.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err != nil {
			return err
		}
		return fixture.CheckEqual("resources of a new pod", formatPodResources(created), expected)
	}
}

func TestLimitRangeAndControlledValuesAreRespected(t *testing.T) {
	f := newParallelFixture(t)
	withLimits := func(t *podTemplate) {
		t.Spec.Containers[0].Resources = corev1.ResourceRequirements{Requests: sandbox.NewResourceList("200m", "250Mi"), Limits: sandbox.NewResourceList("600m", "")}
	}
	f.createDeployment(1, withLimits)
	pod := &f.newDeployment(1, withLimits).Spec.Template
	f.createVPA("Initial", "")
	f.WaitUntil(f.isAdmittedWith(pod, "app=587m/250Mi<1761m/0"))
	f.Create(corev1.SchemeGroupVersion.WithKind("LimitRange"), "spec: {limits: [{type: Container, max: {cpu: 1500m}}]}")
	f.WaitUntil(f.isAdmittedWith(pod, "app=500m/250Mi<1500m/0"), f.hasCondition("RecommendationCapped", "LimitRange"))
	f.Patch(vpaKind, `{"spec":{"resourcePolicy":{"containerPolicies":[{"containerName":"*","controlledValues":"RequestsOnly"}]}}}`)
	f.WaitUntil(f.isAdmittedWith(pod, "app=587m/250Mi<600m/0"))
}

// injectSidecar is a webhook that adds a container named proxy.
func injectSidecar(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	review.Request, review.Response = nil, &admissionv1.AdmissionResponse{
		UID: review.Request.UID, Allowed: true, PatchType: ptr.To(admissionv1.PatchTypeJSONPatch),
		Patch: []byte(`[{"op":"add","path":"/spec/containers/0","value":{"name":"proxy","image":"proxy","resources":{"requests":{"cpu":"10m"},"limits":{"cpu":"20m"}}}}]`),
	}
	w.Header().Set("Content-Type", "application/json")
	if err := json.NewEncoder(w).Encode(review); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}

func TestInjectedSidecarIsMutatedInAnyWebhookOrder(t *testing.T) {
	t.Parallel()
	// Configurations run in the order of their names.
	for _, name := range []string{"a-injector", "z-injector"} {
		t.Run(name, func(t *testing.T) {
			f := newParallelFixture(t)
			f.createDeployment(1)
			injector := httptest.NewTLSServer(http.HandlerFunc(injectSidecar))
			t.Cleanup(injector.Close)
			caBundle, err := json.Marshal(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: injector.Certificate().Raw}))
			f.RequireNoError(err)
			f.Applyf(`
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: %s}
webhooks:
  - name: injector.example.com
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {url: %q, caBundle: %s}
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}}
    rules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]
`, name, injector.URL, caBundle, f.Namespace)
			f.createVPAWithRecommendations("Initial", "[{containerName: app, target: {cpu: 587m, memory: 250Mi}}, {containerName: proxy, target: {cpu: 70m}}]")
			f.WaitUntil(f.isAdmittedWith(&f.newDeployment(1).Spec.Template, "proxy=70m/0<140m/0 "+recommendedResources))
		})
	}
}

func TestWebhookSkipsServerPods(t *testing.T) {
	t.Parallel()
	f := &verticalFixture{fixture.NewInNamespace(t, cluster, sandbox.ServerNamespace)}
	f.createDeployment(1)
	f.createVPA("Initial", "")
	pod := &f.newDeployment(1).Spec.Template
	f.WaitUntil(f.isAdmittedWith(pod, recommendedResources))
	pod.Spec.ServiceAccountName = sandbox.ServerName
	f.RequireNoError(f.isAdmittedWith(pod, originalResources)())
}

func TestUnsupportedFieldIsReportedWithOtherRecommender(t *testing.T) {
	f := newParallelFixture(t)
	f.createVPA("Initial", "recommenders: [{name: other}], resourcePolicy: {containerPolicies: [{containerName: app}, {containerName: app}]}")
	f.WaitUntil(f.hasEvent("UnsupportedField"))
	f.RequireNoError(fixture.CheckEqual("conditions in the other recommender's status", len(f.getStatus().Conditions), 0))
}

func TestInvalidVPAIsRejectedOrReported(t *testing.T) {
	f := newParallelFixture(t)
	const minAboveMax = "resourcePolicy: {containerPolicies: [{containerName: app, minAllowed: {cpu: 2}, maxAllowed: {cpu: 1}}]}"
	_, err := f.TryCreate(vpaKind, f.formatVPA("Off", minAboveMax), metav1.CreateOptions{})
	if err == nil || !strings.Contains(err.Error(), "must not be below minAllowed") {
		t.Errorf("actual error %v, expected a rejection of maxAllowed below minAllowed", err)
	}

	f = newFixture(t)
	f.RunKubectl("label", "namespace", f.Namespace, withoutWebhookLabel+"=true")
	// The schema accepts this quantity, but a typed client cannot decode it.
	const undecodable = "resourcePolicy: {containerPolicies: [{containerName: app, minAllowed: {cpu: '1e1.5'}}]}"
	f.WaitUntil(func() error {
		_, err := f.TryCreate(vpaKind, f.formatVPA("Off", undecodable), metav1.CreateOptions{})
		return err
	})
	f.WaitUntil(func() error {
		reason := f.RunKubectl("get", "vpa", f.Name, "-o", `jsonpath={.status.conditions[?(@.type=="ConfigUnsupported")].reason}`)
		return fixture.CheckEqual("reason", reason, "InvalidSpec")
	})
}

func TestUnsupportedFieldAndMissingTargetAreReported(t *testing.T) {
	f := newParallelFixture(t)
	f.createVPA("Off", "resourcePolicy: {containerPolicies: [{containerName: app}, {containerName: app}]}")
	f.WaitUntil(f.hasCondition(vpav1.ConfigUnsupported, "UnsupportedField", "containerPolicies[1]", "Cannot find Deployment/web"))
	f.createDeployment(0)
	f.WaitUntil(f.hasCondition(vpav1.NoPodsMatched, "NoPodsMatched"))
	f.RunKubectl("scale", "deployment", f.Name, "--replicas=1")
	f.WaitUntil(f.hasTargets(recommendedResources), f.hasCondition(vpav1.ConfigUnsupported, "UnsupportedField", "containerPolicies[1]"))
}

func TestCronJobPodsUseHistoryOfEarlierJobs(t *testing.T) {
	f := newParallelFixture(t)
	pod := f.newDeployment(1).Spec.Template
	pod.Labels, pod.Spec.RestartPolicy = nil, corev1.RestartPolicyNever
	_, err := cluster.Client.BatchV1().CronJobs(f.Namespace).Create(t.Context(), &batchv1.CronJob{
		ObjectMeta: metav1.ObjectMeta{Name: f.Name},
		Spec:       batchv1.CronJobSpec{Schedule: "@yearly", Suspend: ptr.To(true), JobTemplate: batchv1.JobTemplateSpec{Spec: batchv1.JobSpec{Template: pod}}},
	}, metav1.CreateOptions{})
	f.RequireNoError(err)
	f.Create(vpaKind, "spec: {targetRef: {kind: CronJob, name: web}, updatePolicy: {updateMode: Initial}}")
	f.RunKubectl("create", "job", "web-1", "--from=cronjob/web")
	f.WaitUntil(f.hasTargets(recommendedResources))
	f.RunKubectl("delete", "job", "web-1")
	f.WaitUntil(f.hasCondition(vpav1.NoPodsMatched, "NoPodsMatched"), f.hasTargets(recommendedResources))
	f.RunKubectl("create", "job", "web-2", "--from=cronjob/web")
	f.WaitUntil(f.hasPods(1, recommendedResources))
}

func TestCustomTargetMatchedBySelectorOnlyRecommends(t *testing.T) {
	f := newParallelFixture(t)
	widgetKind := f.CreateWidgetCRD()
	f.Create(widgetKind, "spec: {size: 1, selector: app=web}")
	// The pod's controller has an unknown kind, so its owner cannot be resolved.
	spec := f.newDeployment(1).Spec.Template
	pod := &corev1.Pod{ObjectMeta: spec.ObjectMeta, Spec: spec.Spec}
	pod.Name = "member"
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "example.com/v1", Kind: "Shard", Name: "shard", UID: "shard", Controller: ptr.To(true)}}
	f.WaitUntil(func() error {
		_, err := cluster.Client.CoreV1().Pods(f.Namespace).Create(t.Context(), pod, metav1.CreateOptions{})
		return err
	})
	f.Create(vpaKind, "spec: {targetRef: {apiVersion: "+widgetKind.GroupVersion().String()+", kind: Widget, name: web}, updatePolicy: {updateMode: InPlace}}")
	f.WaitUntil(f.hasTargets(recommendedResources), f.hasCondition("UpdateBlocked", "OwnerUnverified", "targetRef"))

	f.Patch(vpaKind, `{"spec":{"targetRef":{"apiVersion":"example.com/v1","kind":"Shard","name":"shard"}}}`)
	f.WaitUntil(f.hasPods(1, recommendedResources))
}
