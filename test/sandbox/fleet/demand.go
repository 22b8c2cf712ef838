package fleet

import (
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// The usage of a container without annotations.
const (
	idleCores       = 0.001
	idleMemoryBytes = 8 << 20
)

// demand is the load on a workload or a pod. A nil field is unset.
type demand struct {
	cores, memoryBytes      *float64
	requestRate, queueDepth *float64
	exporter                *exporterSpec
}

func (d demand) divideAmong(podCount int) demand {
	divide := func(total *float64) *float64 {
		if total == nil || podCount == 0 {
			return nil
		}
		return new(*total / float64(podCount))
	}
	return demand{divide(d.cores), divide(d.memoryBytes), divide(d.requestRate), divide(d.queueDepth), d.exporter}
}

// balancer computes each container's usage and sets it in the node's runtime. It follows controller references, so
// that a Deployment's demand is divided among the pods of all its ReplicaSets.
type balancer struct {
	findNode         func(name string) *Node
	logInvalidObject func(metav1.Object, error)
	exporters        *exporterSet

	mu       sync.Mutex
	pods     map[types.UID]*corev1.Pod
	demands  map[types.UID]demand
	parents  map[types.UID]types.UID
	children map[types.UID]sets.Set[types.UID]
}

func newBalancer(findNode func(string) *Node, logInvalidObject func(metav1.Object, error)) *balancer {
	return &balancer{
		findNode:         findNode,
		logInvalidObject: logInvalidObject,
		exporters:        newExporterSet(),
		pods:             map[types.UID]*corev1.Pod{},
		demands:          map[types.UID]demand{},
		parents:          map[types.UID]types.UID{},
		children:         map[types.UID]sets.Set[types.UID]{},
	}
}

// updateObject records an added or changed pod or workload, and recomputes the affected usage.
func (b *balancer) updateObject(object metav1.Object) {
	b.mu.Lock()
	defer b.mu.Unlock()
	uid := object.GetUID()
	previousRoot := b.findRootOwner(uid)
	b.unlinkOwner(uid)
	if owner := metav1.GetControllerOfNoCopy(object); owner != nil {
		b.parents[uid] = owner.UID
		if b.children[owner.UID] == nil {
			b.children[owner.UID] = sets.New[types.UID]()
		}
		b.children[owner.UID].Insert(uid)
	}
	pod, isPod := object.(*corev1.Pod)
	if isPod {
		b.pods[uid] = pod
	} else {
		b.demands[uid] = b.parseDemand(object)
	}

	root := b.findRootOwner(uid)
	if isPod && b.demands[root] == (demand{}) {
		b.syncPod(pod, demand{}) // the owner's other pods are not affected
	} else {
		b.distributeDemand(root)
	}
	if previousRoot != root && previousRoot != uid {
		b.distributeDemand(previousRoot)
	}
}

// removeObject removes a pod or workload, and redistributes its owner's demand.
func (b *balancer) removeObject(object metav1.Object) {
	b.mu.Lock()
	defer b.mu.Unlock()
	uid := object.GetUID()
	root := b.findRootOwner(uid)
	hasDemand := b.demands[root] != (demand{})
	if pod := b.pods[uid]; pod != nil {
		if node := b.findNode(pod.Spec.NodeName); node != nil {
			node.runtime.removePod(uid)
		}
	}
	b.exporters.removePod(uid)
	b.unlinkOwner(uid)
	delete(b.pods, uid)
	delete(b.demands, uid)
	if hasDemand {
		b.distributeDemand(root)
	}
}

// startExporter opens the metrics endpoint of a pod whose first status is about to be written. After a failed write,
// it sets the pod's IP to that of the endpoint that is already open.
func (b *balancer) startExporter(pod *corev1.Pod) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if known := b.pods[pod.UID]; known == nil || known.Status.PodIP != "" {
		return // pod is stale, so the write will fail
	}
	if ip := b.exporters.findIP(pod.UID); ip != "" {
		setPodIP(pod, ip)
	}
	b.logInvalidObject(pod, b.exporters.syncPod(pod, b.demands[b.findRootOwner(pod.UID)].divideAmong(0)))
}

