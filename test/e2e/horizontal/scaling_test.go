package horizontal

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/plimsoll-k8s/plimsoll/test/e2e/fixture"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/fleet"
)

// withCPUPerPod sets each pod's usage to cpu, independent of the replica count.
func withCPUPerPod(cpu string) func(*appsv1.Deployment) {
	return func(d *appsv1.Deployment) {
		d.Annotations, d.Spec.Template.Annotations = nil, map[string]string{fleet.CPU: cpu}
	}
}

// createJob creates a Job whose single pod has the target's labels and uses cpu.
func (f *horizontalFixture) createJob(cpu string) {
	f.Helper()
	template := f.newDeployment(1, "0").Spec.Template
	template.Annotations, template.Spec.RestartPolicy = map[string]string{fleet.CPU: cpu}, corev1.RestartPolicyNever
	f.Create(batchv1.SchemeGroupVersion.WithKind("Job"), batchv1.Job{Spec: batchv1.JobSpec{Template: template}})
}

// createWidget creates a custom resource and makes it the target. No controller creates pods for it.
func (f *horizontalFixture) createWidget(size int, selector string) metav1.Object {
	f.Helper()
	f.targetKind = f.CreateWidgetCRD()
	return f.Create(f.targetKind, map[string]any{"spec": map[string]any{"size": size, "selector": selector}})
}

func TestAutoscalerScalesEveryBuiltInKind(t *testing.T) {
	t.Parallel()
	for kind, build := range map[schema.GroupVersionKind]func(*appsv1.Deployment) any{
		deploymentKind: func(d *appsv1.Deployment) any { return d },
		appsv1.SchemeGroupVersion.WithKind("ReplicaSet"): func(d *appsv1.Deployment) any {
			return appsv1.ReplicaSet{ObjectMeta: d.ObjectMeta, Spec: appsv1.ReplicaSetSpec{Selector: d.Spec.Selector, Template: d.Spec.Template}}
		},
		appsv1.SchemeGroupVersion.WithKind("StatefulSet"): func(d *appsv1.Deployment) any {
			return appsv1.StatefulSet{ObjectMeta: d.ObjectMeta, Spec: appsv1.StatefulSetSpec{Selector: d.Spec.Selector, Template: d.Spec.Template}}
		},
		corev1.SchemeGroupVersion.WithKind("ReplicationController"): func(d *appsv1.Deployment) any {
			return corev1.ReplicationController{ObjectMeta: d.ObjectMeta, Spec: corev1.ReplicationControllerSpec{Template: &d.Spec.Template}}
		},
	} {
		t.Run(kind.Kind, func(t *testing.T) {
			f := newParallelFixture(t)
			f.targetKind = kind
			f.Create(kind, build(f.newDeployment(1, "270m")))
			f.createAutoscaler("").waitForState(hasReplicas(3), hasTargets("cpu: 45%/50%"), hasCondition("ValidMetricFound", "cpu"))
			f.waitForEvent("SuccessfulRescale", "New size: 3")
			f.setCPUDemand("60m")
			f.waitForState(hasReplicas(1), hasDesiredReplicas(1))
		})
	}
}

func TestCustomResourceScalesByOwnedPods(t *testing.T) {
	f := newParallelFixture(t)
	widget := f.createWidget(2, "app=web")
	owner := metav1.NewControllerRef(widget, f.targetKind)
	f.createDeployment(2, "390m", func(d *appsv1.Deployment) { d.OwnerReferences = []metav1.OwnerReference{*owner} })
	f.createJob("2")
	f.WaitForRunningPods(3)
	f.createAutoscaler("").waitForState(hasReplicas(4), hasLeftOutPods(1, "OtherOwner"))
}

func TestCustomResourceWithoutOwnerReferencesUsesSelector(t *testing.T) {
	f := newParallelFixture(t)
	f.createWidget(1, "")
	f.createJob("290m")
	f.createAutoscaler("").waitForState(hasCondition("InvalidSelector", "no selector"), hasReplicas(1))
	f.waitForEvent("SelectorRequired", "no selector")
	f.Patch(f.targetKind, "spec: {selector: app=web}")
	f.waitForState(hasReplicas(3))
}

