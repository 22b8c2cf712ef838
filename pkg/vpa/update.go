package vpa

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/updater"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpacache"
)

// updatePods resizes or evicts the pods whose requests differ from the recommendation.
func (r *reconciliation) updatePods(ctx context.Context) {
	a, w, tracker := r.autoscaler, &r.workload, &r.state.tracker
	if !a.Policy.IsAppliedAtAdmission() || !r.filterUpdatablePods() {
		return
	}
	r.restoreEvictionPause()
	tracker.Observe(w, r.now)
	// The webhook sizes replacement pods from the status, so wait until the watch delivers the new target.
	if !r.status.Recommendation.HasSameTargets(a.Status.Recommendation) {
		r.preserveCondition(conditionBlocked)
		return
	}
	w.Replicas = r.vpas.GetReplicasByOwner(r.pods)
	w.IsSelf = slices.ContainsFunc(r.pods, func(pod *inventory.Pod) bool { return pod.UID == r.config.PodUID })
	boostPlanner := unboostPlanner{r.config, r.vpas, r.constraints}
	for i := range w.Pods {
		w.Pods[i].BoostStatus = boostPlanner.getBoostStatus(w.Pods[i].Record, r.now)
	}
	decisions := updater.Plan(w, tracker, r.now, func(action *updater.Action) *updater.BlockedUpdate {
		blocked := r.config.Updater.Apply(ctx, w, action, tracker, r.now)
		r.recordAction(action, blocked)
		return blocked
	})
	r.setBlockedCondition(decisions.Blocked)
}

// filterUpdatablePods removes from r.workload the pods that this autoscaler does not control. It sets UpdateBlocked and
// returns false if no pod may be updated.
func (r *reconciliation) filterUpdatablePods() bool {
	a, w := r.autoscaler, &r.workload
	if r.config.Options.Mode != ModeApply {
		r.setConditionTrue(conditionBlocked, "RecommendOnly", "The server runs with --vertical-autoscaling=recommend, and does not update pods")
		return false
	}
	if r.upstream.isRunning() {
		r.setConditionAndWarn(conditionBlocked, reasonUpstreamRunning, "This server does not update pods, because "+r.upstream.String())
		return false
	}
	if until, isPaused := r.findPauseEnd(); isPaused {
		r.setConditionTrue(conditionBlocked, "Paused", "No pod is evicted or resized, because "+(&v1alpha1.Pause{Until: metav1.NewTime(until)}).FormatMessage())
		return false
	}
	var other *vpacache.Autoscaler
	hadPods := len(w.Pods) > 0
	w.Pods = slices.DeleteFunc(w.Pods, func(pod updater.Pod) bool {
		controllingVPA := r.vpas.FindControllingVPA(pod.Record)
		if controllingVPA != nil && controllingVPA.Name != a.Name {
			other = controllingVPA
		}
		return controllingVPA == nil || controllingVPA.Name != a.Name
	})
	if other != nil && len(w.Pods) == 0 {
		r.setConditionAndWarn(conditionBlocked, "OtherAutoscaler", fmt.Sprintf("The older VerticalPodAutoscaler %s controls the same pods", other.Name))
		return false
	}
	if hadPods && len(w.Pods) == 0 {
		r.setConditionAndWarn(conditionBlocked, "OwnerUnverified", fmt.Sprintf("The pods match the selector of %s, but belong to another custom kind; set targetRef to that owner to update them", a.Target))
		return false
	}
	return true
}

// restoreEvictionPause continues an eviction pause that a previous leader recorded in the status.
func (r *reconciliation) restoreEvictionPause() {
	if r.state.hasRestoredPause {
		return
	}
	r.state.hasRestoredPause = true
	if c := r.autoscaler.Status.FindCondition(conditionBlocked); c != nil && c.Reason == string(updater.ReplacementsUnchanged) {
		r.state.tracker.Pause(r.now)
	}
}

func (r *reconciliation) recordAction(action *updater.Action, blocked *updater.BlockedUpdate) {
	verb, pastTense, reason := "resize", "Resized", "InPlaceResizedByVPA"
	if action.IsEviction {
		verb, pastTense, reason = "evict", "Evicted", "EvictedByVPA"
	}
	if blocked != nil {
		r.metrics.updates.WithLabelValues(verb, string(blocked.Reason)).Inc()
		return
	}
	r.metrics.updates.WithLabelValues(verb, "ok").Inc()
	pod := action.Pod
	message := fmt.Sprintf("%s pod %s, because %s: %s", pastTense, pod.Name, action.Reason, action.To.DescribeChanges(action.From))
	r.config.Events.Event(newPodReference(pod), corev1.EventTypeNormal, reason, message)
	r.config.Events.Event(r.autoscaler.Reference(), corev1.EventTypeNormal, pastTense+"Pod", message)
}

func newPodReference(pod *inventory.Pod) *corev1.ObjectReference {
	return &corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
}
