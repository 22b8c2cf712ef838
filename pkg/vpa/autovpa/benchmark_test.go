package autovpa

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/plimsoll-k8s/plimsoll/pkg/benchmarktest"
	"github.com/plimsoll-k8s/plimsoll/pkg/controller"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/vpacache"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

// BenchmarkSelectTargetsOfAllNamespaces selects among Rollouts, of which half have a user's VPA.
func BenchmarkSelectTargetsOfAllNamespaces(b *testing.B) {
	benchmarktest.RunAtEachSize(b, func(b *testing.B, size benchmarktest.Size) {
		var replicaSets []runtime.Object
		userVPAs := map[string][]*vpacache.Autoscaler{}
		for i := range size.WorkloadCount {
			rollout := workload.Ref{Namespace: size.GetNamespace(i), Group: "argoproj.io", Kind: "Rollout", Name: fmt.Sprint("app-", i)}
			replicaSets = append(replicaSets, &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{
				Namespace: rollout.Namespace, Name: rollout.Name,
				OwnerReferences: []metav1.OwnerReference{{APIVersion: "argoproj.io/v1alpha1", Kind: rollout.Kind, Name: rollout.Name, Controller: new(true)}},
			}})
			if i < size.WorkloadCount/2 {
				userVPAs[rollout.Namespace] = append(userVPAs[rollout.Namespace], &vpacache.Autoscaler{Target: rollout, IsUsable: true})
			}
		}
		recoverer := controller.NewRecoverer("test", controller.NewPanicCounter(nil))
		resolver := workload.NewResolver(b.Context(), workload.Config{Client: fake.NewSimpleClientset(replicaSets...), Recoverer: recoverer})
		resolver.WatchAllKinds(b.Context())
		benchmarktest.MeasureCPU(b, func() {
			for namespace, vpas := range userVPAs {
				workloads, err := resolver.ListInNamespace(b.Context(), namespace)
				if actual := len(selectTargets(resolver, workloads, vpas)); err != nil || actual != len(vpas) {
					b.Fatalf("expected %d targets, actual %d (error %v)", len(vpas), actual, err)
				}
			}
		})
	})
}
