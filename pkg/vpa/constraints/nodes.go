package constraints

import (
	"cmp"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
	"github.com/plimsoll-k8s/plimsoll/pkg/resources"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/podinfo"
	"github.com/plimsoll-k8s/plimsoll/pkg/vpa/sizing"
)

// These limit nodeSnapshot.maxCapacities, whose keys come from tenants' pods.
const (
	maxPlacements     = 1024
	maxPlacementBytes = 4096
)

// nodeCapacity is a node with the requests of its DaemonSet and static pods.
type nodeCapacity struct {
	record              *inventory.Node
	reservedByNamespace map[string]resources.Amounts
}

// nodeSnapshot is a point-in-time list of the nodes.
type nodeSnapshot struct {
	nodes []nodeCapacity
	// minAvailable is the least that any node has left beside all its DaemonSet and static pods.
	minAvailable        resources.Amounts
	daemonSetNamespaces sets.Set[string]

	mu            sync.Mutex
	maxCapacities map[placementKey][]resources.Amounts
}

// placementKey selects the eligible nodes, and the DaemonSet pods whose requests are subtracted from each.
type placementKey struct {
	placement podinfo.Placement
	// isDaemonSetPod subtracts none, and includesAllNamespaces all.
	isDaemonSetPod, includesAllNamespaces bool
	// Otherwise those of kube-system and of namespace are subtracted, so that no tenant can shrink another's pods.
	namespace string
}

func (n *nodeCapacity) computeAvailable(key placementKey) resources.Amounts {
	available := podinfo.FromNodeRecord(n.record).Allocatable
	if key.isDaemonSetPod {
		return available
	}
	for namespace, reserved := range n.reservedByNamespace {
		if key.includesAllNamespaces || namespace == metav1.NamespaceSystem || namespace == key.namespace {
			for k := range resources.KindCount {
				available[k] = max(available[k]-reserved[k], 0)
			}
		}
	}
	return available
}

func newNodeSnapshot(inv *inventory.Inventory) *nodeSnapshot {
	s := &nodeSnapshot{minAvailable: newUnlimitedAmounts(), daemonSetNamespaces: sets.New[string](), maxCapacities: map[placementKey][]resources.Amounts{}}
	for _, record := range slices.Collect(inv.Nodes(inventory.Query{})) {
		n := nodeCapacity{record, map[string]resources.Amounts{}}
		for pod := range inv.Pods(inventory.Query{Node: record.Name}) {
			if (isDaemonSetPod(pod) || pod.IsStatic) && !podinfo.IsFinished(pod) {
				n.reservedByNamespace[pod.Namespace] = n.reservedByNamespace[pod.Namespace].Add(sizing.NewPod(pod).ComputeEffectiveResources().Requests)
				s.daemonSetNamespaces.Insert(pod.Namespace)
			}
		}
		for k, available := range n.computeAvailable(placementKey{includesAllNamespaces: true}) {
			s.minAvailable[k] = min(s.minAvailable[k], available)
		}
		s.nodes = append(s.nodes, n)
	}
	return s
}

// canSchedule reports whether an eligible node can hold requests beside all its DaemonSet and static pods.
func (s *nodeSnapshot) canSchedule(pod *inventory.Pod, requests resources.Amounts) bool {
	key := placementKey{placement: podinfo.FromPodRecord(pod).Placement(), includesAllNamespaces: true}
	return s.minAvailable.IsAtLeast(requests) ||
		slices.ContainsFunc(s.listMaxCapacities(key), func(capacity resources.Amounts) bool { return capacity.IsAtLeast(requests) })
}

func isDaemonSetPod(pod *inventory.Pod) bool { return pod.Owner().Kind == "DaemonSet" }

func newUnlimitedAmounts() resources.Amounts { return resources.Amounts{resources.Max, resources.Max} }

// findBestFitCapacity returns the capacity of the eligible node that satisfies the largest fraction of desired. If no
// node is eligible, as in a pool that is scaled to zero, the capacity is unknown and the result is unlimited.
func (s *nodeSnapshot) findBestFitCapacity(pod *inventory.Pod, desired resources.Amounts) resources.Amounts {
	if s.minAvailable.IsAtLeast(desired) {
		return newUnlimitedAmounts()
	}
	key := placementKey{placement: podinfo.FromPodRecord(pod).Placement(), isDaemonSetPod: isDaemonSetPod(pod)}
	if s.daemonSetNamespaces.Has(pod.Namespace) {
		key.namespace = pod.Namespace
	}
	candidates := s.listMaxCapacities(key)
	if len(candidates) == 0 {
		return newUnlimitedAmounts()
	}
	computeFitRatio := func(capacity resources.Amounts, k resources.Kind) float64 {
		return min(float64(capacity[k])/float64(max(desired[k], 1)), 1)
	}
	// Memory takes priority: insufficient CPU throttles a pod, but insufficient memory kills it.
	return slices.MaxFunc(candidates, func(a, b resources.Amounts) int {
		return cmp.Or(cmp.Compare(computeFitRatio(a, resources.Memory), computeFitRatio(b, resources.Memory)), cmp.Compare(computeFitRatio(a, resources.CPU), computeFitRatio(b, resources.CPU)))
	})
}

// listMaxCapacities returns the capacities of the eligible nodes that no other eligible node exceeds in both resources.
func (s *nodeSnapshot) listMaxCapacities(key placementKey) []resources.Amounts {
	s.mu.Lock()
	maxCapacities, isCached := s.maxCapacities[key]
	s.mu.Unlock()
	if isCached {
		return maxCapacities
	}
	isEligible := key.placement.NewNodeFilter()
	for _, n := range s.nodes {
		capacity := n.computeAvailable(key)
		isDominated := slices.ContainsFunc(maxCapacities, func(other resources.Amounts) bool { return other.IsAtLeast(capacity) })
		if !isDominated && hasCapacity(capacity) && isEligible(n.record) {
			maxCapacities = append(slices.DeleteFunc(maxCapacities, capacity.IsAtLeast), capacity)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.maxCapacities) < maxPlacements && len(key.placement) <= maxPlacementBytes {
		s.maxCapacities[key] = maxCapacities
	}
	return maxCapacities
}

// hasCapacity is false for a node whose CPU or memory is exhausted, or that has not reported its allocatable resources yet.
func hasCapacity(capacity resources.Amounts) bool { return capacity.IsAtLeast(resources.Amounts{1, 1}) }
