package podsummaryapi

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/plimsoll-k8s/plimsoll/pkg/apis/podsummary"
	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

const writeBufferBytes = 64 << 10

// writeList writes a podsummary.List one group at a time, because all templates together could take hundreds of megabytes.
func writeList(output io.Writer, inv *inventory.Inventory, query inventory.Query) error {
	totalCount := 0
	for range inv.Pods(inventory.Query{Namespace: query.Namespace}) {
		totalCount++
	}
	// Encode or Flush reports the error of an earlier write.
	buffer := bufio.NewWriterSize(output, writeBufferBytes)
	_, _ = fmt.Fprintf(buffer, `{"totalCount":%d,"groups":[`, totalCount)
	encoder := json.NewEncoder(buffer)
	for pods := slices.Collect(inv.Pods(query)); len(pods) > 0; {
		group := buildFirstGroup(pods)
		if err := encoder.Encode(&group); err != nil {
			return err
		}
		if pods = pods[len(group.Members):]; len(pods) > 0 {
			_ = buffer.WriteByte(',')
		}
	}
	_, _ = buffer.WriteString("]}\n")
	return buffer.Flush()
}

// buildFirstGroup returns the group of the leading pods. The pods of a workload are adjacent, because they are sorted by name.
func buildFirstGroup(pods []*inventory.Pod) podsummary.Group {
	group := podsummary.Group{Template: buildTemplate(pods[0])}
	for _, pod := range pods {
		if !pod.HasSameSharedFields(pods[0]) {
			break
		}
		group.Members = append(group.Members, podsummary.Member{Name: pod.Name, Node: pod.NodeName(), IsDeleting: pod.IsDeleting, MayBeResizing: pod.MayBeResizing})
	}
	return group
}

func buildTemplate(pod *inventory.Pod) corev1.Pod {
	var template corev1.Pod
	template.Namespace, template.Status.Phase, template.Spec.Overhead = pod.Namespace, pod.Phase(), toResourceList(pod.Overhead())
	if owner := pod.Owner(); owner != (inventory.Owner{}) {
		template.OwnerReferences = []metav1.OwnerReference{{APIVersion: owner.APIVersion, Kind: owner.Kind, Name: owner.Name, UID: owner.UID, Controller: new(true)}}
	}
	if pod.Requests() != (resources.List{}) || pod.Limits() != (resources.List{}) {
		template.Spec.Resources = &corev1.ResourceRequirements{Requests: toResourceList(pod.Requests()), Limits: toResourceList(pod.Limits())}
	}
	for i := range pod.Containers {
		c := &pod.Containers[i]
		container := corev1.Container{Name: c.Name(), Resources: corev1.ResourceRequirements{Requests: toResourceList(c.Requests()), Limits: toResourceList(c.Limits())}}
		switch c.Kind() {
		case inventory.Regular:
			template.Spec.Containers = append(template.Spec.Containers, container)
		case inventory.Sidecar:
			container.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
			fallthrough
		case inventory.Init:
			template.Spec.InitContainers = append(template.Spec.InitContainers, container)
		case inventory.Ephemeral: // It cannot have resources.
		}
	}
	return template
}

// toResourceList keeps an explicit zero, which at the pod level overrides the containers' requests.
func toResourceList(list resources.List) corev1.ResourceList {
	converted := corev1.ResourceList{}
	for kind := range resources.KindCount {
		if list.Has[kind] {
			converted[kind.Name()] = *kind.ToQuantity(list.Amounts[kind])
		}
	}
	return converted
}
