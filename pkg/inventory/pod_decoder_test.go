package inventory

import (
	"bytes"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
	"pgregory.net/rapid"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory/inventorytest"
)

var librarySerializer = protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)

func encodePod(t rapid.TB, pod *corev1.Pod) []byte {
	t.Helper()
	pod.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Pod"))
	data, err := runtime.Encode(librarySerializer, pod)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// assertDecodesAsLibrary accepts any pod for data that the library rejects.
func assertDecodesAsLibrary(t rapid.TB, decoder *podDecoder, data []byte) {
	t.Helper()
	actual, _, err := podSerializer{librarySerializer, decoder}.Decode(bytes.Clone(data), nil, nil)
	if err != nil && actual != nil {
		t.Fatalf("the error %v came with the object %#v", err, actual)
	}
	expected, expectedErr := runtime.Decode(librarySerializer, data)
	if _, isPod := expected.(*corev1.Pod); expectedErr != nil || !isPod {
		return
	}
	if err != nil {
		t.Fatal(err)
	}
	actual.GetObjectKind().SetGroupVersionKind(expected.GetObjectKind().GroupVersionKind())
	if !equality.Semantic.DeepEqual(actual, expected) {
		t.Fatalf("decoded\n%v\nexpected\n%v", actual, expected)
	}
}

func TestPodDecoderMatchesLibrary(t *testing.T) {
	decoder := newPodDecoder()
	inventorytest.CheckProperty(t, 100, func(t *rapid.T) {
		var first, second corev1.Pod
		inventorytest.FillRandomly(&first, rapid.Int64().Draw(t, "firstSeed"))
		inventorytest.FillRandomly(&second, rapid.Int64().Draw(t, "secondSeed"))
		// second has the template of first, except for the fields that are not copied.
		for i, copyField := range []func(){
			func() { second.Labels = first.Labels },
			func() { second.OwnerReferences = first.OwnerReferences },
			func() { second.Spec.Containers = first.Spec.Containers },
			func() { second.Spec.InitContainers = first.Spec.InitContainers },
		} {
			if rapid.IntRange(0, 4).Draw(t, fmt.Sprint("field", i)) > 0 {
				copyField()
			}
		}
		assertDecodesAsLibrary(t, decoder, encodePod(t, &first))
		assertDecodesAsLibrary(t, decoder, encodePod(t, &second))
		if len(decoder.templates) > maxCachedTemplates {
			t.Fatalf("%d templates are cached, expected at most %d", len(decoder.templates), maxCachedTemplates)
		}
	})
}

func FuzzPodDecoder(f *testing.F) {
	valid := encodePod(f, newWorkloadPod(0))
	f.Add(valid)
	f.Add(valid[:len(valid)/2])
	decoder := newPodDecoder()
	f.Fuzz(func(t *testing.T, data []byte) { assertDecodesAsLibrary(t, decoder, data) })
}

// newWorkloadPod returns pod i of workloads that have 10 pods each.
func newWorkloadPod(i int) *corev1.Pod {
	pod := inventorytest.NewPod("shop", fmt.Sprint("web-", i), "node", time.Unix(1e9, 0), "app", "proxy")
	pod.Labels = map[string]string{"app": fmt.Sprint("web-", i/10), "tier": "front", "version": "1.0.0", "pod-template-hash": "6d4cf56db6"}
	list := corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("64Mi")}
	for i := range pod.Spec.Containers {
		pod.Spec.Containers[i].Resources = corev1.ResourceRequirements{Requests: list, Limits: list}
	}
	return pod
}

func BenchmarkDecodePods(b *testing.B) {
	var pods [][]byte
	for i := range 3000 {
		pods = append(pods, encodePod(b, newWorkloadPod(i)))
	}
	for name, decoder := range map[string]runtime.Decoder{"library": librarySerializer, "templates": podSerializer{librarySerializer, newPodDecoder()}} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				if _, err := runtime.Decode(decoder, pods[i%len(pods)]); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
