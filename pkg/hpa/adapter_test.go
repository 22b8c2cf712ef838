package hpa

import (
	"context"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/decision"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache/hpacachetest"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

// createExternalAutoscaler creates a Deployment, and an autoscaler that targets an external metric value of 1 per pod.
func (f *fixture) createExternalAutoscaler(name string) {
	f.createDeployment(name)
	f.autoscalers.Apply(hpacachetest.NewAutoscaler(name, name, autoscalingv2.MetricSpec{
		Type: autoscalingv2.ExternalMetricSourceType,
		External: &autoscalingv2.ExternalMetricSource{
			Metric: autoscalingv2.MetricIdentifier{Name: "queue_depth"},
			Target: autoscalingv2.MetricTarget{Type: autoscalingv2.AverageValueMetricType, AverageValue: new(resource.MustParse("1"))},
		},
	}))
}

func newResultForReplicas(replicas int32) decision.AdapterResult {
	return decision.AdapterResult{Values: []int64{int64(replicas) * 1000}}
}

func TestAdapterFailureIsReportedUntilFetchSucceeds(t *testing.T) {
	for name, testCase := range map[string]struct {
		fetchFirstResult   func() decision.AdapterResult
		expectedMessage    string
		expectedPanicCount float64
	}{
		"error": {func() decision.AdapterResult { return decision.AdapterResult{Err: errInjected} }, errInjected.Error(), 0},
		"panic": {func() decision.AdapterResult { panic("injected panic") }, "injected panic", 1},
		"slow response": {func() decision.AdapterResult {
			time.Sleep(syncPeriod)
			return newResultForReplicas(scaledReplicas)
		}, errNoResponseYet.Error(), 0},
	} {
		t.Run(name, func(t *testing.T) {
			runWithFixture(t, func(t *testing.T, f *fixture) {
				var fetchCount atomic.Int32
				f.fetchMetric = func() decision.AdapterResult {
					if fetchCount.Add(1) == 1 {
						return testCase.fetchFirstResult()
					}
					return newResultForReplicas(scaledReplicas)
				}
				f.createExternalAutoscaler("web")
				f.startController()

				advanceTime(syncPeriod - time.Millisecond)
				f.assertCondition("web", "FailedGetExternalMetric", testCase.expectedMessage)
				f.assertReplicas("web", initialReplicas)
				assertEqual(t, "fetches in the first sync period", 1, fetchCount.Load())
				assertEqual(t, "reconcile_panics_total", testCase.expectedPanicCount, testutil.ToFloat64(f.panicCounter))

				advanceTime(time.Second)
				f.assertReplicas("web", scaledReplicas)
			})
		})
	}
}

func TestAdapterBlockedFetchesDoNotBlockWorkers(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		const blockedCount = workerCount + 1
		var fetchCount atomic.Int32
		f.fetchMetric = func() decision.AdapterResult {
			fetchCount.Add(1)
			<-t.Context().Done()
			return decision.AdapterResult{Err: errInjected}
		}
		for i := range blockedCount {
			f.createExternalAutoscaler("blocked" + strconv.Itoa(i))
		}
		f.createDeployment("web")
		f.autoscalers.Apply(newAutoscaler("web", "web"))
		f.startController()
		f.assertReplicas("web", scaledReplicas)

		advanceTime(4 * syncPeriod)
		assertEqual(t, "fetches", blockedCount, fetchCount.Load())
	})
}

func TestAdapterValuesExpireWhileFetchHangs(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		var fetchCount atomic.Int32
		f.fetchMetric = func() decision.AdapterResult {
			if fetchCount.Add(1) > 1 {
				<-t.Context().Done()
			}
			return newResultForReplicas(1)
		}
		f.createExternalAutoscaler("web")
		f.startController()

		advanceTime(2 * f.config.Options.DownscaleStabilization)
		f.assertCondition("web", "FailedGetExternalMetric", errNoResponseYet.Error())
		f.assertReplicas("web", initialReplicas)
	})
}

// blockingAdapter counts the fetches that have not been canceled.
type blockingAdapter struct{ openCount atomic.Int32 }

func (a *blockingAdapter) Fetch(ctx context.Context, metrics []autoscalingv2.MetricSpec, _ *workload.Workload) []decision.AdapterResult {
	a.openCount.Add(1)
	defer a.openCount.Add(-1)
	<-ctx.Done()
	return slices.Repeat([]decision.AdapterResult{{Err: ctx.Err()}}, len(metrics))
}

func TestAdapterFetchIsCanceledWhenAutoscalerChangesOrIsDeleted(t *testing.T) {
	runWithFixture(t, func(t *testing.T, f *fixture) {
		adapter, autoscaler := &blockingAdapter{}, newQueueAutoscaler()
		f.config.Adapters = adapter
		f.createDeployment("web")
		f.autoscalers.Apply(autoscaler)
		f.startController()

		autoscaler.Spec.MaxReplicas++
		f.autoscalers.Apply(autoscaler)
		advanceTime(time.Second)
		assertEqual(t, "open fetches after a change", 1, adapter.openCount.Load())

		f.autoscalers.Delete(autoscaler)
		advanceTime(time.Second)
		assertEqual(t, "open fetches after the deletion", 0, adapter.openCount.Load())
	})
}