func TestUnresolvableTargetIsReported(t *testing.T) {
	f := newParallelFixture(t)
	f.createAutoscaler("").waitForState(hasCondition("FailedGetScale", `"web" not found`))
	f.waitForEvent("FailedGetScale", "Deployment/web")
	f.withName("typo").createAutoscaler("scaleTargetRef: {apiVersion: apps/v1, kind: Deploymint, name: web}").waitForState(hasCondition("FailedGetScale", `no matches for kind "Deploymint"`))
	f.withName("daemons").createAutoscaler("scaleTargetRef: {apiVersion: apps/v1, kind: DaemonSet, name: web}").waitForState(hasCondition("FailedGetScale", "no replica count to scale"))
	f.createDeployment(1, "180m").waitForState(hasReplicas(2), hasCondition("ValidMetricFound", ""))
}

func TestKubectlPrintsAutoscalerWithHPAColumns(t *testing.T) {
	f := newParallelFixture(t).createDeployment(2, "0", withCPUPerPod("99500u")).createAutoscaler("minReplicas: 2")
	f.waitForState(hasTargets("cpu: 50%/50%"), hasRule("Tolerance"), func(s *observedState) error {
		cpu := s.LastDecision.Metrics[0]
		return fixture.CheckEqual("the thresholds", cpu.GrowsAt+"|"+cpu.ShrinksAt, "56%|")
	})
	table := f.RunKubectl("get", "ha")
	if !regexp.MustCompile(`^NAME +REFERENCE +TARGETS +MINPODS +MAXPODS +REPLICAS +STATE +AGE\nweb +Deployment/web +cpu: 50%/50% +2 +10 +2 +Active +\w+\n$`).MatchString(table) {
		t.Errorf("kubectl get: expected the HPA columns, actual\n%s", table)
	}
}

func TestZeroReplicasPausesScalingAndBoundsNeedNoMetrics(t *testing.T) {
	f := newParallelFixture(t).createDeployment(0, "900m").createAutoscaler("minReplicas: 2, maxReplicas: 3")
	f.waitForState(hasCondition("ScalingDisabled", "zero"), hasRule("Paused"))
	f.assertStable(hasReplicas(0))
	f.setReplicas(1)
	f.waitForState(hasReplicas(3), hasCondition("TooManyReplicas", ""))
	f.Patch(autoscalerKind, "spec: {maxReplicas: 2}")
	f.waitForState(hasReplicas(2), func(s *observedState) error {
		return fixture.CheckEqual("observedGeneration", *s.ObservedGeneration, 2)
	})
}

func TestPodsOnFailingNodeAreNotCountedAsIdle(t *testing.T) {
	f := newParallelFixture(t)
	node := f.AddNode(fleet.NodeSpec{})
	node.SetFault(fleet.Fail(http.StatusInternalServerError))
	f.createDeployment(3, "10m", func(d *appsv1.Deployment) { d.Spec.Template.Spec.NodeName = node.Name })
	f.createAutoscaler("").waitForState(hasCondition("FailedGetResourceMetric", "no metrics are available for any ready pod"), hasLeftOutPods(3, "NoReading"))
	f.waitForEvent("FailedComputeMetricsReplicas", "cpu")
	f.assertStable(hasReplicas(3))
	node.SetFault(nil)
	f.waitForState(hasReplicas(1))
}

func TestCrashedPodIsNotCountedAsIdle(t *testing.T) {
	f := newParallelFixture(t).createDeployment(3, "0", withCPUPerPod("app=79500u,proxy=19500u"), func(d *appsv1.Deployment) {
		d.Spec.Template.Spec.Containers[0].Resources.Requests = sandbox.NewResourceList("150m", "")
		proxy := sandbox.NewContainer("proxy", sandbox.NewResourceList("50m", ""), nil)
		proxy.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
		d.Spec.Template.Spec.InitContainers = []corev1.Container{proxy}
	})
	for _, pod := range f.WaitForRunningPods(3)[1:] {
		f.RequireNoError(f.Cluster.Fleet.CrashContainer(t.Context(), f.Namespace, pod.Name, "app"))
	}
	f.createAutoscaler("").waitForState(hasLeftOutPods(2, "Crashed"), hasTargets("cpu: 50%/50%"))
	f.assertStable(hasReplicas(3))
}

