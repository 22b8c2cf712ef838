package podinfo

import (
	"cmp"
	"regexp"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

// These types are declared in package inventory, because its records contain them.
type (
	OOMKill     = inventory.OOMKill
	Resize      = inventory.Resize
	ResizeState = inventory.ResizeState
)

// The states of a resize.
const (
	ResizeDone ResizeState = iota
	ResizeInProgress
	// ResizeDeferred means that the node is large enough, but currently lacks free capacity.
	ResizeDeferred
	// ResizeInfeasible means that the node can never fit the new resources.
	ResizeInfeasible
	// ResizeFailed means that the node had capacity, but applying the change failed.
	ResizeFailed
)

const memoryEvictionPrefix = "The node was low on resource: memory."

// excessUsagePattern matches each container that exceeded its request, in the status message of an evicted pod.
var excessUsagePattern = regexp.MustCompile(`Container (\S+) was using ([0-9]+[KMGTk]?i?), request is`)

func findOOMKills(pod *corev1.Pod) []OOMKill {
	var kills []OOMKill
	for status := range iterateStatuses(&pod.Status) {
		for _, terminated := range [...]*corev1.ContainerStateTerminated{status.State.Terminated, status.LastTerminationState.Terminated} {
			if terminated != nil && terminated.Reason == "OOMKilled" {
				kills = append(kills, OOMKill{
					Container: status.Name, At: terminated.FinishedAt.Time, RunDuration: terminated.FinishedAt.Sub(terminated.StartedAt.Time),
					Bytes: getActualResources(pod, status).Requests[resources.Memory],
				})
				break
			}
		}
	}
	if pod.Status.Reason == "Evicted" && strings.HasPrefix(pod.Status.Message, memoryEvictionPrefix) {
		kills = append(kills, findMemoryEvictions(pod)...)
	}
	return kills
}

func findMemoryEvictions(pod *corev1.Pod) []OOMKill {
	disruption := findTrueCondition(pod, corev1.DisruptionTarget)
	if disruption == nil {
		return nil
	}
	var kills []OOMKill
	for _, match := range excessUsagePattern.FindAllStringSubmatch(pod.Status.Message, -1) {
		if used, err := resource.ParseQuantity(match[2]); err == nil {
			kills = append(kills, OOMKill{Container: match[1], At: disruption.LastTransitionTime.Time, Bytes: resources.Memory.ToAmount(used)})
		}
	}
	return kills
}

// getActualResources returns status.Resources if set, and otherwise the spec's, which may not have been applied yet.
func getActualResources(pod *corev1.Pod, status *corev1.ContainerStatus) inventory.ContainerResources {
	actual := status.Resources
	for c := range iterateContainers(&pod.Spec) {
		if actual == nil && c.Name == status.Name {
			actual = &c.Resources
		}
	}
	if actual == nil {
		return inventory.ContainerResources{}
	}
	return inventory.ContainerResources{Requests: resources.FromList(actual.Requests), Limits: resources.FromList(actual.Limits)}
}

func getResize(pod *corev1.Pod) Resize {
	// While both conditions are set, the pending one refers to the later resize.
	c := cmp.Or(findTrueCondition(pod, corev1.PodResizePending), findTrueCondition(pod, corev1.PodResizeInProgress))
	if c == nil && !hasUnappliedRestartingResize(pod) {
		return Resize{}
	}
	actual := map[string]inventory.ContainerResources{}
	for status := range iterateStatuses(&pod.Status) {
		actual[status.Name] = getActualResources(pod, status)
	}
	if c == nil { // The kubelet has not processed the resize yet.
		return Resize{State: ResizeInProgress, Since: time.Now(), Actual: actual}
	}
	resize := Resize{State: ResizeFailed, Since: c.LastTransitionTime.Time, Message: c.Message, Actual: actual}
	switch isPending := c.Type == corev1.PodResizePending; {
	case isPending && c.Reason == corev1.PodReasonDeferred:
		resize.State = ResizeDeferred
	case isPending && c.Reason == corev1.PodReasonInfeasible:
		resize.State = ResizeInfeasible
	case !isPending && c.Reason == "":
		resize.State = ResizeInProgress
	}
	if c.Type == corev1.PodResizePending && c.ObservedGeneration > 0 && c.ObservedGeneration < pod.Generation {
		// The condition refers to an earlier generation, and the kubelet has not processed the current one.
		resize.State, resize.Since = ResizeInProgress, time.Now()
	}
	return resize
}

// hasUnappliedRestartingResize reports whether a running container's request differs from the spec's, for a resource
// whose resizePolicy is RestartContainer.
func hasUnappliedRestartingResize(pod *corev1.Pod) bool {
	for c := range iterateContainers(&pod.Spec) {
		for _, p := range c.ResizePolicy {
			if p.RestartPolicy != corev1.RestartContainer {
				continue
			}
			for status := range iterateStatuses(&pod.Status) {
				if status.Name == c.Name && status.State.Running != nil && status.Resources != nil &&
					!status.Resources.Requests[p.ResourceName].Equal(c.Resources.Requests[p.ResourceName]) {
					return true
				}
			}
		}
	}
	return false
}

func findTrueCondition(pod *corev1.Pod, conditionType corev1.PodConditionType) *corev1.PodCondition {
	for c := range iteratePointers(pod.Status.Conditions) {
		if c.Type == conditionType && c.Status == corev1.ConditionTrue {
			return c
		}
	}
	return nil
}
