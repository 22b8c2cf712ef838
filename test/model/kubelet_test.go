package model

import (
	"slices"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	terminationGracePeriod = 10 * time.Second
	oomKilledReason        = "OOMKilled"
	maxCrashBackoff        = 5 * time.Minute
)

type pod struct {
	name  string
	owner *replicaSet
	node  *node
	// desired is the size in the spec, and actual the one that the kubelet has applied.
	desired, actual containerSize

	createdAt, startedAt, deletedAt time.Time
	// containerStartedAt is zero while the container is not running.
	containerStartedAt, restartAt time.Time
	restartCount                  int32
	lastTermination               *corev1.ContainerStateTerminated
	isReady                       bool
	readyChangedAt                time.Time
	// resizePendingReason is the reason of the condition PodResizePending, or empty.
	resizePendingReason string
	resizePendingSince  time.Time

	usageCounter
	podHistory
}

func (p *pod) isTerminating() bool { return !p.deletedAt.IsZero() }
func (p *pod) isLive() bool        { return !p.isTerminating() }
func (p *pod) isRunning() bool     { return !p.containerStartedAt.IsZero() }
func (p *pod) isServing() bool     { return p.isReady && p.isLive() }

// getDeletionRank is lowest for the pods that a ReplicaSet deletes first.
func (p *pod) getDeletionRank() int {
	switch {
	case p.node == nil:
		return 0
	case !p.isReady:
		return 1
	}
	return 2
}

// syncPod plays the kubelet of p.
func (c *cluster) syncPod(a *app, p *pod) {
	if p.node == nil || p.isTerminating() {
		return
	}
	now, hasChanged := time.Now(), c.applyResize(a, p)
	if limit := p.actual.limits[memory]; p.isRunning() && limit > 0 && a.demand[memory] > limit {
		c.terminateContainer(a, p, oomKilledReason, min(10*time.Second<<min(p.restartCount, 5), maxCrashBackoff))
	}
	if !p.isRunning() && !now.Before(p.restartAt) {
		if p.startedAt.IsZero() {
			p.startedAt, p.readyChangedAt = now, now
		} else {
			p.restartCount++
		}
		p.containerStartedAt, p.baselineAt, p.millicoreSeconds, hasChanged = now, now, 0, true
	}
	if p.isRunning() && !p.isReady && now.Sub(p.containerStartedAt) >= a.startupDelay {
		p.isReady, p.readyChangedAt, hasChanged = true, now, true
	}
	if hasChanged {
		c.publishPod(a, p)
		synctest.Wait()
	}
}

// applyResize applies, defers or refuses a pending resize, and reports whether the pod's status changed.
func (c *cluster) applyResize(a *app, p *pod) bool {
	reason, outcome := "", seenDeferredResize
	switch {
	case p.desired == p.actual:
	case !p.desired.requests.fitsIn(p.node.capacity):
		reason, outcome = corev1.PodReasonInfeasible, seenInfeasibleResize
	case !p.desired.requests.fitsIn(c.computeFreeCapacity(p.node).add(p.actual.requests)):
		reason = corev1.PodReasonDeferred
	default:
		requiresRestart := a.requiresRestart(p, p.desired)
		p.actual, p.resizePendingReason = p.desired, ""
		if requiresRestart && p.isRunning() {
			c.terminateContainer(a, p, "Completed", 0)
		}
		return true
	}
	if reason == p.resizePendingReason {
		return false
	}
	p.resizePendingReason, p.resizePendingSince = reason, time.Now()
	if reason != "" {
		c.counters[outcome]++
		c.logEvent(a.namespace, "%s: %s", outcome, p.name)
	}
	return true
}

func (a *app) requiresRestart(p *pod, size containerSize) bool {
	return a.restartsOnMemoryResize && (size.requests[memory] != p.actual.requests[memory] || size.limits[memory] != p.actual.limits[memory])
}

func (c *cluster) terminateContainer(a *app, p *pod, reason string, backoff time.Duration) {
	now := time.Now()
	a.disturbedAt = now
	if reason == oomKilledReason {
		p.wasOOMKilled, a.lastOOMKillAt = true, now
		c.recordFault(a, seenOOMKill, p.name)
	} else if backoff > 0 {
		c.recordFault(a, seenCrash, p.name)
	}
	p.lastTermination = &corev1.ContainerStateTerminated{Reason: reason, StartedAt: toAPITime(p.containerStartedAt), FinishedAt: toAPITime(now)}
	p.containerStartedAt, p.restartAt = time.Time{}, now.Add(backoff)
	if p.isReady {
		p.isReady, p.readyChangedAt = false, now
	}
	c.publishPod(a, p)
	synctest.Wait()
}

func (c *cluster) deletePod(a *app, p *pod) {
	p.deletedAt = time.Now()
	c.publishPod(a, p)
}

func (c *cluster) removeTerminatedPods(a *app) {
	for i := len(a.pods) - 1; i >= 0; i-- {
		if p := a.pods[i]; p.isTerminating() && time.Since(p.deletedAt) >= terminationGracePeriod {
			a.pods = slices.Delete(a.pods, i, i+1)
			c.server.inventory.DeletePod(a.namespace, p.name)
			c.server.usage.usages.Delete(p.name)
			synctest.Wait()
		}
	}
}

func toAPITime(t time.Time) metav1.Time { return metav1.NewTime(t.Truncate(time.Second)) }

func (c *cluster) publishPod(a *app, p *pod) { c.server.inventory.SetPod(a.buildPod(p)) }

func (a *app) buildPod(p *pod) *corev1.Pod {
	template := a.buildPodTemplate(p.owner)
	object := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec, Status: corev1.PodStatus{Phase: corev1.PodPending}}
	object.Namespace, object.Name, object.UID, object.CreationTimestamp = a.namespace, p.name, types.UID(p.name), toAPITime(p.createdAt)
	object.OwnerReferences = newControllerReferences("ReplicaSet", p.owner.name, p.owner.name)
	object.Spec.Containers[0].Resources = p.desired.toRequirements()
	if p.isTerminating() {
		object.DeletionTimestamp = new(toAPITime(p.deletedAt.Add(terminationGracePeriod)))
	}
	if !p.startedAt.IsZero() {
		object.Spec.NodeName, object.Status = p.node.name, p.buildStatus()
	}
	return object
}

func (p *pod) buildStatus() corev1.PodStatus {
	container := corev1.ContainerStatus{
		Name: appName, Ready: p.isReady, RestartCount: p.restartCount, Resources: new(p.actual.toRequirements()),
		State:                corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}},
		LastTerminationState: corev1.ContainerState{Terminated: p.lastTermination},
	}
	if p.isRunning() {
		container.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: toAPITime(p.containerStartedAt)}}
	}
	conditions := []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionFalse, LastTransitionTime: toAPITime(p.readyChangedAt)}}
	if p.isReady {
		conditions[0].Status = corev1.ConditionTrue
	}
	if p.resizePendingReason != "" {
		conditions = append(conditions, corev1.PodCondition{
			Type: corev1.PodResizePending, Status: corev1.ConditionTrue, Reason: p.resizePendingReason, LastTransitionTime: toAPITime(p.resizePendingSince),
		})
	}
	return corev1.PodStatus{
		Phase: corev1.PodRunning, StartTime: new(toAPITime(p.startedAt)), Conditions: conditions, ContainerStatuses: []corev1.ContainerStatus{container},
	}
}
