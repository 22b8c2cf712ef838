package inventory

import (
	"bytes"
	"errors"
	"reflect"
	"testing"
	"unsafe"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
	"pgregory.net/rapid"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory/inventorytest"
)

// encodeEndpointEvent encodes a random pod that has a valid IP and valid TCP ports.
func encodeEndpointEvent(t *rapid.T) []byte {
	pod := &corev1.Pod{}
	inventorytest.FillRandomly(pod, rapid.Int64().Draw(t, "seed"))
	pod.Status.PodIP = rapid.SampledFrom([]string{"10.0.0.1", "fd00::1"}).Draw(t, "ip")
	pod.Annotations = map[string]string{"prometheus.io/port": "9090", "prometheus.io/path": "/stats"}
	for _, containers := range [][]corev1.Container{pod.Spec.Containers, pod.Spec.InitContainers} {
		for i := range containers {
			containers[i].Ports = append(containers[i].Ports, corev1.ContainerPort{Name: "metrics", ContainerPort: int32(8000 + i)})
		}
	}
	codec := scheme.Codecs.EncoderForVersion(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme), corev1.SchemeGroupVersion)
	raw, encodeErr := runtime.Encode(codec, pod)
	frame, err := (&metav1.WatchEvent{Type: "ADDED", Object: runtime.RawExtension{Raw: raw}}).Marshal()
	if err := errors.Join(encodeErr, err); err != nil {
		t.Fatal(err)
	}
	return frame
}

func TestEventPrunerKeepsEndpointFieldsOnlyWhenEnabled(t *testing.T) {
	inventorytest.CheckProperty(t, 100, func(t *rapid.T) {
		options := Options{HasPodEndpoints: rapid.Bool().Draw(t, "hasPodEndpoints")}
		frame := encodeEndpointEvent(t)
		original, originalErr := decodeEvent(bytes.Clone(frame))
		pruned, err := decodeEvent(newEventPruner(options.listOptionalPodFields())(frame))
		if err := errors.Join(originalErr, err); err != nil {
			t.Fatal(err)
		}
		actual, expected := New(options).transformPod(pruned.(*corev1.Pod)), New(options).transformPod(original.(*corev1.Pod))
		if !reflect.DeepEqual(actual, expected) {
			t.Errorf("pruning changed the record: endpoint %v, expected %v", actual.Endpoint, expected.Endpoint)
		}
		hasEndpoint, hasIP := expected.Endpoint != nil, pruned.(*corev1.Pod).Status.PodIP != ""
		if hasEndpoint != options.HasPodEndpoints || hasIP != options.HasPodEndpoints {
			t.Errorf("hasEndpoint is %v and hasIP is %v, expected %v", hasEndpoint, hasIP, options.HasPodEndpoints)
		}
	})
}

func TestPodEndpointIsNilWithoutOwnIP(t *testing.T) {
	for _, status := range []corev1.PodStatus{
		{Phase: corev1.PodPending},
		{Phase: corev1.PodRunning, PodIP: "example.com"},
		{Phase: corev1.PodSucceeded, PodIP: "10.0.0.1"},
		{Phase: corev1.PodFailed, PodIP: "10.0.0.1"},
	} {
		if endpoint := NewPodEndpoint(&corev1.Pod{Status: status}); endpoint != nil {
			t.Errorf("phase %s and IP %q have the endpoint %v, expected nil", status.Phase, status.PodIP, endpoint.IP())
		}
	}
}

func TestPodEndpointStaysCompact(t *testing.T) {
	if size := unsafe.Sizeof(PodEndpoint{}); size > 24 {
		t.Errorf("a PodEndpoint has %d bytes, expected at most 24", size)
	}
}
