package explain

import (
	"fmt"
	"slices"
	"strings"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/cluster"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
)

func (e *Explanation) isPaused() bool {
	return e.State == v1alpha1.StatePaused || e.State == v1alpha1.StatePinned
}

// describeState describes a pause, Observe mode and a conflict. If several apply, the last one determines e.State.
func (e *Explanation) describeState(a cluster.Autoscaler, activePeers []cluster.Autoscaler) {
	if a.Horizontal != nil && a.Horizontal.Status.State != v1alpha1.StateActive {
		e.State = a.Horizontal.Status.State
	}
	e.describePause(a)
	switch {
	case a.IsHorizontal() && !a.IsActive():
		e.State = v1alpha1.StateObserving
		e.addDetail("Observe", "decisions are recorded but not applied, because spec.mode is Observe")
		e.removeCondition("ObserveMode")
	case a.IsActive() && len(activePeers) > 0:
		e.State = v1alpha1.StateConflict
		if !slices.ContainsFunc(e.Conditions, func(c cluster.ConditionSummary) bool { return c.Reason == "ConflictingAutoscaler" }) {
			e.addDetail("Conflict", "%s is also the target of %s; keep only one active", e.Target, strings.Join(cluster.FormatNames(activePeers), " and "))
		}
	}
}

func (e *Explanation) describePause(a cluster.Autoscaler) {
	var err error
	e.Pause, err = a.GetRequestedPause(time.Now())
	message, isReported := a.GetReportedPause()
	switch {
	case err != nil:
		e.State = v1alpha1.StateInvalidPause
		e.addDetail("Problem", "the pause is ignored: %v", err)
	case e.Pause != nil && !isReported:
		e.addDetail("Problem", "NOT paused: %s", a.Kind.DescribeUnconfirmedPause())
	case e.Pause == nil && a.IsHorizontal(): // A remaining condition is outdated.
	case e.Pause == nil && isReported: // A VPA reports the pause of its target's horizontal autoscaler.
		e.State = v1alpha1.StatePaused
		e.addDetail("Paused", "%s", message)
	case isReported:
		effect := "no pod is evicted or resized"
		e.State = v1alpha1.StatePaused
		if a.IsHorizontal() {
			effect = "the replica count is held"
			if e.Pause.Replicas != nil {
				e.State, effect = v1alpha1.StatePinned, "pinned at "+terminal.FormatCount(*e.Pause.Replicas, "replica")
			}
		}
		remaining := ""
		if !e.useClockTimes {
			remaining = " (" + duration.HumanDuration(time.Until(e.Pause.Until.Time)) + " left)"
		}
		e.addDetail("Paused", "%s until %s%s", effect, formatClockTime(e.Pause.Until.Time), remaining)
		e.addDetail("Resume", "kubectl plimsoll resume -n %s %s", e.Namespace, a)
	}
	e.removeCondition("Paused")
}

// removeCondition removes the conditions with reason, which a detail already describes.
func (e *Explanation) removeCondition(reason string) {
	e.Conditions = slices.DeleteFunc(e.Conditions, func(c cluster.ConditionSummary) bool { return c.Reason == reason })
}

// compareWithPeers compares the decision of an autoscaler in Observe mode with those that are applied to its target.
func (e *Explanation) compareWithPeers(a cluster.Autoscaler, activePeers []cluster.Autoscaler) {
	if a.IsActive() || e.Decision == nil {
		return
	}
	if len(activePeers) == 0 {
		e.addDetail("Compared", "no other autoscaler scales %s", e.Target)
	}
	for _, peer := range activePeers {
		status := &peer.Horizontal.Status
		if !slices.ContainsFunc(status.Conditions, func(c autoscalingv2.HorizontalPodAutoscalerCondition) bool {
			return c.Type == autoscalingv2.ScalingActive && c.Status == corev1.ConditionTrue
		}) {
			e.addDetail("Compared", "%s has no current decision", peer)
			continue
		}
		difference := "agrees"
		if delta := e.Decision.DesiredReplicas - status.DesiredReplicas; delta > 0 {
			difference = fmt.Sprintf("would run %d more", delta)
		} else if delta < 0 {
			difference = fmt.Sprintf("would run %d fewer", -delta)
		}
		metrics := ""
		if texts := formatHPAMetrics(peer.Horizontal); texts != nil {
			metrics = " (" + strings.Join(texts, "; ") + ")"
		}
		e.addDetail("Compared", "%s sets %s%s; %s %s", peer, terminal.FormatCount(status.DesiredReplicas, "replica"), metrics, a, difference)
	}
}