func TestSidecarWithoutRequestDoesNotBlockScaling(t *testing.T) {
	f := newParallelFixture(t).createDeployment(1, "180m", func(d *appsv1.Deployment) {
		d.Spec.Template.Annotations = map[string]string{fleet.CPU: "proxy=900m"}
		d.Spec.Template.Spec.Containers = append(d.Spec.Template.Spec.Containers, sandbox.NewContainer("proxy", nil, nil))
	})
	f.createAutoscaler("").waitForState(hasReplicas(2), hasCondition("ValidMetricFound", "without a request: proxy"))
}

func TestSurgePodsDoNotIncreaseReplicas(t *testing.T) {
	// Upstream's formula proposes 4 replicas for five pods at 40% with a target of 50%.
	f := newParallelFixture(t).createDeployment(3, "0", withCPUPerPod("79500u"))
	f.createAutoscaler("").waitForState(hasTargets("cpu: 40%/50%"))
	f.Patch(deploymentKind, `spec: {minReadySeconds: 500, strategy: {rollingUpdate: {maxSurge: 2, maxUnavailable: 0}}, template: {metadata: {labels: {release: next}}}}`)
	f.waitForState(hasRule("Surge"), hasReplicas(3))
	f.assertStable(hasReplicas(3))
}

// hasCountedPods checks that the first metric counted count pods and excluded none.
func hasCountedPods(count int32) stateCheck {
	return func(s *observedState) error {
		if s.LastDecision == nil || len(s.LastDecision.Metrics) == 0 || len(s.LastDecision.Metrics[0].LeftOut) > 0 {
			return fmt.Errorf("expected %d counted pods and none in leftOut", count)
		}
		return fixture.CheckEqual("countedPods", s.LastDecision.Metrics[0].CountedPods, count)
	}
}

func TestNewDeploymentDoesNotOvershoot(t *testing.T) {
	f := newParallelFixture(t).createAutoscaler("").createDeployment(1, "375m", func(d *appsv1.Deployment) {
		d.Spec.Template.Annotations = map[string]string{fleet.ReadyAfter: "0s"}
	})
	f.AssertHoldsUntil(f.hasState(hasReplicas(4), hasCountedPods(4), hasRule("Tolerance")), f.hasState(func(s *observedState) error {
		return fixture.CheckEqual("replicas above 4", max(s.replicas-4, 0), 0)
	}))
	f.assertStable(hasReplicas(4))
}

func TestRolloutAtConstantLoadDoesNotScaleDown(t *testing.T) {
	f := newParallelFixture(t).createDeployment(4, "340m")
	oldPods := f.WaitForRunningPods(4)
	f.createAutoscaler("maxReplicas: 4, behavior: {scaleDown: {stabilizationWindowSeconds: 0}}").waitForState(hasCountedPods(4))
	f.Patch(deploymentKind, `spec: {template: {metadata: {labels: {release: next}}}}`)
	f.AssertHoldsUntil(func() error {
		pods := f.RunKubectl("get", "pods", "--output=name")
		if slices.ContainsFunc(oldPods, func(pod corev1.Pod) bool { return strings.Contains(pods, pod.Name) }) {
			return fmt.Errorf("an old pod remains among %s", pods)
		}
		return f.hasState(hasCountedPods(4))()
	}, f.hasState(hasReplicas(4)))
	f.assertStable(hasReplicas(4))
}

func TestRejectedScaleWriteIsReportedAndRetried(t *testing.T) {
	f := newParallelFixture(t).createDeployment(1, "180m")
	f.Applyf(`---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: %[1]s}
spec:
  matchConstraints: {resourceRules: [{apiGroups: [apps], apiVersions: [v1], operations: [UPDATE], resources: [deployments/scale]}]}
  validations: [{expression: "request.namespace != '%[1]s'", message: there is a change freeze}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: %[1]s}
spec: {policyName: %[1]s, validationActions: [Deny]}`, f.Namespace)
	f.WaitUntil(func() error {
		_, err := f.Cluster.RunKubectl(t.Context(), "-n", f.Namespace, "scale", "deployment/web", "--replicas=1")
		return fixture.CheckContains("kubectl scale", fmt.Sprint(err), "change freeze")
	})
	f.createAutoscaler("").waitForState(hasCondition("FailedUpdateScale", "change freeze"), hasReplicas(1))
	f.waitForEvent("FailedRescale", "change freeze")
	f.RunKubectl("delete", "validatingadmissionpolicybinding", f.Namespace)
	f.waitForState(hasReplicas(2))
}
