package vpacache

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

// ownerIndex finds pods by any object in their owner chain. Most targets have a selector instead, so a namespace is
// indexed only from its first lookup. Its methods may be called concurrently.
type ownerIndex struct {
	inventory *inventory.Inventory
	resolver  *workload.Resolver
	subscribe sync.Once

	// mu may be locked under the inventory's lock, but not the reverse.
	mu         sync.Mutex
	namespaces map[string]*namespacePods
}

type namespacePods struct {
	load sync.Once
	// byOwner holds each owner's pods by name, and ownersByPod the keys of byOwner that have a pod.
	byOwner     map[workload.Ref]map[string]*inventory.Pod
	ownersByPod map[string][]workload.Ref
}

// listPods returns the pods that have owner in their owner chain, in name order.
func (x *ownerIndex) listPods(owner workload.Ref) []*inventory.Pod {
	x.subscribe.Do(func() {
		x.inventory.AddPodHandler(x.handlePodChange)
		x.resolver.AddOwnerHandler(x.handleOwnerChange)
	})
	n := x.getOrCreateNamespace(owner.Namespace)
	n.load.Do(func() {
		// The loop holds the inventory's lock, so it cannot overwrite a later event.
		for pod := range x.inventory.Pods(inventory.Query{Namespace: owner.Namespace}) {
			x.handlePodChange(nil, pod)
		}
	})
	x.mu.Lock()
	pods := slices.Collect(maps.Values(n.byOwner[owner]))
	x.mu.Unlock()
	slices.SortFunc(pods, func(a, b *inventory.Pod) int { return cmp.Compare(a.Name, b.Name) })
	return pods
}

func (x *ownerIndex) getOrCreateNamespace(name string) *namespacePods {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.namespaces[name] == nil {
		x.namespaces[name] = &namespacePods{byOwner: map[workload.Ref]map[string]*inventory.Pod{}, ownersByPod: map[string][]workload.Ref{}}
	}
	return x.namespaces[name]
}

// dropNamespace stops indexing a namespace until its next lookup.
func (x *ownerIndex) dropNamespace(name string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	delete(x.namespaces, name)
}

func (x *ownerIndex) handlePodChange(before, after *inventory.Pod) {
	x.mu.Lock()
	defer x.mu.Unlock()
	switch n := x.namespaces[cmp.Or(after, before).Namespace]; {
	case n == nil:
	case after == nil:
		n.removePod(before.Name)
	default:
		n.setPod(after, x.resolver.ListOwners(after))
	}
}

// handleOwnerChange indexes the pods of a workload again, because their owner chains may continue differently above it.
func (x *ownerIndex) handleOwnerChange(ref workload.Ref) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if n := x.namespaces[ref.Namespace]; n != nil {
		for _, pod := range maps.Clone(n.byOwner[ref]) {
			n.setPod(pod, x.resolver.ListOwners(pod))
		}
	}
}

func (n *namespacePods) setPod(pod *inventory.Pod, owners []workload.Ref) {
	n.removePod(pod.Name)
	n.ownersByPod[pod.Name] = owners
	for _, owner := range owners {
		if n.byOwner[owner] == nil {
			n.byOwner[owner] = map[string]*inventory.Pod{}
		}
		n.byOwner[owner][pod.Name] = pod
	}
}

func (n *namespacePods) removePod(name string) {
	for _, owner := range n.ownersByPod[name] {
		if delete(n.byOwner[owner], name); len(n.byOwner[owner]) == 0 {
			delete(n.byOwner, owner)
		}
	}
	delete(n.ownersByPod, name)
}
