package admission

import (
	"encoding/json"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

// partialPod holds the pod fields that sizing depends on. Omitting the others makes decoding faster, and ensures that
// every parsed quantity passes resources.CheckExponent.
type partialPod struct {
	Metadata struct {
		Labels          map[string]string       `json:"labels"`
		Annotations     map[string]string       `json:"annotations"`
		OwnerReferences []metav1.OwnerReference `json:"ownerReferences"`
	} `json:"metadata"`
	Spec struct {
		Containers            []partialContainer   `json:"containers"`
		InitContainers        []partialContainer   `json:"initContainers"`
		Resources             *partialRequirements `json:"resources"`
		Overhead              partialResourceList  `json:"overhead"`
		NodeName              string               `json:"nodeName"`
		NodeSelector          map[string]string    `json:"nodeSelector"`
		Affinity              *corev1.Affinity     `json:"affinity"`
		Tolerations           []corev1.Toleration  `json:"tolerations"`
		PriorityClassName     string               `json:"priorityClassName"`
		ActiveDeadlineSeconds *int64               `json:"activeDeadlineSeconds"`
		OS                    *corev1.PodOS        `json:"os"`
	} `json:"spec"`
}

type partialContainer struct {
	Name          string                         `json:"name"`
	RestartPolicy *corev1.ContainerRestartPolicy `json:"restartPolicy"`
	Resources     *partialRequirements           `json:"resources"`
	ResizePolicy  []corev1.ContainerResizePolicy `json:"resizePolicy"`
}

type partialRequirements struct {
	Requests partialResourceList `json:"requests"`
	Limits   partialResourceList `json:"limits"`
}

// partialResourceList is the CPU and memory of a resource list. It is nil only if the list is absent.
type partialResourceList corev1.ResourceList

func (q *partialResourceList) UnmarshalJSON(data []byte) error {
	var list map[corev1.ResourceName]json.RawMessage
	if err := json.Unmarshal(data, &list); err != nil || list == nil {
		return err
	}
	*q = partialResourceList{}
	for name, rawQuantity := range list {
		if _, isSupported := resources.ParseKind(name); !isSupported {
			continue
		}
		var quantity resource.Quantity
		if err := resources.CheckExponent(string(rawQuantity)); err != nil {
			return err
		}
		if err := quantity.UnmarshalJSON(rawQuantity); err != nil {
			return err
		}
		(*q)[name] = quantity
	}
	return nil
}

func (r *partialRequirements) toAPIRequirements() corev1.ResourceRequirements {
	if r == nil {
		return corev1.ResourceRequirements{}
	}
	return corev1.ResourceRequirements{Requests: corev1.ResourceList(r.Requests), Limits: corev1.ResourceList(r.Limits)}
}

func toAPIContainers(list []partialContainer) []corev1.Container {
	containers := make([]corev1.Container, len(list))
	for i, c := range list {
		containers[i] = corev1.Container{Name: c.Name, RestartPolicy: c.RestartPolicy, ResizePolicy: c.ResizePolicy, Resources: c.Resources.toAPIRequirements()}
	}
	return containers
}

func (p *partialPod) toAPIPod(namespace string) *corev1.Pod {
	s, podLevel := &p.Spec, p.Spec.Resources.toAPIRequirements()
	// The inventory requires valid labels, and the API server has not validated this pod yet.
	maps.DeleteFunc(p.Metadata.Labels, func(key, value string) bool { return strings.ContainsAny(key+value, ",=") })
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Labels: p.Metadata.Labels, Annotations: p.Metadata.Annotations, OwnerReferences: p.Metadata.OwnerReferences},
		Spec: corev1.PodSpec{
			Containers: toAPIContainers(s.Containers), InitContainers: toAPIContainers(s.InitContainers),
			Resources: &podLevel, Overhead: corev1.ResourceList(s.Overhead),
			NodeName: s.NodeName, NodeSelector: s.NodeSelector, Affinity: s.Affinity, Tolerations: s.Tolerations,
			PriorityClassName: s.PriorityClassName, ActiveDeadlineSeconds: s.ActiveDeadlineSeconds, OS: s.OS,
		},
	}
}
