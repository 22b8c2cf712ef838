package inventory

import (
	"bytes"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// maxCachedTemplates is enough for the workloads whose pods change at one time.
const maxCachedTemplates = 128

// podDecoder decodes the fields that the pods of a workload share once, because they take most of the allocations. Its
// pods share those fields, and must not be modified. It is safe for concurrent use.
type podDecoder struct {
	envelopePrefix                         []byte
	keepTemplateFields, dropTemplateFields pruner

	mu sync.Mutex
	// templates maps the encoding of the shared fields to their values.
	templates map[string]*corev1.Pod
	buffer    []byte
}

func newPodDecoder() *podDecoder {
	return &podDecoder{
		envelopePrefix:     encodeEnvelopePrefix("Pod"),
		keepTemplateFields: NewPodPruner(PodFields{"ObjectMeta.Labels,OwnerReferences", "Spec.Containers,InitContainers"}),
		dropTemplateFields: editFields[corev1.Pod](fieldPruners{
			"ObjectMeta": editFields[metav1.ObjectMeta](fieldPruners{"Labels": nil, "OwnerReferences": nil}),
			"Spec":       editFields[corev1.PodSpec](fieldPruners{"Containers": nil, "InitContainers": nil}),
		}),
		templates: map[string]*corev1.Pod{},
	}
}

func (d *podDecoder) canDecode(data []byte) bool { return bytes.HasPrefix(data, d.envelopePrefix) }

// decodePod requires canDecode.
func (d *podDecoder) decodePod(data []byte) (*corev1.Pod, error) {
	var envelope runtime.Unknown
	if err := envelope.Unmarshal(data[len(d.envelopePrefix):]); err != nil {
		return nil, err
	}
	template, err := d.getOrDecodeTemplate(envelope.Raw)
	if err != nil {
		return nil, err
	}
	pod := &corev1.Pod{}
	if err := pod.Unmarshal(d.dropTemplateFields(envelope.Raw)); err != nil {
		return nil, err
	}
	pod.Labels, pod.OwnerReferences = template.Labels, template.OwnerReferences
	pod.Spec.Containers, pod.Spec.InitContainers = template.Spec.Containers, template.Spec.InitContainers
	return pod, nil
}

func (d *podDecoder) getOrDecodeTemplate(encodedPod []byte) (*corev1.Pod, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.buffer = append(d.buffer[:0], encodedPod...)
	encoded := d.keepTemplateFields(d.buffer)
	if template := d.templates[string(encoded)]; template != nil {
		return template, nil
	}
	template := &corev1.Pod{}
	if err := template.Unmarshal(encoded); err != nil {
		return nil, err
	}
	if len(d.templates) == maxCachedTemplates {
		clear(d.templates)
	}
	d.templates[string(encoded)] = template
	return template, nil
}
