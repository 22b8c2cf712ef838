package serving

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/metrics/pkg/apis/metrics/v1beta1"

	"github.com/plimsoll-k8s/plimsoll/test/bench/population"
)

func TestVerifyPodsDetectsIncorrectLists(t *testing.T) {
	type list = []v1beta1.PodMetrics
	env := &environment{benchCase: newTypicalCase(2, 2, headlineSuite), replacedPodCount: 1}
	newCorrectList := func() (pods list) {
		for i := range env.benchCase.shape.PodCount() {
			pod := v1beta1.PodMetrics{
				ObjectMeta: env.benchCase.shape.NewPod(i, env.getPodGeneration(i)).ObjectMeta,
				Timestamp:  metav1.Now(),
				Window:     metav1.Duration{Duration: 15 * time.Second},
			}
			for name, usage := range population.ComputeUsage(i) {
				pod.Containers = append(pod.Containers, v1beta1.ContainerMetrics{Name: name, Usage: corev1.ResourceList{
					corev1.ResourceCPU:    *resource.NewScaledQuantity(usage.Nanocores, resource.Nano),
					corev1.ResourceMemory: *resource.NewQuantity(usage.Bytes, resource.BinarySI),
				}})
			}
			pods = append(pods, pod)
		}
		return pods
	}
	if errs := env.verifyPods(newCorrectList(), env.benchCase.shape.PodCount()); len(errs) > 0 {
		t.Fatalf("errors for a correct list = %v, expected none", errs)
	}
	for name, corruptList := range map[string]func(list) list{
		"a pod is missing":       func(l list) list { return l[1:] },
		"a pod is listed twice":  func(l list) list { return append(l, l[0]) },
		"a replaced pod is kept": func(l list) list { l[0].Name = env.benchCase.shape.GetPodName(0, 0).Name; return l },
		"usage is another pod's": func(l list) list { l[0].Containers = l[1].Containers; return l },
		"a container is missing": func(l list) list { l[0].Containers = l[0].Containers[1:]; return l },
		"labels are missing":     func(l list) list { l[0].Labels = nil; return l },
		"a sample is stale":      func(l list) list { l[0].Timestamp.Time = time.Now().Add(-time.Hour); return l },
	} {
		if len(env.verifyPods(corruptList(newCorrectList()), env.benchCase.shape.PodCount())) == 0 {
			t.Errorf("%s: expected an error", name)
		}
	}
}
