package inventory

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
)

// MetricsPathAnnotation on a node replaces the path at which its kubelet is scraped.
const MetricsPathAnnotation = "metrics.k8s.io/resource-metrics-path"

// Node is the cached record of a node. It is immutable once published.
type Node struct {
	Meta
	UID       types.UID
	Addresses []corev1.NodeAddress
	// Port is the kubelet's port from the node's status, or 0.
	Port int32
	// MetricsPath is the value of MetricsPathAnnotation.
	MetricsPath string
	Capacity    resources.List
	// Extension is the result of Options.NewNodeExtension, or nil.
	Extension *NodeExtension
	// Usage is nil if the record is not from an Inventory.
	Usage *UsageRef
}

// inheritState is called before n is published. previous is the record that n replaces, or nil.
func (n *Node) inheritState(previous *Node) {
	if previous != nil && previous.UID == n.UID {
		n.Usage = previous.Usage
	} else {
		n.Usage = new(UsageRef)
	}
}

// NewNode transforms node into a record.
func NewNode(node *corev1.Node) *Node {
	return &Node{
		Meta:        newMeta(&node.ObjectMeta, node.Name),
		UID:         node.UID,
		Addresses:   node.Status.Addresses,
		Port:        node.Status.DaemonEndpoints.KubeletEndpoint.Port,
		MetricsPath: node.Annotations[MetricsPathAnnotation],
		Capacity:    resources.NewList(node.Status.Capacity),
	}
}
