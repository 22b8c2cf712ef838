// Package vpatest builds pod fixtures for vertical autoscaling tests.
package vpatest

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/podinfo"
)

// Mi is a mebibyte.
const Mi = 1 << 20

// NewPod returns a ready pod of the ReplicaSet default/web-1 on node "node", with one container named app, and applies
// options to it.
func NewPod(name string, requests resources.Amounts, startTime time.Time, options ...func(*corev1.Pod)) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "default", Name: name, UID: types.UID(name),
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "web-1", UID: "web-1", Controller: ptr.To(true)}},
		},
		Spec: corev1.PodSpec{
			NodeName:   "node",
			Containers: []corev1.Container{{Name: "app", Resources: corev1.ResourceRequirements{Requests: requests.ToResourceList()}}},
		},
		Status: corev1.PodStatus{
			Phase: corev1.PodRunning, StartTime: &metav1.Time{Time: startTime},
			Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
		},
	}
	for _, applyOption := range options {
		applyOption(pod)
	}
	return pod
}

// NewRecord transforms pod as the inventory does when vertical autoscaling is enabled.
func NewRecord(pod *corev1.Pod) *inventory.Pod {
	record := inventory.NewPod(pod)
	record.Extension = podinfo.NewPod(pod)
	return record
}

// WithOOMKill returns an option that records an OOM kill of the app container at killedAt, after it ran for runDuration.
func WithOOMKill(killedAt time.Time, runDuration time.Duration) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "app", LastTerminationState: corev1.ContainerState{
			Terminated: &corev1.ContainerStateTerminated{Reason: "OOMKilled", StartedAt: metav1.NewTime(killedAt.Add(-runDuration)), FinishedAt: metav1.NewTime(killedAt)},
		}}}
	}
}

// WithResize returns an option that sets the app container's spec to requests, keeps the old values in its status, and
// adds the kubelet's resize condition.
func WithResize(requests resources.Amounts, conditionType corev1.PodConditionType, reason string, transitionTime time.Time) func(*corev1.Pod) {
	return func(pod *corev1.Pod) {
		app := &pod.Spec.Containers[0]
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "app", Resources: app.Resources.DeepCopy()}}
		app.Resources.Requests = requests.ToResourceList()
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{
			Type: conditionType, Status: corev1.ConditionTrue, Reason: reason, LastTransitionTime: metav1.NewTime(transitionTime),
		})
	}
}
