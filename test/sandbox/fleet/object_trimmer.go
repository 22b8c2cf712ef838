package fleet

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/lru"
)

const maxInternedLists = 1024

// objectTrimmer is an informer transform that shrinks objects, so that 150,000 pods fit in memory.
type objectTrimmer struct {
	// resourceLists interns resource lists, which would otherwise be half of a pod's size.
	resourceLists *lru.Cache
}

func newObjectTrimmer() objectTrimmer { return objectTrimmer{resourceLists: lru.New(maxInternedLists)} }

// trimObject removes the fields that the simulation never reads. It keeps the full status, which is written back.
func (t objectTrimmer) trimObject(object any) (any, error) {
	object.(metav1.Object).SetManagedFields(nil)
	pod, ok := object.(*corev1.Pod)
	if !ok {
		return object, nil
	}
	pod.Labels, pod.Spec.Volumes, pod.Spec.Tolerations, pod.Spec.Affinity = nil, nil, nil, nil
	for i, c := range pod.Spec.Containers {
		t.internLists(&c.Resources.Requests, &c.Resources.Limits)
		pod.Spec.Containers[i] = corev1.Container{Name: c.Name, Image: c.Image, Ports: c.Ports, Resources: c.Resources, ResizePolicy: c.ResizePolicy}
	}
	for i := range pod.Status.ContainerStatuses {
		if status := &pod.Status.ContainerStatuses[i]; status.Resources != nil {
			t.internLists(&status.AllocatedResources, &status.Resources.Requests, &status.Resources.Limits)
		}
	}
	return pod, nil
}

func (t objectTrimmer) internLists(lists ...*corev1.ResourceList) {
	for _, list := range lists {
		var key strings.Builder
		for _, name := range slices.Sorted(maps.Keys(*list)) {
			fmt.Fprint(&key, name, "=", new((*list)[name]), ",")
		}
		if interned, ok := t.resourceLists.Get(key.String()); ok {
			*list = interned.(corev1.ResourceList)
		} else {
			t.resourceLists.Add(key.String(), *list)
		}
	}
}
