package vpa

import (
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/cache"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/autoscaling/v1alpha1"
	"github.com/plimsoll-k8s/plimsoll/pkg/benchmarktest"
	"github.com/plimsoll-k8s/plimsoll/pkg/controller"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/objectmetrics/objectmetricstest"
	"github.com/plimsoll-k8s/plimsoll/pkg/podseries"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/podinfo"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/policy"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpacache"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpatest"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

const podsPerWorkload = 10

// BenchmarkAutoscalerScrape scrapes autoscalers in one namespace that each have one condition, and ten pods of one
// container.
func BenchmarkAutoscalerScrape(b *testing.B) {
	for _, autoscalerCount := range []int{500, 5000} {
		b.Run(fmt.Sprint(autoscalerCount), func(b *testing.B) {
			c := startBenchmarkController(b, benchmarktest.Size{WorkloadCount: autoscalerCount, NamespaceCount: 1}, false)
			objectmetricstest.MeasureScrape(b, c.NewAutoscalerCollector())
		})
	}
}

// BenchmarkOneAutoscaler measures operations on one autoscaler, whose cost must not depend on the other workloads.
func BenchmarkOneAutoscaler(b *testing.B) {
	benchmarktest.RunAtEachSize(b, func(b *testing.B, size benchmarktest.Size) {
		c := startBenchmarkController(b, size, false)
		leader, a := c.newLeaderController(b.Context()), c.vpas.Get(types.NamespacedName{Namespace: "team-0", Name: "workload-0"})
		b.Run("pod pattern of an import", func(b *testing.B) {
			importer := newHistoryImporter(b.Context(), nil, leader)
			benchmarktest.MeasureCPU(b, func() {
				if pattern := podseries.BuildPodPattern(importer.describeWorkload(a, c.vpas.ListPods(a))); !pattern.IsComplete {
					b.Fatalf("expected a complete pattern, actual %v", pattern)
				}
			})
		})
		b.Run("pause event", func(b *testing.B) {
			paused := &hpacache.Autoscaler{Key: hpacache.Key{Namespace: a.Namespace}, Target: a.Target, Annotations: map[string]string{v1alpha1.PauseAnnotation: "{}"}}
			benchmarktest.MeasureCPU(b, func() { leader.handleHorizontalChange(&hpacache.Autoscaler{}, paused) })
		})
		b.Run("creation with a boost", func(b *testing.B) {
			u := &unbooster{planner: unboostPlanner{vpas: c.vpas}, config: &c.config}
			benchmarktest.MeasureCPU(b, func() { u.handleAutoscalerChange(nil, a) })
		})
	})
}

// BenchmarkListPodsOfCustomKind measures a lookup that each reconcile, summary and scrape of an autoscaler makes.
func BenchmarkListPodsOfCustomKind(b *testing.B) {
	benchmarktest.RunAtEachSize(b, func(b *testing.B, size benchmarktest.Size) {
		c := startBenchmarkController(b, size, true)
		a := c.vpas.Get(types.NamespacedName{Namespace: "team-0", Name: "workload-0"})
		if actual := len(c.vpas.ListPods(a)); actual != podsPerWorkload {
			b.Fatalf("expected %d pods, actual %d", podsPerWorkload, actual)
		}
		benchmarktest.MeasureCPU(b, func() { c.vpas.ListPods(a) })
	})
}

// startBenchmarkController gives each workload an autoscaler with a start-up boost. Its target is a ReplicaSet or, if
// hasCustomTargets is set, the Rollout that owns the ReplicaSet.
func startBenchmarkController(b *testing.B, size benchmarktest.Size, hasCustomTargets bool) *Controller {
	var clusterObjects, autoscalers []runtime.Object
	for i := range size.WorkloadCount {
		namespace, name := size.GetNamespace(i), fmt.Sprint("workload-", i)
		labels, amounts, target := map[string]string{"app": name}, jsonObject{"cpu": "587m", "memory": "250Mi"}, newTargetRef(name)
		replicaSet := &appsv1.ReplicaSet{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(name)},
			Spec:       appsv1.ReplicaSetSpec{Replicas: new(int32(podsPerWorkload)), Selector: &metav1.LabelSelector{MatchLabels: labels}},
		}
		if hasCustomTargets {
			replicaSet.OwnerReferences = []metav1.OwnerReference{{APIVersion: "argoproj.io/v1alpha1", Kind: "Rollout", Name: name, Controller: new(true)}}
			target["apiVersion"], target["kind"] = "argoproj.io/v1alpha1", "Rollout"
		}
		clusterObjects = append(clusterObjects, replicaSet)
		for j := range podsPerWorkload {
			podName := fmt.Sprintf("%s-bbbb%c", name, "bcdfghjklm"[j])
			clusterObjects = append(clusterObjects, vpatest.NewPod(podName, resources.Amounts{100, 100 * vpatest.Mi}, time.Now(), func(pod *corev1.Pod) {
				pod.Namespace, pod.Labels, pod.OwnerReferences[0].Name, pod.OwnerReferences[0].UID = namespace, labels, name, types.UID(name)
			}))
		}
		autoscalers = append(autoscalers, &unstructured.Unstructured{Object: jsonObject{
			"apiVersion": vpacache.Resource().GroupVersion().String(), "kind": "VerticalPodAutoscaler",
			"metadata": jsonObject{"namespace": namespace, "name": name},
			"spec":     jsonObject{"targetRef": target, "startupBoost": jsonObject{"cpu": jsonObject{"type": "Factor", "factor": int64(2)}}},
			"status": jsonObject{
				"conditions": []any{jsonObject{"type": "RecommendationProvided", "status": "True"}},
				"recommendation": jsonObject{"containerRecommendations": []any{
					jsonObject{"containerName": "app", "target": amounts, "lowerBound": amounts, "upperBound": amounts},
				}},
			},
		}})
	}
	ctx, client, recoverer := b.Context(), fake.NewSimpleClientset(clusterObjects...), controller.NewRecoverer("test", controller.NewPanicCounter(nil))
	emptyListWatch := controller.NewListWatch(client, client.AutoscalingV2().HorizontalPodAutoscalers(""))
	c := New(Config{
		Options: Options{Mode: ModeRecommend, Interval: reconcileInterval, Defaults: policy.NewDefaults()}, Client: client, Recoverer: recoverer,
		DynamicClient: dynamicfake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(),
			map[schema.GroupVersionResource]string{vpacache.Resource(): "VerticalPodAutoscalerList"}, autoscalers...),
		Inventory: inventory.New(inventory.Options{NewPodExtension: podinfo.NewPod, NewNodeExtension: podinfo.NewNode}),
		HPAs:      hpacache.New(ctx, hpacache.ListWatches{HPAs: emptyListWatch, HorizontalAutoscalers: emptyListWatch}, recoverer),
		Workloads: workload.NewResolver(ctx, workload.Config{Client: client, Mapper: meta.MultiRESTMapper{}, ScaleTTL: time.Hour, Recoverer: recoverer}),
	})
	go c.config.Inventory.Run(ctx, client)
	go c.Run(ctx)
	cache.WaitForCacheSync(ctx.Done(), c.hasSynced.Load)
	b.Cleanup(c.metrics.markRunning())
	return c
}
