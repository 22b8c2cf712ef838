package fleet

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"iter"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// MarkRunning sets the status of a pod that started and became ready at since. Container IDs derive from pod.UID.
func MarkRunning(pod *corev1.Pod, since time.Time) {
	startContainers(pod, since)
	updateReadiness(pod, 0, since)
}

// iterateLongRunningContainers yields the spec and status of each regular container and native sidecar.
func iterateLongRunningContainers(pod *corev1.Pod) iter.Seq2[*corev1.Container, *corev1.ContainerStatus] {
	return func(yield func(*corev1.Container, *corev1.ContainerStatus) bool) {
		for i := range pod.Spec.InitContainers {
			spec := &pod.Spec.InitContainers[i]
			if status := findContainerStatus(pod.Status.InitContainerStatuses, spec.Name); isSidecar(spec) && status != nil && !yield(spec, status) {
				return
			}
		}
		for i := range pod.Spec.Containers {
			spec := &pod.Spec.Containers[i]
			if status := findContainerStatus(pod.Status.ContainerStatuses, spec.Name); status != nil && !yield(spec, status) {
				return
			}
		}
	}
}

func findContainerStatus(statuses []corev1.ContainerStatus, name string) *corev1.ContainerStatus {
	if i := slices.IndexFunc(statuses, func(s corev1.ContainerStatus) bool { return s.Name == name }); i >= 0 {
		return &statuses[i]
	}
	return nil
}

func isSidecar(initContainer *corev1.Container) bool {
	return initContainer.RestartPolicy != nil && *initContainer.RestartPolicy == corev1.ContainerRestartPolicyAlways
}

func isTerminal(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// startContainers starts the containers that have no status yet. Init containers other than sidecars complete immediately.
func startContainers(pod *corev1.Pod, now time.Time) {
	status := &pod.Status
	if status.StartTime == nil {
		status.Phase, status.StartTime = corev1.PodRunning, new(toAPITime(now))
		status.HostIP, status.HostIPs = loopbackIP, []corev1.HostIP{{IP: loopbackIP}}
		ip := loopbackIP
		if !pod.Spec.HostNetwork {
			ip = podIPs.allocate()
		}
		setPodIP(pod, ip)
		for _, conditionType := range []corev1.PodConditionType{corev1.PodScheduled, corev1.PodReadyToStartContainers, corev1.PodInitialized} {
			setCondition(pod, conditionType, true, "", now)
		}
	}
	status.ObservedGeneration = pod.Generation

	for _, spec := range pod.Spec.InitContainers[len(status.InitContainerStatuses):] {
		initStatus := newContainerStatus(pod, spec, now)
		if !isSidecar(&spec) {
			terminateContainer(&initStatus, "Completed", 0, now)
			initStatus.Ready = true
		}
		status.InitContainerStatuses = append(status.InitContainerStatuses, initStatus)
	}
	for _, spec := range pod.Spec.Containers[len(status.ContainerStatuses):] {
		status.ContainerStatuses = append(status.ContainerStatuses, newContainerStatus(pod, spec, now))
	}
	for _, spec := range pod.Spec.EphemeralContainers[len(status.EphemeralContainerStatuses):] {
		status.EphemeralContainerStatuses = append(status.EphemeralContainerStatuses, newContainerStatus(pod, corev1.Container(spec.EphemeralContainerCommon), now))
	}
}

func setPodIP(pod *corev1.Pod, ip string) {
	pod.Status.PodIP, pod.Status.PodIPs = ip, []corev1.PodIP{{IP: ip}}
}

func newContainerStatus(pod *corev1.Pod, spec corev1.Container, now time.Time) corev1.ContainerStatus {
	status := corev1.ContainerStatus{Name: spec.Name, Image: spec.Image, ImageID: spec.Image + "@sha256:" + computeDigest(spec.Image)}
	allocateResources(&spec, &status)
	startContainer(pod, &status, now)
	return status
}

func allocateResources(spec *corev1.Container, status *corev1.ContainerStatus) {
	status.Resources, status.AllocatedResources = spec.Resources.DeepCopy(), spec.Resources.Requests.DeepCopy()
}

func startContainer(pod *corev1.Pod, status *corev1.ContainerStatus, now time.Time) {
	status.ContainerID = "sandbox://" + computeDigest(fmt.Sprint(pod.UID, "/", status.Name, "/", status.RestartCount))
	status.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: toAPITime(now)}}
	status.Started, status.Ready = new(true), false
}

