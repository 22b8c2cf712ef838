package vpacache

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/plimsoll-k8s/plimsoll/pkg/controller"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpatest"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

func TestOwnerIndexFollowsPodsAndOwners(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, pods := fake.NewSimpleClientset(), inventory.New(inventory.Options{})
		resolver := workload.NewResolver(t.Context(), workload.Config{Client: client, Recoverer: controller.NewRecoverer("test", controller.NewPanicCounter(nil))})
		resolver.WatchAllKinds(t.Context())
		index := &ownerIndex{inventory: pods, resolver: resolver, namespaces: map[string]*namespacePods{}}
		replicaSets := appsv1.SchemeGroupVersion.WithResource("replicasets")
		newReplicaSet := func(rollout string) *appsv1.ReplicaSet {
			return &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{
				Namespace: "default", Name: "web-1",
				OwnerReferences: []metav1.OwnerReference{{APIVersion: "argoproj.io/v1alpha1", Kind: "Rollout", Name: rollout, Controller: new(true)}},
			}}
		}
		setPod := func(name string, options ...func(*corev1.Pod)) {
			pods.SetPod(vpatest.NewPod(name, resources.Amounts{1, 1}, time.Now(), options...))
		}
		assertPods := func(step string, err error, expected ...string) {
			t.Helper()
			synctest.Wait()
			var actual []string
			for _, pod := range index.listPods(workload.Ref{Namespace: "default", Group: "argoproj.io", Kind: "Rollout", Name: "web"}) {
				actual = append(actual, pod.Name)
			}
			if err != nil || !slices.Equal(actual, expected) {
				t.Fatalf("%s: expected pods %q, actual %q (error %v)", step, expected, actual, err)
			}
		}

		setPod("b")
		assertPods("the ReplicaSet is not cached yet", nil)
		assertPods("the ReplicaSet is created", client.Tracker().Add(newReplicaSet("web")), "b")
		setPod("a")
		setPod("c")
		assertPods("pods are created", nil, "a", "b", "c")
		pods.DeletePod("default", "a")
		setPod("b", func(pod *corev1.Pod) { pod.OwnerReferences = nil })
		assertPods("one pod is deleted and one orphaned", nil, "c")
		index.dropNamespace("default")
		setPod("d")
		assertPods("the namespace is indexed again", nil, "c", "d")
		assertPods("the ReplicaSet has another owner", client.Tracker().Update(replicaSets, newReplicaSet("other"), "default"))
		assertPods("the ReplicaSet is adopted", client.Tracker().Update(replicaSets, newReplicaSet("web"), "default"), "c", "d")
		assertPods("the ReplicaSet is deleted", client.Tracker().Delete(replicaSets, "default", "web-1"))
	})
}
