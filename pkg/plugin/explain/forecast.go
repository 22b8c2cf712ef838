package explain

import (
	"fmt"
	"strings"
	"time"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
)

func (e *Explanation) describeForecast(h *v1alpha1.HorizontalAutoscaler) {
	switch e.Forecast = h.Status.Forecast; {
	case e.Forecast != nil:
		e.Details = append(e.Details, ListForecastDetails(e.Forecast, time.Local)...)
	case h.Spec.Forecast != nil:
		e.addDetail("Forecast", "none, because the controller has not reported one yet")
	}
}

// ListForecastDetails describes status, with times in location.
func ListForecastDetails(status *v1alpha1.ForecastStatus, location *time.Location) []Detail {
	state := "inactive"
	if status.IsActive {
		state = "active"
	}
	details := []Detail{{"Forecast", fmt.Sprintf("%s: %s (%s)", state, status.Message, status.Reason)}}
	if peak := status.NextPeak; peak != nil {
		details = append(details, Detail{"Next peak", fmt.Sprintf("%s at %s, with a lead time of %s", terminal.FormatCount(peak.Replicas, "replica"),
			peak.Time.In(location).Format("Mon Jan 02 15:04 MST"), terminal.FormatDuration(time.Duration(status.LeadTimeSeconds)*time.Second))})
	}
	// Most messages already state the replay's result.
	if replay := status.Replay; replay != nil && !strings.Contains(status.Message, replay.UnservedBefore+" to "+replay.UnservedAfter) {
		details = append(details, Detail{"Replay", fmt.Sprintf("unserved demand is %s without the forecast and %s with it, for %s more replica-hours",
			replay.UnservedBefore, replay.UnservedAfter, replay.ExtraCost)})
	}
	return details
}
