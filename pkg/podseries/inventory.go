package podseries

import (
	"strings"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
)

// ListPodNames returns the names of the pods in namespace that extend prefix and for which isIncluded holds. It reads
// only the pods with that prefix.
func ListPodNames(pods *inventory.Inventory, namespace, prefix string, isIncluded func(*inventory.Pod) bool) (names []string) {
	var candidates []*inventory.Pod
	for pod := range pods.Pods(inventory.Query{Namespace: namespace, After: inventory.Key{Namespace: namespace, Name: prefix}}) {
		if !strings.HasPrefix(pod.Name, prefix) {
			break
		}
		candidates = append(candidates, pod)
	}
	for _, pod := range candidates { // isIncluded must not run under the inventory's lock.
		if isIncluded(pod) {
			names = append(names, pod.Name)
		}
	}
	return names
}
