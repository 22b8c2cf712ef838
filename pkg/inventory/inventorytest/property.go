package inventorytest

import (
	"flag"
	"strconv"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"pgregory.net/rapid"
	"sigs.k8s.io/randfill"
)

// CheckProperty runs rapid.Check caseCount times, with a fixed seed unless -rapid.seed is set.
// It sets rapid's global flags, so it must not be used in parallel tests.
func CheckProperty(t *testing.T, caseCount int, property func(*rapid.T)) {
	t.Helper()
	values := map[string]string{"rapid.checks": strconv.Itoa(caseCount), "rapid.nofailfile": "true"}
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		values["rapid.seed"] = "1"
	}
	for name, value := range values {
		if err := flag.Set(name, value); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, property)
}

// FillRandomly sets every field of object from seed. Enum fields get values that the transforms distinguish.
func FillRandomly(object runtime.Object, seed int64) {
	randfill.NewWithSeed(seed).NilChance(0.2).NumElements(1, 2).Funcs(
		func(q *resource.Quantity, c randfill.Continue) { q.SetMilli(c.Int63n(1e9)) },
		pickOneOf(corev1.PodReady, corev1.ContainersReady, corev1.PodReadyToStartContainers,
			corev1.PodResizePending, corev1.PodResizeInProgress, corev1.DisruptionTarget),
		pickOneOf(corev1.ConditionTrue, corev1.ConditionFalse),
		pickOneOf(corev1.PodRunning, corev1.PodPending),
		pickOneOf(corev1.ContainerRestartPolicyAlways, corev1.ContainerRestartPolicyNever),
		pickOneOf(corev1.RestartContainer, corev1.NotRequired),
		pickOneOf(corev1.ResourceCPU, corev1.ResourceMemory),
	).Fill(object)
	if pod, ok := object.(*corev1.Pod); ok {
		matchStatusNames(pod)
		// Random values would never set these annotations, and would always indicate a resize.
		if seed%2 == 0 {
			pod.Generation, pod.Status.ObservedGeneration, pod.Status.Resize = seed&7, seed>>3&7, ""
			for _, key := range []string{corev1.MirrorPodAnnotationKey, "prometheus.io/port", "prometheus.io/path"} {
				metav1.SetMetaDataAnnotation(&pod.ObjectMeta, key, "8080")
			}
		}
	}
}

func pickOneOf[T any](values ...T) func(*T, randfill.Continue) {
	return func(field *T, c randfill.Continue) { *field = values[c.Intn(len(values))] }
}

// matchStatusNames gives the first container of each kind a status.
func matchStatusNames(pod *corev1.Pod) {
	spec, status := &pod.Spec, &pod.Status
	if len(spec.Containers) > 0 && len(status.ContainerStatuses) > 0 {
		status.ContainerStatuses[0].Name = spec.Containers[0].Name
	}
	if len(spec.InitContainers) > 0 && len(status.InitContainerStatuses) > 0 {
		status.InitContainerStatuses[0].Name = spec.InitContainers[0].Name
	}
	if len(spec.EphemeralContainers) > 0 && len(status.EphemeralContainerStatuses) > 0 {
		status.EphemeralContainerStatuses[0].Name = spec.EphemeralContainers[0].Name
	}
}
