package inventory

import (
	"bytes"
	"errors"
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/client-go/kubernetes/scheme"
	"pgregory.net/rapid"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory/inventorytest"
)

func encodeRandomEvent(t rapid.TB, seed int64, object runtime.Object) []byte {
	t.Helper()
	inventorytest.FillRandomly(object, seed)
	event := metav1.WatchEvent{Type: "ADDED"}
	var err error
	codec := scheme.Codecs.EncoderForVersion(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme), corev1.SchemeGroupVersion)
	if event.Object.Raw, err = runtime.Encode(codec, object); err != nil {
		t.Fatal(err)
	}
	frame, err := event.Marshal()
	if err != nil {
		t.Fatal(err)
	}
	return frame
}

func decodeEvent(frame []byte) (runtime.Object, error) {
	var event metav1.WatchEvent
	if err := event.Unmarshal(frame); err != nil {
		return nil, err
	}
	return runtime.Decode(protobuf.NewSerializer(scheme.Scheme, scheme.Scheme), event.Object.Raw)
}

func toRecord(object runtime.Object) any {
	switch o := object.(type) {
	case *corev1.Node:
		return NewNode(o)
	case *corev1.Pod:
		return NewPod(o)
	}
	return object
}

// extensionFields overlaps recordPodFields in each possible way.
var extensionFields = PodFields{"Spec.Tolerations", "Spec.Containers.Name,Image", "Spec.InitContainers", "Status.Conditions", "ObjectMeta.Annotations"}

// clearUndeclaredFields does to a decoded object what newEventPruner(extensionFields) should do to its encoding.
func clearUndeclaredFields(object runtime.Object) {
	switch o := object.(type) {
	case *corev1.Node:
		o.ManagedFields, o.Status.Images, o.Status.Conditions = nil, nil, nil
	case *corev1.Pod:
		o.ObjectMeta = metav1.ObjectMeta{
			Name: o.Name, Namespace: o.Namespace, UID: o.UID, ResourceVersion: o.ResourceVersion, Generation: o.Generation, Labels: o.Labels, Annotations: o.Annotations,
			CreationTimestamp: o.CreationTimestamp, DeletionTimestamp: o.DeletionTimestamp, OwnerReferences: o.OwnerReferences,
		}
		spec, status := o.Spec, o.Status
		o.Spec = corev1.PodSpec{
			NodeName: spec.NodeName, Resources: spec.Resources, Overhead: spec.Overhead, Tolerations: spec.Tolerations,
			Containers: spec.Containers, InitContainers: spec.InitContainers, EphemeralContainers: spec.EphemeralContainers,
		}
		for i, c := range spec.Containers {
			spec.Containers[i] = corev1.Container{Name: c.Name, Image: c.Image, Resources: c.Resources, RestartPolicy: c.RestartPolicy}
		}
		trimStatuses := func(statuses []corev1.ContainerStatus) []corev1.ContainerStatus {
			for i, s := range statuses {
				statuses[i] = corev1.ContainerStatus{Name: s.Name, State: s.State, RestartCount: s.RestartCount}
			}
			return statuses
		}
		o.Status = corev1.PodStatus{
			Phase: status.Phase, StartTime: status.StartTime, ObservedGeneration: status.ObservedGeneration, Resize: status.Resize, Conditions: status.Conditions, ContainerStatuses: trimStatuses(status.ContainerStatuses),
			InitContainerStatuses: trimStatuses(status.InitContainerStatuses), EphemeralContainerStatuses: trimStatuses(status.EphemeralContainerStatuses),
		}
	}
}

var eventPruners = map[bool]pruner{false: newEventPruner(nil), true: newEventPruner(extensionFields)}

func TestEventPrunerPreservesRecordsAndDeclaredFields(t *testing.T) {
	inventorytest.CheckProperty(t, 200, func(t *rapid.T) {
		seed, hasExtension := rapid.Int64().Draw(t, "seed"), rapid.Bool().Draw(t, "hasExtension")
		for _, object := range []runtime.Object{&corev1.Pod{}, &corev1.Node{}, &metav1.Status{}} {
			frame := encodeRandomEvent(t, seed, object)
			original, originalErr := decodeEvent(bytes.Clone(frame))
			pruned, err := decodeEvent(eventPruners[hasExtension](frame))
			if err := errors.Join(originalErr, err); err != nil {
				t.Fatal(err)
			}
			if !reflect.DeepEqual(toRecord(pruned), toRecord(original)) {
				t.Errorf("pruning changed the record of a %T", object)
			}
			if clearUndeclaredFields(original); hasExtension && !equality.Semantic.DeepEqual(pruned, original) {
				t.Errorf("pruning returned\n%v\nexpected\n%v", pruned, original)
			}
		}
	})
}

func FuzzPrune(f *testing.F) {
	f.Add(encodeRandomEvent(f, 1, &corev1.Pod{}), false)
	f.Add(encodeRandomEvent(f, 1, &corev1.Pod{}), true)
	f.Add(encodeRandomEvent(f, 1, &corev1.Node{}), false)
	f.Fuzz(func(t *testing.T, frame []byte, hasExtension bool) {
		prune := eventPruners[hasExtension]
		original, originalErr := decodeEvent(bytes.Clone(frame))
		pruned, err := decodeEvent(prune(bytes.Clone(frame)))
		if originalErr == nil && (err != nil || !reflect.DeepEqual(toRecord(pruned), toRecord(original))) {
			t.Errorf("pruning returned %v, %v; expected %v", pruned, err, original)
		}
	})
}
