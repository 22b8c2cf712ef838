package hpa

import (
	"cmp"
	"context"
	"fmt"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"

	"github.com/plimsoll-k8s/plimsoll/pkg/controller"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/decision"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache"
)

// The upstream controller writes a status only when it differs, so the absence of writes does not prove that
// it is disabled. It does overwrite a status that this controller wrote, however. A takeover therefore waits
// for takeoverIdlePeriods without a competing write, writes the status without scaling, and starts scaling
// if that status is not overwritten for takeoverConfirmPeriods. If it is overwritten, the next attempt follows
// after takeoverBackoffPeriods. The unit is one sync period.
const (
	takeoverIdlePeriods    = 2
	takeoverBackoffPeriods = 20
	takeoverConfirmPeriods = 2
)

// competingController is another field manager's last write to an HPA's status, and the state of the takeover.
type competingController struct {
	hpacache.StatusWrite
	// Status writes are suppressed until statusAllowedAt, and /scale writes until scaleAllowedAt. scaleAllowedAt is zero
	// until the first status write, and then takeoverConfirmPeriods sync periods later.
	statusAllowedAt, scaleAllowedAt time.Time
	isUnconfirmed                   bool
}

// deferToCompetingController reports whether another controller manages the autoscaler. If so, it resets s
// and emits a warning.
func (c *leaderController) deferToCompetingController(ctx context.Context, s *autoscalerState) bool {
	c.detectCompetingController(s)
	if s.competitor == nil || time.Now().After(s.competitor.statusAllowedAt) {
		return false
	}
	c.clearTransientState(s)
	s.resetFromStatus()
	s.metricState.Store(stateSuspended)
	c.emitWarnings(ctx, s, []decision.Problem{{
		Reason: "AnotherController",
		Message: fmt.Sprintf("%s writes this autoscaler's status, so metrics-server does not manage it until those writes stop; "+
			"disable the HPA controller of kube-controller-manager, or run metrics-server with --horizontal-autoscaling=own", s.competitor.Manager),
	}})
	return true
}

func (c *leaderController) detectCompetingController(s *autoscalerState) {
	var ownWrite, otherWrite hpacache.StatusWrite
	for _, write := range s.object.StatusWrites {
		if write.Manager == controller.FieldManager {
			ownWrite = write
		} else if write.Time.After(otherWrite.Time) {
			otherWrite = write
		}
	}
	if otherWrite.Manager == "" || s.competitor != nil && !otherWrite.Time.After(s.competitor.Time) {
		return
	}
	now, isFirstObservation := time.Now(), s.competitor == nil && !s.status.hasBeenWritten()
	previous := cmp.Or(s.competitor, &competingController{})
	s.competitor = &competingController{StatusWrite: otherWrite}
	switch {
	case isFirstObservation && ownWrite.Time.Sub(otherWrite.Time) >= takeoverConfirmPeriods*c.options.SyncPeriod:
		return // A previous leader completed the takeover.
	case isFirstObservation && now.Sub(otherWrite.Time) >= takeoverIdlePeriods*c.options.SyncPeriod:
		// The idle period has already elapsed, so statusAllowedAt stays zero.
	case s.status.hasBeenWritten():
		s.competitor.statusAllowedAt = now.Add(takeoverBackoffPeriods * c.options.SyncPeriod)
	case previous.statusAllowedAt.After(now.Add(takeoverIdlePeriods * c.options.SyncPeriod)):
		s.competitor.statusAllowedAt = previous.statusAllowedAt
	default:
		s.competitor.statusAllowedAt = now.Add(takeoverIdlePeriods * c.options.SyncPeriod)
	}
	s.competitor.isUnconfirmed = true
}

// isTakeoverConfirmed reports whether no takeover is in progress. Otherwise it sets AbleToScale=False in result.
func (c *leaderController) isTakeoverConfirmed(s *autoscalerState, result *decision.Result) bool {
	competitor := s.competitor
	if competitor == nil || !competitor.isUnconfirmed {
		return true
	}
	if competitor.scaleAllowedAt.IsZero() && s.status.hasBeenWritten() {
		competitor.scaleAllowedAt = time.Now().Add(takeoverConfirmPeriods * c.options.SyncPeriod)
	}
	if competitor.isUnconfirmed = competitor.scaleAllowedAt.IsZero() || time.Now().Before(competitor.scaleAllowedAt); competitor.isUnconfirmed {
		result.SetCondition(autoscalingv2.AbleToScale, false, "TakingOver", "waiting to confirm that "+competitor.Manager+" no longer manages this autoscaler")
	}
	return !competitor.isUnconfirmed
}
