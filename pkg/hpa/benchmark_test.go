package hpa

import (
	"fmt"
	"testing"

	"k8s.io/klog/v2"

	"github.com/plimsoll-k8s/plimsoll/pkg/benchmarktest"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
)

// constantUsageStore returns the same usage for every pod, without allocating.
type constantUsageStore struct {
	UsageStore
	usage *store.Usage
}

func (s constantUsageStore) Pod(*inventory.Pod) *store.Usage { return s.usage }

// BenchmarkReconcileAtTarget measures one reconcile of an HPA whose six pods are at their target, and the live heap of
// the controller and its caches per HPA.
func BenchmarkReconcileAtTarget(b *testing.B) {
	const autoscalerCount, podCount = 5000, 6
	f := newFixture(b)
	f.getMillicores = func(*inventory.Pod) int64 { return targetMillicores }
	f.config.Usage = constantUsageStore{usage: f.Pod(nil)}
	for i := range autoscalerCount {
		name := fmt.Sprint("workload-", i)
		f.createDeploymentWithReplicas(name, podCount)
		f.autoscalers.Apply(newHPA(name, name))
	}
	initialHeapBytes := benchmarktest.MeasureLiveHeapBytes()
	ctx := klog.NewContext(b.Context(), klog.Logger{})
	f.config.Workloads.WatchAllKinds(ctx)
	f.config.Autoscalers.WaitForSync(ctx)
	c, autoscalers := newLeaderController(ctx, f.config), f.config.Autoscalers.List()
	for _, a := range autoscalers {
		c.reconcile(ctx, a.Key)
	}
	reconcileCount := 0
	benchmarktest.MeasureCPU(b, func() {
		c.reconcile(ctx, autoscalers[reconcileCount%autoscalerCount].Key)
		reconcileCount++
	})
	b.ReportMetric((benchmarktest.MeasureLiveHeapBytes()-initialHeapBytes)/autoscalerCount, "live-B/autoscaler")
	assertEqual(b, "desired replicas", podCount, c.states[autoscalers[0].Key].lastOutcome.Load().desiredReplicas)
	assertEqual(b, "scale updates", 0, f.readCounter(&f.scaleUpdateCount))
}
