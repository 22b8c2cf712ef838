package hpa

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/decision"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache/hpacachetest"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/objectmetrics/objectmetricstest"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

// assertSeries compares the series that contain substring, without their prefix and the identity of the
// HorizontalAutoscaler web.
func (f *fixture) assertSeries(substring string, expected ...string) {
	f.t.Helper()
	objectmetricstest.AssertSeries(f.t, objectmetricstest.ListSeries(f.t, f.config.Metrics.NewAutoscalerCollector(), substring,
		"plimsoll_horizontal_autoscaler_", `autoscaler="web",autoscaler_namespace="`+namespace+`",`, `kind="HorizontalAutoscaler",`, `kind="HorizontalAutoscaler"`,
	), expected...)
}

func TestAutoscalerCollectorExportsTheLastDecision(t *testing.T) {
	runWithFixture(t, func(_ *testing.T, f *fixture) {
		f.createDeployment("web")
		autoscaler := newAutoscaler("web", "web")
		autoscaler.Spec.Mode, autoscaler.Spec.MaxReplicas = v1alpha1.ModeObserve, 7
		autoscaler.Spec.Schedules = []v1alpha1.Schedule{{Name: "always", Cron: "0 * * * *", Duration: "2h", MinReplicas: 2}}
		f.autoscalers.Apply(autoscaler)
		f.startController()
		advanceTime(syncPeriod)

		f.assertSeries("_replicas{", "current_replicas{} 2", "desired_replicas{} 4", "max_replicas{} 7", "min_replicas{} 2")
		f.assertSeries("_metric_",
			`metric_target{metric="cpu",metric_index="0",target_type="AverageValue"} 0.1`,
			`metric_value{metric="cpu",metric_index="0",target_type="AverageValue"} 0.2`)
		f.assertSeries("_state{", `state{state="Observing"} 1`)
		f.assertSeries("_info{", `info{target_kind="Deployment",target_name="web"} 1`)
		f.assertSeries("AbleToScale", `condition{condition="AbleToScale",reason="ObserveMode",status="False"} 1`)
	})
}

type failingAdapter struct{}

func (failingAdapter) Fetch(_ context.Context, metrics []autoscalingv2.MetricSpec, _ *workload.Workload) []decision.AdapterResult {
	return slices.Repeat([]decision.AdapterResult{{Err: errInjected}}, len(metrics))
}

func TestAutoscalerCollectorOmitsTheValuesOfFailedMetrics(t *testing.T) {
	runWithFixture(t, func(_ *testing.T, f *fixture) {
		f.createDeployment("web")
		f.config.Adapters = failingAdapter{}
		queue := autoscalingv2.MetricSpec{Type: autoscalingv2.ExternalMetricSourceType, External: &autoscalingv2.ExternalMetricSource{
			Metric: autoscalingv2.MetricIdentifier{Name: "queue"},
			Target: autoscalingv2.MetricTarget{Type: autoscalingv2.ValueMetricType, Value: resource.NewQuantity(30, resource.DecimalSI)},
		}}
		f.autoscalers.Apply(hpacachetest.NewAutoscaler("web", "web", queue, queue))
		f.startController()
		advanceTime(syncPeriod)

		f.assertSeries("_metric_",
			`metric_target{metric="queue",metric_index="0",target_type="Value"} 30`,
			`metric_target{metric="queue",metric_index="1",target_type="Value"} 30`)
		f.assertSeries("_current_replicas", "current_replicas{} 2")
		f.assertSeries("_desired_replicas")
		f.assertSeries("_state{", `state{state="Failing"} 1`)
	})
}

func TestAutoscalerCollectorOmitsReplicasAfterTheTargetIsDeleted(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		f.createDeployment("web")
		f.autoscalers.Apply(newAutoscaler("web", "web"))
		f.startController()
		f.assertSeries("_desired_replicas", "desired_replicas{} 4")

		if err := f.client.AppsV1().Deployments(namespace).Delete(t.Context(), "web", metav1.DeleteOptions{}); err != nil {
			t.Fatal(err)
		}
		advanceTime(syncPeriod)
		f.assertSeries("_replicas{")
		f.assertSeries("_metric_")
		f.assertSeries("_state{", `state{state="Failing"} 1`)
	})
}

func TestAutoscalerCollectorDropsSeriesWithTheAutoscalerAndWithLeadership(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		f.createDeployment("web")
		autoscaler := newAutoscaler("web", "web")
		f.autoscalers.Apply(autoscaler, newAutoscaler("other", "other"))
		f.assertSeries("")

		ctx, stopLeader := context.WithCancel(t.Context())
		go Run(ctx, f.config)
		advanceTime(syncPeriod)
		f.assertSeries(`target_name="web"`, `info{target_kind="Deployment",target_name="web"} 1`)

		f.autoscalers.Delete(autoscaler)
		advanceTime(time.Second)
		f.assertSeries(`"web"`)

		stopLeader()
		advanceTime(time.Second)
		f.assertSeries("")
	})
}

func TestAutoscalerCollectorReportsOnlyUnreconciledHPAsInModeOwn(t *testing.T) {
	runWithFixture(t, func(_ *testing.T, f *fixture) {
		f.config.Options.Mode = ModeOwn
		reconciled := newHPA("reconciled", "reconciled")
		reconciled.Status.Conditions = []condition{{Type: autoscalingv2.AbleToScale, Status: corev1.ConditionTrue}}
		f.autoscalers.Apply(reconciled, newHPA("web", "web"))
		f.startController()

		f.assertSeries("",
			`info{kind="HorizontalPodAutoscaler",target_kind="Deployment",target_name="web"} 1`,
			`state{kind="HorizontalPodAutoscaler",state="NoController"} 1`)
	})
}

// BenchmarkAutoscalerScrape scrapes autoscalers that each have one metric and three conditions.
func BenchmarkAutoscalerScrape(b *testing.B) {
	for _, autoscalerCount := range []int{500, 5000} {
		b.Run(fmt.Sprint(autoscalerCount), func(b *testing.B) {
			f := newFixture(b)
			f.getMillicores = func(*inventory.Pod) int64 { return targetMillicores }
			f.config.Options.SyncPeriod = time.Hour
			for i := range autoscalerCount {
				name := fmt.Sprint("workload-", i)
				f.createDeployment(name)
				f.autoscalers.Apply(newAutoscaler(name, name))
			}
			go Run(b.Context(), f.config)
			for f.readCounter(&f.statusPatchCount) < autoscalerCount {
				time.Sleep(10 * time.Millisecond)
			}
			objectmetricstest.MeasureScrape(b, f.config.Metrics.NewAutoscalerCollector())
		})
	}
}