// terminateContainer sets the state of a running container to Terminated.
func terminateContainer(status *corev1.ContainerStatus, reason string, exitCode int32, now time.Time) {
	if status.State.Running == nil {
		return
	}
	status.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
		Reason:      reason,
		ExitCode:    exitCode,
		StartedAt:   status.State.Running.StartedAt,
		FinishedAt:  toAPITime(now),
		ContainerID: status.ContainerID,
	}}
	status.Started, status.Ready = new(false), false
}

// setCrashLoopBackOff terminates a container and sets its state to Waiting.
func setCrashLoopBackOff(status *corev1.ContainerStatus, reason string, exitCode int32, now time.Time) {
	terminateContainer(status, reason, exitCode, now)
	if status.State.Terminated != nil {
		status.LastTerminationState = status.State
	}
	status.State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}
}

func restartContainer(pod *corev1.Pod, status *corev1.ContainerStatus, reason string, exitCode int32, now time.Time) {
	setCrashLoopBackOff(status, reason, exitCode, now)
	status.RestartCount++
	startContainer(pod, status, now)
}

// completePod terminates all containers and sets the phase to Succeeded.
func completePod(pod *corev1.Pod, now time.Time) {
	for _, statuses := range [][]corev1.ContainerStatus{pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses, pod.Status.EphemeralContainerStatuses} {
		for i := range statuses {
			terminateContainer(&statuses[i], "Completed", 0, now)
		}
	}
	pod.Status.Phase = corev1.PodSucceeded
	setCondition(pod, corev1.ContainersReady, false, "PodCompleted", now)
	setCondition(pod, corev1.PodReady, false, "PodCompleted", now)
}

// updateReadiness marks the containers that have run for readyAfter as ready. It returns the time until the next
// container becomes ready, or 0 if there is none.
func updateReadiness(pod *corev1.Pod, readyAfter time.Duration, now time.Time) (nextReadyIn time.Duration) {
	reason := ""
	for _, status := range iterateLongRunningContainers(pod) {
		status.Ready = false
		if running := status.State.Running; running != nil {
			remaining := running.StartedAt.Add(readyAfter).Sub(now)
			status.Ready = remaining <= 0
			if remaining > 0 && (nextReadyIn == 0 || remaining < nextReadyIn) {
				nextReadyIn = remaining
			}
		}
		if !status.Ready {
			reason = "ContainersNotReady"
		}
	}
	setCondition(pod, corev1.ContainersReady, reason == "", reason, now)
	setCondition(pod, corev1.PodReady, reason == "", reason, now)
	return nextReadyIn
}

func setCondition(pod *corev1.Pod, conditionType corev1.PodConditionType, isTrue bool, reason string, now time.Time) {
	condition := corev1.PodCondition{
		Type:               conditionType,
		Status:             corev1.ConditionFalse,
		Reason:             reason,
		LastTransitionTime: toAPITime(now),
		ObservedGeneration: pod.Generation,
	}
	if isTrue {
		condition.Status = corev1.ConditionTrue
	}
	existing := findCondition(pod, conditionType)
	if existing == nil {
		pod.Status.Conditions = append(pod.Status.Conditions, condition)
		return
	}
	if existing.Status == condition.Status {
		condition.LastTransitionTime = existing.LastTransitionTime
	}
	*existing = condition
}

func findCondition(pod *corev1.Pod, conditionType corev1.PodConditionType) *corev1.PodCondition {
	if i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == conditionType }); i >= 0 {
		return &pod.Status.Conditions[i]
	}
	return nil
}

// toAPITime truncates t to seconds, the precision that the API stores.
func toAPITime(t time.Time) metav1.Time { return metav1.NewTime(t.Truncate(time.Second)) }

func computeDigest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}
