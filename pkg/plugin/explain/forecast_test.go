package explain

import (
	"strings"
	"testing"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/clustertest"
	"github.com/plimsoll-k8s/plimsoll/pkg/plugin/terminal"
)

func TestRunDescribesForecast(t *testing.T) {
	const active = `{"active":true,"reason":"Forecasting","message":"a daily pattern","leadTimeSeconds":600,
		"nextPeak":{"time":"2026-03-18T12:00:00Z","replicas":12},"replay":{"unservedBefore":"6.9%","unservedAfter":"0.4%","extraCost":"11.0%"}}`
	for _, test := range []struct {
		status   string
		format   terminal.Format
		expected []string
	}{
		{active, terminal.Text, []string{
			"Forecast active: a daily pattern (Forecasting) Next peak 12 replicas at", "with a lead time of 10m",
			"Replay unserved demand is 6.9% without the forecast and 0.4% with it, for 11.0% more replica-hours",
		}},
		{active, terminal.JSON, []string{`"forecast": { "active": true`}},
		{`{"reason":"ShortHistory","message":"it needs 3 days"}`, terminal.Text, []string{"Forecast inactive: it needs 3 days (ShortHistory)"}},
		{"null", terminal.Text, []string{"Forecast none, because the controller has not reported one yet"}},
	} {
		c := clustertest.NewClient(t, clustertest.Responses{
			"/apis/" + v1alpha1.SchemeGroupVersion.String() + "/horizontalautoscalers": clustertest.NewList(`{"spec":{"forecast":{}},"status":{"forecast":` + test.status + `}}`),
		})
		var output strings.Builder
		clustertest.AssertError(t, Run(t.Context(), c, Options{}, terminal.NewOutput(&output, &output, test.format)), "")
		clustertest.AssertContains(t, output.String(), test.expected...)
	}
}
