package horizontal

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/forecast"
	"github.com/plimsoll-k8s/plimsoll/test/bench/harness"
	"github.com/plimsoll-k8s/plimsoll/test/bench/population"
	"github.com/plimsoll-k8s/plimsoll/test/bench/procstats"
	"github.com/plimsoll-k8s/plimsoll/test/bench/report"
)

const (
	forecastAutoscalerCount = 5000
	// forecastWarmUp moves the window into the period in which the loaded histories are first saved.
	forecastWarmUp = 11 * time.Minute
)

// MeasureForecastCost measures what spec.forecast adds to 5,000 autoscalers that each have four weeks of history.
func MeasureForecastCost(ctx context.Context, config harness.Config) ([]*report.Result, error) {
	c := &costBenchmark{config: config, shape: population.Shape{NodeCount: forecastAutoscalerCount / 25, PodsPerNode: 50, PodsPerApp: 2, HasWorkloads: true}}
	c.result = &report.Result{
		Name:  fmt.Sprintf("forecast-cost-%d", forecastAutoscalerCount),
		Title: report.FormatNumber(forecastAutoscalerCount) + " autoscalers, " + harness.FormatClusterSize(c.shape.NodeCount, c.shape.PodCount()),
	}
	without, _, err := c.measureOwnAutoscalers(ctx, nil, 0)
	if err != nil {
		return nil, err
	}
	with, s, err := c.measureOwnAutoscalers(ctx, &v1alpha1.Forecast{}, forecastWarmUp)
	if err != nil {
		return nil, err
	}
	recordValue := func(metric report.Metric, value float64) { c.result.Record(report.Plimsoll, metric, value) }
	recordValue(report.Metric{Name: "Memory added by forecasts", Unit: report.Bytes, Limit: new(float64(150 << 20))}, with.ResidentBytes-without.ResidentBytes)
	recordValue(report.Metric{Name: "CPU added by forecasts", Unit: report.Cores, Limit: new(0.05)}, with.Cores-without.Cores)
	recordValue(report.Metric{Name: "Memory of the same autoscalers without them", Unit: report.Bytes}, without.ResidentBytes)
	recordValue(report.Metric{Name: "CPU of the same autoscalers without them", Unit: report.Cores}, without.Cores)
	recordValue(report.Metric{Name: "Checkpoint writes a second", Unit: report.Count},
		s.apiServerMetrics.computeRate(apiRequestsMetric, "resource="+v1alpha1.CheckpointResource, "verb=APPLY"))
	c.recordInactiveAutoscalers(s)
	return []*report.Result{c.result}, nil
}

func (c *costBenchmark) measureOwnAutoscalers(ctx context.Context, forecastSpec *v1alpha1.Forecast, warmUp time.Duration) (_ procstats.Load, _ windowStats, err error) {
	history, apiVersion := newNoisyDailyHistory(), v1alpha1.SchemeGroupVersion.String()
	options := c.shape.BuildSandboxOptions(func(yield func(runtime.Object) bool) {
		for app := range c.shape.AppCount() {
			hpa := newHPA(c.shape.GetAppName(app))
			autoscaler := &v1alpha1.HorizontalAutoscaler{
				TypeMeta: metav1.TypeMeta{APIVersion: apiVersion, Kind: v1alpha1.Kind}, ObjectMeta: hpa.ObjectMeta,
				Spec: v1alpha1.HorizontalAutoscalerSpec{HorizontalPodAutoscalerSpec: hpa.Spec, Forecast: forecastSpec},
			}
			checkpoint := &v1alpha1.HorizontalAutoscalerCheckpoint{TypeMeta: metav1.TypeMeta{APIVersion: apiVersion, Kind: v1alpha1.CheckpointKind}, ObjectMeta: hpa.ObjectMeta, Data: history}
			checkpoint.Data.Source = "Deployment/" + hpa.Name + ": cpu"
			if !yield(toUnstructured(autoscaler)) || forecastSpec != nil && !yield(toUnstructured(checkpoint)) {
				return
			}
		}
	})
	options.RBAC = newModeAllRBAC()
	if c.cluster, err = c.config.StartSandbox(ctx, options); err != nil {
		return procstats.Load{}, windowStats{}, err
	}
	defer c.cluster.Close()
	// A canceled sleep is reported by the measurement that follows it.
	return c.measureAddedLoad(ctx, func() { _ = procstats.Sleep(ctx, warmUp) })
}

// toUnstructured lets the sandbox seed a custom resource.
func toUnstructured(object runtime.Object) runtime.Object {
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	utilruntime.Must(err)
	return &unstructured.Unstructured{Object: content}
}

// newNoisyDailyHistory returns a full history that was last saved an hour ago. Its daily peak starts in 12 hours.
func newNoisyDailyHistory() v1alpha1.CheckpointData {
	var points []forecast.Point
	rng, now := rand.New(rand.NewPCG(1, 2)), time.Now()
	for age := forecast.Step; age <= forecast.MaxLength; age += forecast.Step {
		point := forecast.Point{Time: now.Add(-age), Demand: 0.5 + 0.1*rng.Float64()}
		if int(age.Hours())%24 == 11 {
			point.Demand *= 4
		}
		points = append(points, point)
	}
	var forecaster forecast.Forecaster
	forecaster.AddPoints(points, now)
	return forecaster.Save(now.Add(-time.Hour))
}
