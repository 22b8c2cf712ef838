package vpacache

import (
	"strings"

	vpav1 "k8s.io/autoscaler/vertical-pod-autoscaler/pkg/apis/autoscaling.k8s.io/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/policy"
)

// TargetMessagePrefix precedes a TargetID in the message of the RecommendationProvided condition. The upstream status
// schema has no field for the target of a recommendation. Later releases must keep reading it.
const TargetMessagePrefix = "Computed for "

// TargetID identifies a.Target in statuses and checkpoints, as in "Deployment.apps/web". It is empty if the spec is
// not usable.
func (a *Autoscaler) TargetID() string {
	if !a.IsUsable {
		return ""
	}
	return a.Target.GroupKind().String() + "/" + a.Target.Name
}

// TargetID returns the target for which the recommendation was computed, or "" if the status names none.
func (s *Status) TargetID() string {
	if c := s.FindCondition(vpav1.RecommendationProvided); c != nil {
		if targetID, hasPrefix := strings.CutPrefix(c.Message, TargetMessagePrefix); hasPrefix {
			return targetID
		}
	}
	return ""
}

// checkStatusTarget hides a recommendation that names another target. It skips other recommenders, which may leave
// this server's last condition in the status indefinitely.
func (a *Autoscaler) checkStatusTarget() {
	isOwnRecommender := a.Policy.Recommender != policy.OtherRecommender
	if targetID := a.Status.TargetID(); a.IsUsable && isOwnRecommender && targetID != "" && targetID != a.TargetID() {
		a.hideRecommendation()
	}
}

func (a *Autoscaler) hideRecommendation() {
	a.IsRetargeted, a.staleRecommendation, a.Status.Recommendation = true, a.Status.Recommendation, nil
}

// hideRecommendationAfterRetarget covers a status that names no target. From an observed change of spec.targetRef until
// the recommender responds, it returns a copy of after without the recommendation.
func hideRecommendationAfterRetarget(before, after *Autoscaler) *Autoscaler {
	if before == nil || after == nil || before.UID != after.UID || !before.IsUsable || !after.IsUsable || after.IsRetargeted ||
		after.Status.TargetID() == after.TargetID() || after.Status.ObservedGeneration >= after.Generation {
		return after
	}
	if before.Target == after.Target && (!before.IsRetargeted || !after.Status.Recommendation.HasSameTargets(before.staleRecommendation)) {
		return after
	}
	hidden := *after
	hidden.hideRecommendation()
	return &hidden
}
