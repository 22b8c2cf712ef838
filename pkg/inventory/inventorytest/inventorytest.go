// Package inventorytest builds nodes and pods for tests that populate an inventory directly.
package inventorytest

import (
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
)

// RunInVirtualTime runs a test under synctest, after AdvanceVirtualClock.
func RunInVirtualTime(t *testing.T, test func(*testing.T)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		AdvanceVirtualClock()
		test(t)
	})
}

// AdvanceVirtualClock moves the synctest clock from 2000, whose timestamps the store rejects, to 2027.
func AdvanceVirtualClock() {
	time.Sleep(time.Until(time.Date(2027, time.January, 1, 0, 0, 0, 0, time.UTC)))
}

// NewNode returns a node of 8 cores and 32 GiB, with a new UID.
func NewNode(name string) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: uuid.NewUUID()},
		Status: corev1.NodeStatus{Capacity: corev1.ResourceList{
			corev1.ResourceCPU: resource.MustParse("8"), corev1.ResourceMemory: resource.MustParse("32Gi"),
		}},
	}
}

// NewPod returns a pod with a new UID, whose containers have run on the node since the given time.
func NewPod(namespace, name, node string, since time.Time, containers ...string) *corev1.Pod {
	startTime := metav1.NewTime(since.Truncate(time.Second))
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, UID: uuid.NewUUID(), CreationTimestamp: startTime},
		Spec:       corev1.PodSpec{NodeName: node},
		Status:     corev1.PodStatus{Phase: corev1.PodRunning, StartTime: &startTime},
	}
	for _, container := range containers {
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: container})
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, NewRunningStatus(container, since))
	}
	return pod
}

// NewRunningStatus returns the status of a container that has run since the given time.
func NewRunningStatus(container string, since time.Time) corev1.ContainerStatus {
	runningState := &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(since.Truncate(time.Second))}
	return corev1.ContainerStatus{Name: container, State: corev1.ContainerState{Running: runningState}}
}
