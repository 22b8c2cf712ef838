package vpa

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	"k8s.io/client-go/kubernetes/fake"
	"k8s.io/client-go/tools/cache"

	"github.com/plimsoll-k8s/plimsoll/pkg/controller"
	"github.com/plimsoll-k8s/plimsoll/pkg/hpa/hpacache"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/store"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/podinfo"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/policy"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpacache"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpatest"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

// admissionScenario describes the ReplicaSet web-1, whose target is 587m and 2300Mi, and its surroundings.
type admissionScenario struct {
	replicas int
	// The memory amounts are in Mi. Zero means no quota, no node and no pod of another workload.
	usageMi, quotaMi, nodeMi, otherWorkloadMi int64
	hasHPA                                    bool
}

// The requests in the template of web-1, and those of its running pods.
var (
	admissionTemplateRequests = resources.Amounts{100, 512 * vpatest.Mi}
	admissionRunningRequests  = resources.Amounts{476, 2048 * vpatest.Mi}
)

func newAdmissionReplicaSet(replicas int, requests resources.Amounts) *appsv1.ReplicaSet {
	return &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "web-1", UID: "web-1"},
		Spec: appsv1.ReplicaSetSpec{
			Replicas: new(int32(replicas)), Selector: &metav1.LabelSelector{},
			Template: corev1.PodTemplateSpec{Spec: vpatest.NewPod("", requests, time.Time{}).Spec},
		},
	}
}

// listObjects returns the scenario's built-in objects, and adds the usage of its pods to usage.
func (s admissionScenario) listObjects(usage *fakeUsageStore) []runtime.Object {
	objectMeta := metav1.ObjectMeta{Namespace: "default", Name: "web"}
	objects := []runtime.Object{newAdmissionReplicaSet(s.replicas, admissionTemplateRequests)}
	for i := range s.replicas {
		name := fmt.Sprint("web-", i)
		objects = append(objects, vpatest.NewPod(name, admissionRunningRequests, time.Now()))
		usage.usages.Store(name, &store.Usage{Containers: []store.ContainerUsage{{Name: "app", CPU: 400e6, Memory: s.usageMi * vpatest.Mi}}})
	}
	if s.otherWorkloadMi > 0 {
		objects = append(objects, vpatest.NewPod("other", resources.Amounts{1, s.otherWorkloadMi * vpatest.Mi}, time.Now(), func(pod *corev1.Pod) { pod.OwnerReferences = nil }))
	}
	if s.quotaMi > 0 {
		// status.used never changes, as if the quota controller lagged.
		hard, used := resources.Amounts{0, s.quotaMi * vpatest.Mi}, resources.Amounts{0, int64(s.replicas) * admissionRunningRequests[resources.Memory]}
		objects = append(objects, &corev1.ResourceQuota{
			ObjectMeta: objectMeta, Spec: corev1.ResourceQuotaSpec{Hard: hard.ToResourceList()}, Status: corev1.ResourceQuotaStatus{Used: used.ToResourceList()},
		})
	}
	if s.nodeMi > 0 {
		objects = append(objects, &corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: "small"}, Status: corev1.NodeStatus{Allocatable: resources.Amounts{4000, s.nodeMi * vpatest.Mi}.ToResourceList()},
		})
	}
	if s.hasHPA { // The default metric is CPU utilization.
		objects = append(objects, &autoscalingv2.HorizontalPodAutoscaler{ObjectMeta: objectMeta, Spec: autoscalingv2.HorizontalPodAutoscalerSpec{
			ScaleTargetRef: autoscalingv2.CrossVersionObjectReference{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "web-1"},
		}})
	}
	return objects
}

// startNonLeader returns a synced Controller that never leads.
func (s admissionScenario) startNonLeader(ctx context.Context) *Controller {
	usage, recoverer := &fakeUsageStore{}, controller.NewRecoverer("test", controller.NewPanicCounter(nil))
	client, emptyClient := fake.NewSimpleClientset(s.listObjects(usage)...), fake.NewSimpleClientset()
	vpa := &unstructured.Unstructured{Object: jsonObject{
		"apiVersion": "autoscaling.k8s.io/v1", "kind": "VerticalPodAutoscaler", "metadata": jsonObject{"namespace": "default", "name": "web"},
		"spec": jsonObject{"targetRef": newTargetRef("web-1")},
		"status": jsonObject{"recommendation": jsonObject{"containerRecommendations": []any{
			jsonObject{"containerName": "app", "target": jsonObject{"cpu": "587m", "memory": "2300Mi"}, "uncappedTarget": jsonObject{"cpu": "587m", "memory": "3000Mi"}},
		}}},
	}}
	c := New(Config{
		Options: Options{Mode: ModeApply, Interval: reconcileInterval, Defaults: policy.NewDefaults()}, Client: client, Usage: usage, Recoverer: recoverer,
		DynamicClient: dynamicfake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(),
			map[schema.GroupVersionResource]string{vpacache.Resource(): "VerticalPodAutoscalerList"}, vpa),
		Inventory: inventory.New(inventory.Options{NewPodExtension: podinfo.NewPod, NewNodeExtension: podinfo.NewNode}),
		Workloads: workload.NewResolver(ctx, workload.Config{Client: client, Recoverer: recoverer}),
		HPAs: hpacache.New(ctx, hpacache.ListWatches{
			HPAs:                  controller.NewListWatch(client, client.AutoscalingV2().HorizontalPodAutoscalers("")),
			HorizontalAutoscalers: controller.NewListWatch(emptyClient, emptyClient.AutoscalingV2().HorizontalPodAutoscalers("")),
		}, recoverer),
	})
	go c.config.Inventory.Run(ctx, client)
	go c.Run(ctx)
	cache.WaitForCacheSync(ctx.Done(), c.hasSynced.Load)
	return c
}

