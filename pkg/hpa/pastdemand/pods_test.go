package pastdemand

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes/fake"

	"github.com/plimsoll-k8s/plimsoll/pkg/benchmarktest"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory/inventorytest"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

// BenchmarkIdentifyPods measures the lookup for one forecast's import, among StatefulSets of ten pods.
func BenchmarkIdentifyPods(b *testing.B) {
	benchmarktest.RunAtEachSize(b, func(b *testing.B, size benchmarktest.Size) {
		const podsPerWorkload = 10
		source := &Source{config: Config{
			Inventory: inventory.New(inventory.Options{}), Workloads: workload.NewResolver(b.Context(), workload.Config{Client: fake.NewSimpleClientset()}),
		}}
		for i := range size.WorkloadCount {
			name := fmt.Sprint("app-", i)
			for j := range podsPerWorkload {
				pod := inventorytest.NewPod(size.GetNamespace(i), fmt.Sprint(name, "-", j), name, time.Now(), "app")
				pod.Labels = map[string]string{"app": name}
				pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "StatefulSet", Name: name, Controller: new(true)}}
				source.config.Inventory.SetPod(pod)
			}
		}
		target, selector := workload.Ref{Namespace: "team-0", Group: "apps", Kind: "StatefulSet", Name: "app-0"}, labels.Set{"app": "app-0"}.AsSelector()
		benchmarktest.MeasureCPU(b, func() {
			if pods, _, err := source.identifyPods(b.Context(), target, selector); len(pods) != podsPerWorkload {
				b.Fatalf("expected %d pods, actual %d (error %v)", podsPerWorkload, len(pods), err)
			}
		})
	})
}
