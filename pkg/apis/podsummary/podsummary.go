// Package podsummary defines the response in which the server tells the plugin the requests, limits and owners of pods.
// It is a fiftieth the size of the pods themselves.
package podsummary

import corev1 "k8s.io/api/core/v1"

// MediaType, as the Accept header of a list of PodMetrics, requests a List. Other metrics servers respond with 406.
// An incompatible change needs a new version, because the plugin and the server are upgraded separately.
const MediaType = "application/vnd.plimsoll.podsummary.v1+json"

// List holds the pods that a request selects, including terminated pods and those without usage.
type List struct {
	// TotalCount is the number of pods in the namespace or the cluster, regardless of selectors.
	TotalCount int     `json:"totalCount"`
	Groups     []Group `json:"groups"`
}

// Group holds pods that have the same Template.
type Group struct {
	// Template has the namespace, the controller, the phase, and the CPU and memory of the spec.
	Template corev1.Pod `json:"template"`
	Members  []Member   `json:"members"`
}

// Member holds the fields in which the pods of a Group differ.
type Member struct {
	Name       string `json:"name"`
	Node       string `json:"node,omitempty"`
	IsDeleting bool   `json:"deleting,omitempty"`
	// MayBeResizing is set if the resources in effect, which only the pod's status has, may differ from the spec's.
	MayBeResizing bool `json:"resizing,omitempty"`
}
