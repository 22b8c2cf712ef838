package podinfo

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

// NewNode builds the extension of a node record.
func NewNode(node *corev1.Node) *inventory.NodeExtension {
	permanentTaints := slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t corev1.Taint) bool {
		return t.Effect == corev1.TaintEffectPreferNoSchedule || isTemporaryTaint(t.Key)
	})
	return &inventory.NodeExtension{Allocatable: resources.FromList(node.Status.Allocatable), Taints: permanentTaints}
}

// isTemporaryTaint reports whether Kubernetes or a node autoscaler sets key while a node starts, drains or is unhealthy.
// Such a taint on the largest node must not shrink the pods that need it.
func isTemporaryTaint(key string) bool {
	switch key {
	case "ToBeDeletedByClusterAutoscaler", "DeletionCandidateOfClusterAutoscaler",
		"karpenter.sh/disrupted", "karpenter.sh/disruption", "karpenter.sh/unregistered", "karpenter.sh/rebooting",
		"node.cluster.x-k8s.io/uninitialized", "cloud.google.com/impending-node-termination":
		return true
	}
	switch prefix, _, _ := strings.Cut(key, "/"); prefix {
	case "node.kubernetes.io", "node.cloudprovider.kubernetes.io", "ignore-taint.cluster-autoscaler.kubernetes.io",
		"startup-taint.cluster-autoscaler.kubernetes.io", "status-taint.cluster-autoscaler.kubernetes.io":
		return true
	}
	return false
}

// FromNodeRecord returns the extension that NewNode built for record.
func FromNodeRecord(record *inventory.Node) *inventory.NodeExtension { return record.Extension }

// Placement is a pod's node selector, required node affinity and tolerations, encoded so that equal ones compare equal.
// It is empty for a DaemonSet's pod that is already scheduled, because each has a distinct node affinity.
type Placement string

func encodePlacement(pod *corev1.Pod) Placement {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == "DaemonSet" && pod.Spec.NodeName != "" {
		return ""
	}
	spec := corev1.PodSpec{NodeSelector: pod.Spec.NodeSelector, Tolerations: pod.Spec.Tolerations}
	if a := pod.Spec.Affinity; a != nil && a.NodeAffinity != nil {
		required := a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
		spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required}}
	}
	encoded, _ := spec.Marshal() // encoding a generated type into a buffer of its own size cannot fail
	return Placement(encoded)
}

// NewNodeFilter returns a predicate for whether a pod with this placement may use a node.
func (p Placement) NewNodeFilter() func(*inventory.Node) bool {
	var pod corev1.Pod
	_ = pod.Spec.Unmarshal([]byte(p)) // p is the output of encodePlacement
	affinity := nodeaffinity.GetRequiredNodeAffinity(&pod)
	return func(node *inventory.Node) bool {
		_, hasUntoleratedTaint := corev1helpers.FindMatchingUntoleratedTaint(klog.Logger{}, FromNodeRecord(node).Taints, pod.Spec.Tolerations, nil, true)
		if hasUntoleratedTaint {
			return false
		}
		matches, err := affinity.Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node.Name, Labels: node.Labels.Map()}})
		return matches && err == nil
	}
}