func newUnscheduledRecord(requests resources.Amounts) *inventory.Pod {
	return vpatest.NewRecord(vpatest.NewPod("new", requests, time.Time{}, func(pod *corev1.Pod) { pod.Spec.NodeName = "" }))
}

func assertAdmittedRequests(t *testing.T, c *Controller, requests, expected resources.Amounts) {
	t.Helper()
	sized, _ := c.sizeNewPod(newUnscheduledRecord(requests))
	assertEqual(t, "requests of the new pod", expected, sized.Containers[0].Requests)
}

func TestSizeNewPodAccountsForReplacedPods(t *testing.T) {
	for name, tc := range map[string]struct {
		scenario                admissionScenario
		deletedCount            int
		expectedCPU, expectedMi int64
	}{
		"quota, before the eviction is observed": {admissionScenario{replicas: 4, usageMi: 2000, quotaMi: 9728}, 0, 587, 2300},
		"quota, after the pod is gone":           {admissionScenario{replicas: 4, usageMi: 2000, quotaMi: 9728}, 1, 587, 2300},
		"quota, after the only pod is gone":      {admissionScenario{replicas: 1, usageMi: 2000, quotaMi: 2200}, 1, 587, 2200},
		"quota shared with another workload":     {admissionScenario{replicas: 4, usageMi: 2000, quotaMi: 9728, otherWorkloadMi: 928}, 2, 587, 2200},
		"quota below the running pods' requests": {admissionScenario{replicas: 4, usageMi: 1000, quotaMi: 8000}, 0, 587, 2048},
		"quota below the deleted pod's usage":    {admissionScenario{replicas: 1, usageMi: 2000, quotaMi: 1536}, 1, 587, 2000},
		"usage above a target capped earlier":    {admissionScenario{replicas: 1, usageMi: 2500, quotaMi: 2300}, 1, 587, 2500},
		"node above the deleted pod's usage":     {admissionScenario{replicas: 1, usageMi: 1500, nodeMi: 1800}, 1, 587, 1800},
		"node below the deleted pod's usage":     {admissionScenario{replicas: 1, usageMi: 2000, nodeMi: 1800}, 1, 587, 2300},
		"HPA, beside running pods":               {admissionScenario{replicas: 4, usageMi: 2000, hasHPA: true}, 0, 476, 2300},
		"HPA, after the only pod is gone":        {admissionScenario{replicas: 1, usageMi: 2000, hasHPA: true}, 1, 476, 2300},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := tc.scenario.startNonLeader(t.Context())
				synctest.Wait()
				for i := range tc.deletedCount {
					c.config.Inventory.DeletePod("default", fmt.Sprint("web-", i))
				}
				expected := resources.Amounts{tc.expectedCPU, tc.expectedMi * vpatest.Mi}
				assertAdmittedRequests(t, c, admissionTemplateRequests, expected)
				advanceTime(time.Hour)
				assertAdmittedRequests(t, c, admissionTemplateRequests, expected)
			})
		})
	}
}

func TestSizeNewPodKeepsChangedTemplateRequestUnderHPA(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, changedRequests := admissionScenario{replicas: 2, hasHPA: true}.startNonLeader(t.Context()), resources.Amounts{900, vpatest.Mi}
		synctest.Wait()
		if _, err := c.config.Client.AppsV1().ReplicaSets("default").Update(t.Context(), newAdmissionReplicaSet(2, changedRequests), metav1.UpdateOptions{}); err != nil {
			t.Fatal(err)
		}
		advanceTime(time.Minute)
		assertAdmittedRequests(t, c, changedRequests, resources.Amounts{900, 2300 * vpatest.Mi})
	})
}

func TestRefreshSummariesDeletesOrphans(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := admissionScenario{replicas: 1}.startNonLeader(t.Context())
		synctest.Wait()
		a := c.vpas.Get(types.NamespacedName{Namespace: "default", Name: "web"})
		if err := c.config.DynamicClient.Resource(vpacache.Resource()).Namespace(a.Namespace).Delete(t.Context(), a.Name, metav1.DeleteOptions{}); err != nil {
			t.Fatal(err)
		}
		advanceTime(time.Minute)
		_, isFound := c.config.summaries.find(a)
		assertEqual(t, "the summary exists", false, isFound)
	})
}

func BenchmarkSizeNewPodUnderQuota(b *testing.B) {
	for _, podCount := range []int{300, 3000} {
		b.Run(fmt.Sprint("pods=", podCount), func(b *testing.B) {
			c := admissionScenario{replicas: podCount, usageMi: 2000, quotaMi: 2200 * int64(podCount), nodeMi: 2250, hasHPA: true}.startNonLeader(b.Context())
			pod := newUnscheduledRecord(admissionTemplateRequests)
			if sized, _ := c.sizeNewPod(pod); sized.Containers[0].Requests != (resources.Amounts{476, 2200 * vpatest.Mi}) {
				b.Fatalf("actual %v, expected 476m and 2200Mi", sized)
			}
			b.ReportAllocs()
			for b.Loop() {
				c.sizeNewPod(pod)
			}
		})
	}
}
