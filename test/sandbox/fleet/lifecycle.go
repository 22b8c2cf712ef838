package fleet

import (
	"context"
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
)

// retryInterval is the requeue delay after a failed write, and for a pod that matches no node.
const retryInterval = 500 * time.Millisecond

// runWorker reconciles queued pods, as the scheduler and the kubelet, until the queue is shut down.
func (f *Fleet) runWorker(ctx context.Context) {
	for {
		name, isShutDown := f.queue.Get()
		if isShutDown {
			return
		}
		if pod, err := f.podLister.Pods(name.Namespace).Get(name.Name); err == nil {
			requeueAfter, err := f.reconcilePod(ctx, pod)
			if err != nil && !apierrors.IsNotFound(err) {
				requeueAfter = retryInterval
			}
			if apierrors.IsInvalid(err) {
				f.logInvalidObject(pod, err)
			}
			if requeueAfter > 0 {
				f.queue.AddAfter(name, requeueAfter)
			}
		}
		f.queue.Done(name)
	}
}

// reconcilePod performs the next lifecycle step of pod, and returns the requeue delay, or 0 for none.
func (f *Fleet) reconcilePod(ctx context.Context, pod *corev1.Pod) (time.Duration, error) {
	if pod.Spec.NodeName == "" {
		return f.bindPod(ctx, pod)
	}
	node := f.Node(pod.Spec.NodeName)
	if _, isManual := pod.Annotations[ManualStatus]; isManual || node == nil {
		return 0, nil
	}
	if isTerminal(pod) {
		if pod.DeletionTimestamp == nil {
			return 0, nil
		}
		return 0, f.forceDeletePod(ctx, pod)
	}

	updated := pod.DeepCopy()
	requeueAfter := f.updateStatus(updated, node, time.Now())
	if equality.Semantic.DeepEqual(updated.Status, pod.Status) {
		return requeueAfter, nil
	}
	if pod.Status.PodIP == "" {
		f.balancer.startExporter(updated)
	}
	return requeueAfter, f.patchStatus(ctx, updated)
}

// forceDeletePod deletes pod with a grace period of 0. It ignores a pod that is already deleted or has another UID.
func (f *Fleet) forceDeletePod(ctx context.Context, pod *corev1.Pod) error {
	err := f.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name,
		metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: &metav1.Preconditions{UID: &pod.UID}})
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}

func (f *Fleet) updateStatus(pod *corev1.Pod, node *Node, now time.Time) time.Duration {
	if pod.DeletionTimestamp != nil {
		stopAfter, err := parseDurationAnnotation(pod, StopAfter, 0)
		f.logInvalidObject(pod, err)
		gracePeriod := time.Duration(*pod.DeletionGracePeriodSeconds) * time.Second
		if remaining := pod.DeletionTimestamp.Add(min(stopAfter, gracePeriod) - gracePeriod).Sub(now); remaining > 0 {
			return remaining
		}
		completePod(pod, now)
		return 0
	}
	startContainers(pod, now)
	resizePod(pod, node.spec.Allocatable, now)
	return updateReadiness(pod, f.resolveReadyAfter(pod), now)
}

func (f *Fleet) resolveReadyAfter(pod *corev1.Pod) time.Duration {
	readyAfter, err := parseDurationAnnotation(pod, ReadyAfter, f.options.ReadyAfter)
	f.logInvalidObject(pod, err)
	return readyAfter
}

// patchStatus uses a patch, because an update would also write the metadata that objectTrimmer removed.
func (f *Fleet) patchStatus(ctx context.Context, pod *corev1.Pod) error {
	patch, err := json.Marshal([]map[string]any{
		{"op": "replace", "path": "/metadata/resourceVersion", "value": pod.ResourceVersion},
		{"op": "replace", "path": "/status", "value": pod.Status},
	})
	if err != nil {
		return err
	}
	_, err = f.client.CoreV1().Pods(pod.Namespace).Patch(ctx, pod.Name, types.JSONPatchType, patch,
		metav1.PatchOptions{FieldManager: "kubelet"}, "status")
	return err
}

func (f *Fleet) bindPod(ctx context.Context, pod *corev1.Pod) (time.Duration, error) {
	if _, isManual := pod.Annotations[ManualStatus]; isManual || pod.DeletionTimestamp != nil || len(pod.Spec.SchedulingGates) > 0 {
		return 0, nil
	}
	node := f.selectNode(labels.SelectorFromSet(pod.Spec.NodeSelector))
	if node == nil {
		return retryInterval, nil
	}
	return 0, f.client.CoreV1().Pods(pod.Namespace).Bind(ctx, &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID},
		Target:     corev1.ObjectReference{Kind: "Node", Name: node.Name},
	}, metav1.CreateOptions{})
}

// selectNode picks a schedulable node that matches selector, round-robin. It ignores requests, affinity and
// tolerations.
func (f *Fleet) selectNode(selector labels.Selector) *Node {
	f.mu.Lock()
	defer f.mu.Unlock()
	for range f.orderedNodes {
		f.lastNodeIndex = (f.lastNodeIndex + 1) % len(f.orderedNodes)
		if node := f.orderedNodes[f.lastNodeIndex]; !node.spec.Unschedulable && len(node.spec.Taints) == 0 && selector.Matches(labels.Set(node.buildLabels())) {
			return node
		}
	}
	return nil
}
