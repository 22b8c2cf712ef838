package fleet

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
)

// RestartContainer terminates container with exit code 1 and restarts it immediately with new counters, also after CrashContainer.
func (f *Fleet) RestartContainer(ctx context.Context, namespace, pod, container string) error {
	return f.updateContainerStatus(ctx, namespace, pod, container, func(pod *corev1.Pod, status *corev1.ContainerStatus, now time.Time) {
		restartContainer(pod, status, "Error", 1, now)
	})
}

// OOMKill is RestartContainer with the reason OOMKilled and exit code 137.
func (f *Fleet) OOMKill(ctx context.Context, namespace, pod, container string) error {
	return f.updateContainerStatus(ctx, namespace, pod, container, func(pod *corev1.Pod, status *corev1.ContainerStatus, now time.Time) {
		restartContainer(pod, status, "OOMKilled", 137, now)
	})
}

// CrashContainer terminates container and leaves it in CrashLoopBackOff until RestartContainer.
func (f *Fleet) CrashContainer(ctx context.Context, namespace, pod, container string) error {
	return f.updateContainerStatus(ctx, namespace, pod, container, func(_ *corev1.Pod, status *corev1.ContainerStatus, now time.Time) {
		setCrashLoopBackOff(status, "Error", 1, now)
	})
}

// CompletePod terminates all containers of pod with exit code 0 and sets its phase to Succeeded.
func (f *Fleet) CompletePod(ctx context.Context, namespace, pod string) error {
	return f.updatePodStatus(ctx, namespace, pod, func(pod *corev1.Pod) error {
		completePod(pod, time.Now())
		return nil
	})
}

func (f *Fleet) updateContainerStatus(ctx context.Context, namespace, name, container string, mutate func(*corev1.Pod, *corev1.ContainerStatus, time.Time)) error {
	return f.updatePodStatus(ctx, namespace, name, func(pod *corev1.Pod) error {
		for spec, status := range iterateLongRunningContainers(pod) {
			if spec.Name == container {
				now := time.Now()
				mutate(pod, status, now)
				updateReadiness(pod, f.resolveReadyAfter(pod), now)
				return nil
			}
		}
		return fmt.Errorf("pod %s/%s has not started a container %q", namespace, name, container)
	})
}

func (f *Fleet) updatePodStatus(ctx context.Context, namespace, name string, mutate func(*corev1.Pod) error) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		pod, err := f.client.CoreV1().Pods(namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if err := mutate(pod); err != nil {
			return err
		}
		return f.patchStatus(ctx, pod)
	})
}
