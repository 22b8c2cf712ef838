package vpatest

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/podinfo"
)

// WithBoost returns an option that records a start-up boost of the app container's CPU request, in millicores. It does
// not change the request.
func WithBoost(baseRequest, boostedRequest int64) func(*corev1.Pod) {
	return WithBoostAnnotation(fmt.Sprintf(`{"requests":{"cpu":"%dm"},"limits":{},"boostedCPU":"%dm"}`, baseRequest, boostedRequest))
}

// WithBoostAnnotation returns an option that sets the boost annotation of the app container to value.
func WithBoostAnnotation(value string) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, podinfo.BoostAnnotationPrefix+"app", value)
	}
}

// SetResized gives pod the generation that it has after its first resize.
func SetResized(pod *corev1.Pod) { pod.Generation = 2 }
