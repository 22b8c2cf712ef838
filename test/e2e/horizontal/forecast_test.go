package horizontal

import (
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/forecast"
	"github.com/plimsoll-k8s/plimsoll/test/e2e/fixture"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox"
	"github.com/plimsoll-k8s/plimsoll/test/sandbox/sandboxtest"
)

// newDailyPeakCheckpoint returns four weeks of 0.1 cores, with an hour of 0.8 cores that next starts at peakTime.
func newDailyPeakCheckpoint(now, peakTime time.Time) v1alpha1.HorizontalAutoscalerCheckpoint {
	var points []forecast.Point
	for age := forecast.Step; age <= forecast.MaxLength; age += forecast.Step {
		point := forecast.Point{Time: now.Add(-age), Demand: 0.1}
		if peakTime.Sub(point.Time)%(24*time.Hour) > 23*time.Hour {
			point.Demand = 0.8
		}
		points = append(points, point)
	}
	var forecaster forecast.Forecaster
	forecaster.AddPoints(points, now)
	checkpoint := v1alpha1.HorizontalAutoscalerCheckpoint{Data: forecaster.Save(now)}
	// Simulated pods are ready within seconds, for which a forecast does not pay. This sample outweighs one scale-out.
	checkpoint.Data.Source, checkpoint.Data.LeadTimeSeconds = "Deployment/web: cpu", 600
	return checkpoint
}

func TestForecastScalesAheadOfPeakAcrossRestart(t *testing.T) {
	t.Parallel()
	cluster := sandboxtest.Start(t, sandbox.Options{Nodes: sandbox.NewNodeSpecs(1), Controllers: sandbox.ListWorkloadControllers()})
	f, checkpointKind := newFixture(t, cluster), v1alpha1.SchemeGroupVersion.WithKind(v1alpha1.CheckpointKind)
	f.server = sandboxtest.StartServer(t, cluster, buildServerOptions("own"))
	f.Create(checkpointKind, newDailyPeakCheckpoint(time.Now(), time.Now().Add(40*time.Minute)))
	f.createDeployment(1, "100m").createAutoscaler("forecast: {leadTime: 10m, timeZone: UTC}, " +
		"behavior: {scaleUp: {policies: [{type: Pods, value: 10, periodSeconds: 15}]}, scaleDown: {stabilizationWindowSeconds: 0}}")
	f.waitForState(hasReplicas(1), func(s *observedState) error {
		return fixture.CheckEqual("has an active forecast and a peak", s.Forecast != nil && s.Forecast.IsActive && s.Forecast.NextPeak != nil, true)
	})

	t.Log("A shutdown saves the history, with the autoscaler as its owner.")
	f.RequireNoError(f.server.Stop())
	var saved v1alpha1.HorizontalAutoscalerCheckpoint
	f.RequireNoError(f.Get(checkpointKind, &saved))
	f.RequireNoError(fixture.CheckEqual("owners", len(saved.OwnerReferences), 1))
	f.RequireNoError(fixture.CheckEqual("the object has at most 32 KiB", len(f.RunKubectl("get", "hacheckpoint", f.Name, "--output=json", "--show-managed-fields")) <= 32<<10, true))

	t.Log("The next leader scales out once the peak is within the lead time, and a further restart keeps those replicas.")
	f.Patch(autoscalerKind, "spec: {forecast: {leadTime: 1h}}")
	for range 2 {
		f.server = sandboxtest.StartServer(t, cluster, buildServerOptions("own"))
		f.waitForState(hasReplicas(6), hasRule(v1alpha1.RuleForecast))
		f.assertStable(hasReplicas(6))
		f.RequireNoError(f.server.Stop())
	}
	f.waitForState(func(s *observedState) error {
		return fixture.CheckEqual("last rescale", s.History[len(s.History)-1].From < 6 && len(s.History) == 1, true)
	})

	f.Delete(autoscalerKind)
	f.WaitUntil(func() error {
		return fixture.CheckEqual("the checkpoint is deleted", apierrors.IsNotFound(f.Get(checkpointKind, &saved)), true)
	})
}