func (b *balancer) unlinkOwner(uid types.UID) {
	if parent, ok := b.parents[uid]; ok {
		delete(b.parents, uid)
		if b.children[parent].Delete(uid).Len() == 0 {
			delete(b.children, parent)
		}
	}
}

// findRootOwner returns the topmost known owner of uid, or uid if it has none.
func (b *balancer) findRootOwner(uid types.UID) types.UID {
	for {
		parent := b.parents[uid]
		if _, isKnown := b.demands[parent]; !isKnown {
			return uid
		}
		uid = parent
	}
}

func (b *balancer) listOwnedPods(uid types.UID) []*corev1.Pod {
	if pod := b.pods[uid]; pod != nil {
		return []*corev1.Pod{pod}
	}
	var pods []*corev1.Pod
	for child := range b.children[uid] {
		pods = append(pods, b.listOwnedPods(child)...)
	}
	return pods
}

func (b *balancer) distributeDemand(root types.UID) {
	var readyPods []*corev1.Pod
	for _, pod := range b.listOwnedPods(root) {
		if ready := findCondition(pod, corev1.PodReady); ready != nil && ready.Status == corev1.ConditionTrue && pod.DeletionTimestamp == nil {
			readyPods = append(readyPods, pod)
		} else {
			b.syncPod(pod, b.demands[root].divideAmong(0))
		}
	}
	share := b.demands[root].divideAmong(len(readyPods))
	for _, pod := range readyPods {
		b.syncPod(pod, share)
	}
}

func (b *balancer) syncPod(pod *corev1.Pod, share demand) {
	node := b.findNode(pod.Spec.NodeName)
	if node == nil {
		return
	}
	b.logInvalidObject(pod, b.exporters.syncPod(pod, share))
	var desiredContainers []desiredContainer
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses, pod.Status.EphemeralContainerStatuses) {
		if running := status.State.Running; running != nil {
			desiredContainers = append(desiredContainers, desiredContainer{status.Name, status.ContainerID, running.StartedAt.Time, b.computeUsage(pod, &status, share)})
		}
	}
	node.runtime.syncPod(pod.UID, types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}, desiredContainers)
}

func (b *balancer) computeUsage(pod *corev1.Pod, status *corev1.ContainerStatus, share demand) Usage {
	if status.Name != pod.Spec.Containers[0].Name {
		share = demand{}
	}
	computeValue := func(annotation string, resourceName corev1.ResourceName, share *float64, idle float64) float64 {
		fixed, err := parseContainerQuantity(pod, annotation, status.Name)
		b.logInvalidObject(pod, err)
		total := sumOrDefault(idle, fixed, share)
		if status.Resources != nil {
			if limit, ok := status.Resources.Limits[resourceName]; ok {
				return min(total, limit.AsApproximateFloat64())
			}
		}
		return total
	}
	return Usage{
		Cores:       computeValue(CPU, corev1.ResourceCPU, share.cores, idleCores),
		MemoryBytes: float64(int64(computeValue(Memory, corev1.ResourceMemory, share.memoryBytes, idleMemoryBytes))),
		SwapBytes:   computeValue(Swap, "", nil, 0),
	}
}

// sumOrDefault returns the sum of the non-nil values among a and b, or fallback if both are nil.
func sumOrDefault(fallback float64, a, b *float64) float64 {
	switch {
	case a != nil && b != nil:
		return *a + *b
	case a != nil:
		return *a
	case b != nil:
		return *b
	default:
		return fallback
	}
}

func (b *balancer) parseDemand(workload metav1.Object) demand {
	exporter, err := parseExporterSpec(workload)
	b.logInvalidObject(workload, err)
	return demand{
		cores:       b.parseTotal(workload, CPUDemand),
		memoryBytes: b.parseTotal(workload, MemoryDemand),
		requestRate: b.parseTotal(workload, RequestRate),
		queueDepth:  b.parseTotal(workload, QueueDepth),
		exporter:    exporter,
	}
}

func (b *balancer) parseTotal(workload metav1.Object, annotation string) *float64 {
	value, ok := workload.GetAnnotations()[annotation]
	if !ok {
		return nil
	}
	quantity, err := parseQuantity(annotation, value)
	b.logInvalidObject(workload, err)
	return quantity
}
