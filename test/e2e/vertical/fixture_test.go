package vertical

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"

	"github.com/plimsoll-k8s/plimsoll/test/e2e/fixture"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/fleet"
)

const reconcileAgeGauge = "plimsoll_vertical_oldest_pass_age_seconds"

var (
	vpaKind        = vpav1.SchemeGroupVersion.WithKind("VerticalPodAutoscaler")
	checkpointKind = vpav1.SchemeGroupVersion.WithKind("VerticalPodAutoscalerCheckpoint")
	deploymentKind = appsv1.SchemeGroupVersion.WithKind("Deployment")
)

// verticalFixture manages a workload and a VPA with the same name.
type verticalFixture struct{ fixture.Fixture }

func newFixture(t *testing.T) *verticalFixture {
	return &verticalFixture{fixture.New(t, cluster)}
}

// withName returns a copy of f for other objects in the same namespace.
func (f verticalFixture) withName(name string) *verticalFixture {
	f.Name = name
	return &f
}

func newParallelFixture(t *testing.T) *verticalFixture {
	t.Parallel()
	return newFixture(t)
}

// assertStable stops the test if one of checks fails during the next two reconciles.
func (f *verticalFixture) assertStable(checks ...func() error) {
	f.Helper()
	f.AssertHoldsUntil(f.HasReconciled(server, reconcileAgeGauge), checks...)
}

type podTemplate = corev1.PodTemplateSpec

func withUsage(cpu, memory string) func(*podTemplate) {
	return func(t *podTemplate) {
		metav1.SetMetaDataAnnotation(&t.ObjectMeta, fleet.CPU, cpu)
		metav1.SetMetaDataAnnotation(&t.ObjectMeta, fleet.Memory, memory)
	}
}

func withAnnotation(key, value string) func(*podTemplate) {
	return func(t *podTemplate) { metav1.SetMetaDataAnnotation(&t.ObjectMeta, key, value) }
}

func withRequests(cpu, memory string) func(*podTemplate) {
	return func(t *podTemplate) { t.Spec.Containers[0].Resources.Requests = sandbox.NewResourceList(cpu, memory) }
}

// newDeployment returns a Deployment whose container, app, by default requests 100m and 50Mi and uses 500m and 20Mi.
func (f *verticalFixture) newDeployment(replicas int32, edits ...func(*podTemplate)) *appsv1.Deployment {
	d := sandbox.NewDeployment(f.Namespace, f.Name, replicas, sandbox.NewContainer("app", sandbox.NewResourceList("100m", "50Mi"), nil))
	withUsage("500m", "20Mi")(&d.Spec.Template)
	for _, edit := range edits {
		edit(&d.Spec.Template)
	}
	return d
}

// createDeployment creates the workload and returns its pods once they are running.
func (f *verticalFixture) createDeployment(replicas int32, edits ...func(*podTemplate)) []corev1.Pod {
	f.Helper()
	f.Create(deploymentKind, f.newDeployment(replicas, edits...))
	return f.WaitForRunningPods(int(replicas))
}

func (f *verticalFixture) formatVPA(mode, extraSpec string) string {
	return fmt.Sprintf("spec: {targetRef: {apiVersion: apps/v1, kind: Deployment, name: %s}, updatePolicy: {updateMode: %q}, %s}", f.Name, mode, extraSpec)
}

func (f *verticalFixture) createVPA(mode, extraSpec string) {
	f.Helper()
	f.Create(vpaKind, f.formatVPA(mode, extraSpec))
}

// createVPAWithRecommendations creates a VPA for another recommender and writes recommendations to its status.
func (f *verticalFixture) createVPAWithRecommendations(mode, recommendations string) {
	f.Helper()
	f.createVPA(mode, "recommenders: [{name: other}]")
	f.Patch(vpaKind, "status: {recommendation: {containerRecommendations: "+recommendations+"}}", "status")
}

func (f *verticalFixture) getStatus() vpav1.VerticalPodAutoscalerStatus {
	var autoscaler vpav1.VerticalPodAutoscaler
	f.RequireNoError(f.Get(vpaKind, &autoscaler))
	return autoscaler.Status
}

func (f *verticalFixture) listPods() []corev1.Pod {
	list, err := cluster.Client.CoreV1().Pods(f.Namespace).List(f.Context(), metav1.ListOptions{})
	f.RequireNoError(err)
	return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
}

func formatResources(list corev1.ResourceList) string {
	return list.Cpu().String() + "/" + list.Memory().String()
}

// formatPodResources returns each container's requests, such as "app=587m/250Mi", followed by "<" and any limits.
func formatPodResources(pod *corev1.Pod) string {
	var entries []string
	for _, c := range slices.Concat(pod.Spec.Containers, pod.Spec.InitContainers) {
		entry := c.Name + "=" + formatResources(c.Resources.Requests)
		if len(c.Resources.Limits) > 0 {
			entry += "<" + formatResources(c.Resources.Limits)
		}
		entries = append(entries, entry)
	}
	return strings.Join(entries, " ")
}

func (f *verticalFixture) hasPods(count int, expected string) func() error {
	return f.hasPodCounts(map[string]int{expected: count})
}

func (f *verticalFixture) hasPodCounts(expected map[string]int) func() error {
	return func() error {
		counts := map[string]int{}
		for _, pod := range f.listPods() {
			counts[formatPodResources(&pod)]++
		}
		if !maps.Equal(counts, expected) {
			return fmt.Errorf("pod counts by resources are %v, expected %v; status: %+v", counts, expected, f.getStatus().Conditions)
		}
		return nil
	}
}

// hasRemainingPods checks that expected of the pods in before still exist.
func (f *verticalFixture) hasRemainingPods(before []corev1.Pod, expected int) func() error {
	return func() error {
		remaining := slices.DeleteFunc(f.listPods(), func(pod corev1.Pod) bool {
			return !slices.ContainsFunc(before, func(old corev1.Pod) bool { return old.UID == pod.UID })
		})
		return fixture.CheckEqual("original pods", len(remaining), expected)
	}
}

func (f *verticalFixture) hasTargets(expected string) func() error {
	return func() error {
		var entries []string
		status := f.getStatus()
		if status.Recommendation != nil {
			for _, c := range status.Recommendation.ContainerRecommendations {
				entries = append(entries, c.ContainerName+"="+formatResources(c.Target))
			}
		}
		return fixture.CheckEqual(fmt.Sprintf("targets (conditions %+v)", status.Conditions), strings.Join(entries, " "), expected)
	}
}

// hasCondition checks for a true condition of conditionType with reason, whose message contains all substrings.
func (f *verticalFixture) hasCondition(conditionType vpav1.VerticalPodAutoscalerConditionType, reason string, substrings ...string) func() error {
	return func() error {
		conditions := f.getStatus().Conditions
		for _, c := range conditions {
			isMissing := func(substring string) bool { return !strings.Contains(c.Message, substring) }
			if c.Type == conditionType && c.Status == corev1.ConditionTrue && c.Reason == reason && !slices.ContainsFunc(substrings, isMissing) {
				return nil
			}
		}
		return fmt.Errorf("no condition %s with reason %s and %q in %+v", conditionType, reason, substrings, conditions)
	}
}

func (f *verticalFixture) hasEvent(reason string) func() error {
	return func() error {
		return fixture.CheckEqual("has an event with reason "+reason, len(f.ListEventMessages("reason="+reason)) > 0, true)
	}
}
