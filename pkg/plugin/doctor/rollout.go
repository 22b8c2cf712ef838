package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
)

// readinessTimeout exceeds the time that a healthy server needs to start and become ready.
const readinessTimeout = 3 * time.Minute

// checkRollout checks the Deployment behind the Service. During a stuck rollout the previous pods still serve, so
// every other check passes.
func (c *checker) checkRollout(ctx context.Context) {
	if len(c.serverLabels) == 0 {
		return
	}
	deployments, err := c.client.Core.AppsV1().Deployments(c.service.Namespace).List(ctx, metav1.ListOptions{})
	if c.reportReadError(Rollout, err) {
		c.isDeploymentUnknown = true
		return
	}
	selector := labels.SelectorFromSet(c.serverLabels)
	index := slices.IndexFunc(deployments.Items, func(d appsv1.Deployment) bool { return selector.Matches(labels.Set(d.Spec.Template.Labels)) })
	if index < 0 {
		return
	}
	c.deployment = &deployments.Items[index]
	pods, err := c.client.Core.CoreV1().Pods(c.service.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector.String()})
	if !c.reportReadError(Rollout, err) {
		finding := diagnoseRollout(c.deployment, pods.Items)
		c.addFinding(Rollout, finding.Status, fmt.Sprintf("Deployment %s/%s %s", c.deployment.Namespace, c.deployment.Name, finding.Message), finding.Remedy)
	}
}

// diagnoseRollout returns a finding whose message continues a sentence about d.
func diagnoseRollout(d *appsv1.Deployment, pods []corev1.Pod) Finding {
	replicas := ptr.Deref(d.Spec.Replicas, 1)
	if replicas == 0 {
		return Finding{Status: Broken, Message: "is scaled to 0", Remedy: fmt.Sprintf("kubectl -n %s scale deployment/%s --replicas=1", d.Namespace, d.Name)}
	}
	undoRemedy := fmt.Sprintf(". If a change caused this, revert it: kubectl -n %s rollout undo deployment/%s", d.Namespace, d.Name)
	var starting Finding
	for i := range pods {
		pod := &pods[i]
		isTerminated := pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded
		if isTerminated || findPodCondition(pod, corev1.PodReady).Status == corev1.ConditionTrue {
			continue
		}
		diagnosis := diagnosePod(pod)
		if diagnosis.Status == Broken {
			return Finding{Status: Broken, Message: "is stuck: " + diagnosis.Message, Remedy: diagnosis.Remedy + undoRemedy}
		}
		starting = Finding{Status: Warning, Message: "is not complete: " + diagnosis.Message, Remedy: diagnosis.Remedy}
	}
	for _, condition := range d.Status.Conditions {
		if condition.Type == appsv1.DeploymentReplicaFailure && condition.Status == corev1.ConditionTrue ||
			condition.Type == appsv1.DeploymentProgressing && condition.Status == corev1.ConditionFalse {
			return Finding{Status: Broken, Message: fmt.Sprintf("is stuck: %s (%s)", condition.Message, condition.Reason),
				Remedy: fmt.Sprintf("See its events: kubectl -n %s describe deployment %s", d.Namespace, d.Name) + undoRemedy}
		}
	}
	switch {
	case starting.Status != "":
		return starting
	case d.Status.UpdatedReplicas < replicas || d.Status.ReadyReplicas < replicas:
		return Finding{Status: Warning, Message: fmt.Sprintf("is not complete: of %s, %d updated and %d ready",
			terminal.FormatCount(replicas, "replica"), d.Status.UpdatedReplicas, d.Status.ReadyReplicas)}
	}
	return Finding{Status: OK, Message: "has " + terminal.FormatCount(replicas, "ready replica")}
}

// diagnosePod describes a server pod that is not ready. The status is Warning while it may still be starting.
func diagnosePod(pod *corev1.Pod) Finding {
	status := Warning
	if time.Since(cmp.Or(findPodCondition(pod, corev1.PodReady).LastTransitionTime, pod.CreationTimestamp).Time) > readinessTimeout {
		status = Broken
	}
	logCommand := fmt.Sprintf("kubectl -n %s logs %s", pod.Namespace, pod.Name)
	eventsRemedy := fmt.Sprintf("See its events: kubectl -n %s describe pod %s", pod.Namespace, pod.Name)
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		switch waiting := ptr.Deref(container.State.Waiting, corev1.ContainerStateWaiting{}); waiting.Reason {
		case "", "ContainerCreating", "PodInitializing":
		case "CrashLoopBackOff":
			return Finding{Status: Broken, Message: fmt.Sprintf("pod %s is in CrashLoopBackOff", pod.Name), Remedy: "The end of its log has the cause: " + logCommand}
		case "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName":
			return Finding{Status: Broken, Message: fmt.Sprintf("pod %s cannot pull the image %s (%s)", pod.Name, container.Image, waiting.Reason),
				Remedy: "Check the image's name, tag and pull secret. " + eventsRemedy}
		default:
			return Finding{Status: Broken, Message: fmt.Sprintf("pod %s cannot start: %s (%s)", pod.Name, waiting.Message, waiting.Reason), Remedy: eventsRemedy}
		}
	}
	switch scheduled := findPodCondition(pod, corev1.PodScheduled); {
	case scheduled.Status == corev1.ConditionFalse:
		return Finding{Status: status, Message: fmt.Sprintf("pod %s is not scheduled: %s", pod.Name, scheduled.Message), Remedy: eventsRemedy}
	case pod.Status.Phase != corev1.PodRunning:
		return Finding{Status: status, Message: fmt.Sprintf("pod %s is %s", pod.Name, pod.Status.Phase), Remedy: eventsRemedy}
	case status == Warning:
		return Finding{Status: status, Message: fmt.Sprintf("pod %s is running but is not ready yet", pod.Name), Remedy: "If that lasts over a minute, see its log: " + logCommand}
	}
	return Finding{Status: status, Message: fmt.Sprintf("pod %s is running but has not been ready for over %.0f minutes", pod.Name, readinessTimeout.Minutes()),
		Remedy: "Its log has the cause: " + logCommand}
}

// findPodCondition returns the zero value if pod lacks the condition.
func findPodCondition(pod *corev1.Pod, conditionType corev1.PodConditionType) corev1.PodCondition {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == conditionType {
			return condition
		}
	}
	return corev1.PodCondition{}
}
