package fleet

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	resourcehelper "k8s.io/component-helpers/resource"
)

// resizePod applies the resources in the spec to the container statuses, or sets the condition that reports why the resize is blocked.
func resizePod(pod *corev1.Pod, allocatable corev1.ResourceList, now time.Time) {
	var conditionType corev1.PodConditionType
	reason := findResizeBlockReason(pod, allocatable)
	switch reason {
	case "":
		for spec, status := range iterateLongRunningContainers(pod) {
			if isRestartRequired(spec, status) {
				restartContainer(pod, status, "Completed", 0, now)
			}
			allocateResources(spec, status)
		}
	case corev1.PodReasonError:
		conditionType = corev1.PodResizeInProgress
	default:
		conditionType = corev1.PodResizePending
	}

	pod.Status.Conditions = slices.DeleteFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type != conditionType && (c.Type == corev1.PodResizePending || c.Type == corev1.PodResizeInProgress)
	})
	if conditionType != "" {
		setCondition(pod, conditionType, true, reason, now)
	}
}

// findResizeBlockReason returns the condition reason that blocks a requested resize, or "" if there is none.
func findResizeBlockReason(pod *corev1.Pod, allocatable corev1.ResourceList) string {
	isRequested := false
	for spec, status := range iterateLongRunningContainers(pod) {
		isRequested = isRequested || !equality.Semantic.DeepEqual(&spec.Resources, status.Resources)
	}
	if !isRequested {
		return ""
	}
	for name, request := range resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}) {
		if available, ok := allocatable[name]; ok && request.Cmp(available) > 0 {
			return corev1.PodReasonInfeasible
		}
	}
	return pod.Annotations[Resize]
}

func isRestartRequired(spec *corev1.Container, status *corev1.ContainerStatus) bool {
	return status.Resources != nil && slices.ContainsFunc(spec.ResizePolicy, func(policy corev1.ContainerResizePolicy) bool {
		name := policy.ResourceName
		isUnchanged := spec.Resources.Requests[name].Equal(status.Resources.Requests[name]) &&
			spec.Resources.Limits[name].Equal(status.Resources.Limits[name])
		return policy.RestartPolicy == corev1.RestartContainer && !isUnchanged
	})
}
