package hpa

import (
	"context"
	"sync/atomic"
	"testing"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/decision"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache/hpacachetest"
)

// newQueueAutoscaler returns an autoscaler with minReplicas 0 that requires one replica per queue item.
func newQueueAutoscaler() *v1alpha1.HorizontalAutoscaler {
	autoscaler := hpacachetest.NewAutoscaler("web", "web", autoscalingv2.MetricSpec{
		Type: autoscalingv2.ExternalMetricSourceType,
		External: &autoscalingv2.ExternalMetricSource{
			Metric: autoscalingv2.MetricIdentifier{Name: "queue"},
			Target: autoscalingv2.MetricTarget{Type: autoscalingv2.AverageValueMetricType, AverageValue: resource.NewQuantity(1, resource.DecimalSI)},
		},
	})
	autoscaler.Spec.MinReplicas = new(int32(0))
	return autoscaler
}

// createQueueWorkload creates the Deployment "web" with zero replicas, and returns the length of its queue.
func (f *fixture) createQueueWorkload() *atomic.Int64 {
	var queueLength atomic.Int64
	f.config.Options.Mode = ModeOwn
	f.fetchMetric = func() decision.AdapterResult {
		return decision.AdapterResult{Values: []int64{1000 * queueLength.Load()}}
	}
	f.createDeployment("web")
	f.setReplicasAndReconcile(0)
	return &queueLength
}

func (f *fixture) setReplicasAndReconcile(replicas int32) {
	if err := f.setReplicas("web", replicas); err != nil {
		f.t.Fatal(err)
	}
	advanceTime(2 * syncPeriod)
}

func TestConvertedAutoscalerInheritsZeroReplicas(t *testing.T) {
	for name, testCase := range map[string]struct {
		hasOriginal, isOriginalScaledToZero bool
		expectedReplicas                    int32
	}{
		"original was deleted first":  {expectedReplicas: 3},
		"original had scaled to zero": {hasOriginal: true, isOriginalScaledToZero: true, expectedReplicas: 3},
		"original was paused":         {hasOriginal: true},
	} {
		t.Run(name, func(t *testing.T) {
			runWithFixture(t, func(_ *testing.T, f *fixture) {
				queueLength, original := f.createQueueWorkload(), newHPA("original", "web")
				original.Status.Conditions = []condition{newScaledToZeroCondition(testCase.isOriginalScaledToZero)}
				if testCase.hasOriginal {
					f.autoscalers.Apply(original)
				}
				f.autoscalers.Apply(newQueueAutoscaler())
				f.startController()
				advanceTime(2 * syncPeriod)
				if testCase.hasOriginal {
					f.autoscalers.Delete(original)
				}
				advanceTime(2 * syncPeriod)
				f.assertReplicas("web", 0)

				queueLength.Store(3)
				advanceTime(2 * syncPeriod)
				f.assertReplicas("web", testCase.expectedReplicas)

				f.setReplicasAndReconcile(0)
				f.assertReplicas("web", 0)
				f.assertCondition("web", "ScalingDisabled", "")
			})
		})
	}
}

func TestManualZeroPausesAfterManualScaleUp(t *testing.T) {
	runWithFixture(t, func(_ *testing.T, f *fixture) {
		queueLength := f.createQueueWorkload()
		f.autoscalers.Apply(newQueueAutoscaler())
		f.startController()
		advanceTime(syncPeriod)
		f.assertCondition("web", "ScaledToZero", "")

		queueLength.Store(2)
		f.setReplicasAndReconcile(2)
		f.setReplicasAndReconcile(0)
		f.assertReplicas("web", 0)
		f.assertCondition("web", "ScalingDisabled", "")
	})
}

func TestScaleToZeroIsRecordedBeforeItIsApplied(t *testing.T) {
	runWithFixture(t, func(_ *testing.T, f *fixture) {
		var isStatusWritable atomic.Bool
		f.onStatusPatch = func(context.Context, int) error {
			if !isStatusWritable.Load() {
				return errInjected
			}
			return nil
		}
		f.onScaleUpdate = func(_ int, apply func() error) error {
			f.assertCondition("web", "ScaledToZero", "")
			return apply()
		}
		f.createQueueWorkload()
		f.setReplicasAndReconcile(initialReplicas)
		f.autoscalers.Apply(newQueueAutoscaler())
		f.startController()
		advanceTime(30 * syncPeriod)
		f.assertReplicas("web", initialReplicas)

		isStatusWritable.Store(true)
		advanceTime(3 * syncPeriod)
		f.assertReplicas("web", 0)
	})
}
