package hpa

import (
	"fmt"
	"slices"
	"testing"

	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

func TestAutoscalersBeyondTheLimitOfATargetAreNotEvaluated(t *testing.T) {
	runWithFixture(t, func(_ *testing.T, f *fixture) {
		f.createDeployment("web")
		for i := range hpacache.MaxAutoscalersPerTarget {
			observer := newAutoscaler(fmt.Sprintf("observer-%02d", i), "web")
			observer.Spec.Mode = v1alpha1.ModeObserve
			f.autoscalers.Apply(observer)
		}
		f.autoscalers.Apply(newAutoscaler("web", "web"))
		f.startController()
		advanceTime(syncPeriod)

		f.assertReplicas("web", scaledReplicas)
		f.assertCondition("observer-00", "ObserveMode", "")
		f.assertCondition(fmt.Sprint("observer-", hpacache.MaxAutoscalersPerTarget-1), "TooManyAutoscalers", "Deployment/web")
	})
}

func TestPodIndexBoundsSubscribersAndStillDetectsConflicts(t *testing.T) {
	var index podIndex
	pods := newPodRecords("shared")
	subscribeTarget := func(target string, isScalingEnabled bool) *autoscalerState {
		return index.subscribe(newTestState(hpacache.Key{Name: target}), pods, podSubscription{target: workload.Ref{Name: target}, isScalingEnabled: isScalingEnabled})
	}
	for i := range 5000 {
		subscribeTarget(fmt.Sprint("observed-", i), false)
	}
	assertEqual(t, "the first scaling autoscaler has a conflict", false, subscribeTarget("first", true) != nil)
	for i := range 5000 {
		assertEqual(t, "a later one has a conflict", true, subscribeTarget(fmt.Sprint("later-", i), true) != nil)
	}
	assertEqual(t, "subscribers", 2*maxSubscribersPerClass, len(slices.Collect(index.subscribers.iterateStates(pods[0].Key))))
}

// BenchmarkReconcileAutoscalersOfOneTarget measures one change event and one reconcile for every autoscaler.
func BenchmarkReconcileAutoscalersOfOneTarget(b *testing.B) {
	for _, autoscalerCount := range []int{500, 5000} {
		b.Run(fmt.Sprint(autoscalerCount), func(b *testing.B) {
			f := newFixture(b)
			f.config.Events = EventRecorders{&record.FakeRecorder{}, &record.FakeRecorder{}} // It discards events.
			f.createDeployment("web")
			for i := range autoscalerCount / 2 {
				f.autoscalers.Apply(newHPA(fmt.Sprint("web-", i), "web"))
				f.autoscalers.Apply(newAutoscaler(fmt.Sprint("web-", i), "web"))
			}
			ctx := klog.NewContext(b.Context(), klog.Logger{})
			f.config.Workloads.WatchAllKinds(ctx)
			f.config.Autoscalers.WaitForSync(ctx)
			c, autoscalers := newLeaderController(ctx, f.config), f.config.Autoscalers.List()
			assertEqual(b, "autoscaler count", autoscalerCount, len(autoscalers))
			for b.Loop() {
				for _, a := range autoscalers {
					c.handleAutoscalerChange(nil, a)
					c.reconcile(ctx, a.Key)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*autoscalerCount), "ns/autoscaler")
		})
	}
}
