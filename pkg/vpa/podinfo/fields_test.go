package podinfo_test

import (
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory/inventorytest"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/podinfo"
)

// drawPod returns a random pod, with the strings that NewPod matches on.
func drawPod(t *rapid.T) *corev1.Pod {
	pod := &corev1.Pod{}
	inventorytest.FillRandomly(pod, rapid.Int64().Draw(t, "seed"))
	if rapid.Bool().Draw(t, "isDaemon") {
		pod.OwnerReferences = []metav1.OwnerReference{{Kind: "DaemonSet", Controller: new(true)}}
	}
	if rapid.Bool().Draw(t, "isEvicted") {
		pod.Status.Reason, pod.Status.Message = "Evicted", "The node was low on resource: memory. "+excessUsageMessage
	}
	arguments := rapid.SampledFrom([][]string{nil, {"--recommender-name=custom"}})
	for i := range pod.Spec.Containers {
		c := &pod.Spec.Containers[i]
		c.Image, c.Command, c.Args = "vpa-recommender", arguments.Draw(t, "command"), arguments.Draw(t, "args")
	}
	for _, status := range append(pod.Status.ContainerStatuses, pod.Status.InitContainerStatuses...) {
		for _, terminated := range []*corev1.ContainerStateTerminated{status.State.Terminated, status.LastTerminationState.Terminated} {
			if terminated != nil {
				terminated.Reason = "OOMKilled"
			}
		}
	}
	return pod
}

func TestNewPodReadsOnlyPodFields(t *testing.T) {
	prune := inventory.NewPodPruner(podinfo.PodFields)
	inventorytest.CheckProperty(t, 300, func(t *rapid.T) {
		rapid.SyncTest(t, func(t *rapid.T) { // NewPod reads the clock.
			var original, pruned corev1.Pod
			encoded, err := drawPod(t).Marshal()
			if err != nil || original.Unmarshal(encoded) != nil || pruned.Unmarshal(prune(encoded)) != nil {
				t.Fatalf("the pod does not round-trip through protobuf (Marshal error: %v)", err)
			}
			if actual, expected := podinfo.NewPod(&pruned), podinfo.NewPod(&original); !reflect.DeepEqual(actual, expected) {
				t.Fatalf("the pruned pod yields %+v %+v, expected %+v %+v", actual.Shared.Value(), actual.Events, expected.Shared.Value(), expected.Events)
			}
		})
	})
}
