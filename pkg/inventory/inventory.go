// Package inventory caches the cluster's nodes and pods as compact, immutable records.
//
// Invariants:
//   - It owns the only watch on nodes and on pods, and retains no full object, even during a list.
//   - The cost of a query by namespace, name, node or label value is proportional to its result, except for the
//     first query of each label key in a namespace.
//   - Handlers receive every change, serially and in order, before any query can observe it.
//
// All methods are safe for concurrent use.
package inventory

import (
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/plimsoll-k8s/plimsoll/pkg/listeners"
)

// Options configures what the inventory caches. The zero value is usable.
type Options struct {
	// NodeSelector is a label selector that limits the nodes.
	NodeSelector string
	// NewPodExtension and NewNodeExtension, if set, build the optional part of each record.
	NewPodExtension  func(*corev1.Pod) *PodExtension
	NewNodeExtension func(*corev1.Node) *NodeExtension
	// PodExtensionFields lists the fields that NewPodExtension reads.
	PodExtensionFields PodFields
	// HasPodEndpoints enables Pod.Endpoint. Without it, the fields that only an endpoint needs are not decoded.
	HasPodEndpoints bool
}

// listOptionalPodFields returns the fields that transformPod reads in addition to recordPodFields.
func (o Options) listOptionalPodFields() PodFields {
	if o.HasPodEndpoints {
		return slices.Concat(o.PodExtensionFields, endpointPodFields)
	}
	return o.PodExtensionFields
}

// Inventory holds the records. Run keeps them current.
type Inventory struct {
	options Options
	mu      sync.RWMutex
	pods    table[*Pod]
	nodes   table[*Node]
}

// New returns an empty inventory.
func New(options Options) *Inventory {
	inv := &Inventory{options: options}
	inv.pods = table[*Pod]{mu: &inv.mu, index: newIndex[*Pod]()}
	inv.nodes = table[*Node]{mu: &inv.mu, index: newIndex[*Node]()}
	return inv
}

// Pod returns the pod of that name, or nil.
func (inv *Inventory) Pod(namespace, name string) *Pod { return inv.pods.get(Key{namespace, name}) }

// Node returns the node of that name, or nil.
func (inv *Inventory) Node(name string) *Node { return inv.nodes.get(Key{Name: name}) }

// Pods yields pods in key order. The loop holds the inventory's lock: keep it short,
// and do not call the inventory from it.
func (inv *Inventory) Pods(q Query) iter.Seq[*Pod] { return inv.pods.scan(q) }

// Nodes yields nodes in name order, under the same lock as Pods.
func (inv *Inventory) Nodes(q Query) iter.Seq[*Node] { return inv.nodes.scan(q) }

// SelectPods returns a namespace's pods that match a selector, in name order.
func (inv *Inventory) SelectPods(namespace string, selector labels.Selector) []*Pod {
	return slices.Collect(inv.Pods(Query{Namespace: namespace, Labels: selector}))
}

// AddPodHandler calls handler for each later change. before is nil for a new pod, after is nil for a deleted one, and
// their UIDs differ if a deletion was missed. handler runs under the inventory's lock, so it must not block or call the
// inventory.
func (inv *Inventory) AddPodHandler(handler func(before, after *Pod)) (stop func()) {
	return inv.pods.handlers.Add(handler)
}

// AddNodeHandler is AddPodHandler for nodes.
func (inv *Inventory) AddNodeHandler(handler func(before, after *Node)) (stop func()) {
	return inv.nodes.handlers.Add(handler)
}

// HasSynced reports whether all nodes and pods have been listed once.
func (inv *Inventory) HasSynced() bool { return !inv.SyncedAt().IsZero() }

// SyncedAt is when HasSynced became true, or zero.
func (inv *Inventory) SyncedAt() time.Time {
	nodes, pods := inv.nodes.syncedAt.Load(), inv.pods.syncedAt.Load()
	switch {
	case nodes == nil || pods == nil:
		return time.Time{}
	case nodes.After(*pods):
		return *nodes
	}
	return *pods
}

// IsPodWatchCurrent reports whether the pods are watched, and an event or a bookmark has arrived recently.
func (inv *Inventory) IsPodWatchCurrent() bool {
	// kube-apiserver sends a bookmark about once a minute.
	const maxWatchSilence = 90 * time.Second
	lastProgressAt := inv.pods.lastProgressAt.Load()
	return lastProgressAt != nil && time.Since(*lastProgressAt) < maxWatchSilence
}

// SetPod adds or replaces a pod, as a watch event does.
func (inv *Inventory) SetPod(pod *corev1.Pod) { inv.pods.put(inv.transformPod(pod)) }

// DeletePod removes a pod, as a watch event does.
func (inv *Inventory) DeletePod(namespace, name string) { inv.pods.remove(Key{namespace, name}) }

// SetNode adds or replaces a node, as a watch event does.
func (inv *Inventory) SetNode(node *corev1.Node) { inv.nodes.put(inv.transformNode(node)) }

// DeleteNode removes a node, as a watch event does.
func (inv *Inventory) DeleteNode(name string) { inv.nodes.remove(Key{Name: name}) }

func (inv *Inventory) transformPod(pod *corev1.Pod) *Pod {
	record := NewPod(pod)
	if inv.options.NewPodExtension != nil {
		record.Extension = inv.options.NewPodExtension(pod)
	}
	if inv.options.HasPodEndpoints {
		record.Endpoint = NewPodEndpoint(pod)
	}
	return record
}

func (inv *Inventory) transformNode(node *corev1.Node) *Node {
	record := NewNode(node)
	if inv.options.NewNodeExtension != nil {
		record.Extension = inv.options.NewNodeExtension(node)
	}
	return record
}

// table is an index with its lock and handlers. Pods and nodes share the lock, so their handlers never run concurrently.
type table[T record[T]] struct {
	mu       *sync.RWMutex
	index    index[T]
	handlers listeners.List[func(before, after T)]
	syncedAt atomic.Pointer[time.Time]
	// lastProgressAt is when the last list, event or bookmark arrived, or nil while a list is in progress.
	lastProgressAt atomic.Pointer[time.Time]
}

func (t *table[T]) isWatching() bool { return t.lastProgressAt.Load() != nil }

func (t *table[T]) get(key Key) T {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return t.index.get(key)
}

func (t *table[T]) scan(q Query) iter.Seq[T] {
	return func(yield func(T) bool) {
		requirements := q.listIndexableRequirements()
		t.mu.RLock()
		if t.index.lacksLabelIndex(q, requirements) {
			t.mu.RUnlock()
			t.addLabelIndexes(q, requirements)
			t.mu.RLock()
		}
		defer t.mu.RUnlock()
		t.index.scan(q, requirements, yield)
	}
}

// addLabelIndexes indexes the keys of requirements in the namespaces that q reads.
func (t *table[T]) addLabelIndexes(q Query, requirements labels.Requirements) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, name := range t.index.selectNamespaces(q) {
		for i := range requirements {
			t.index.namespaces[name].indexLabelKey(requirements[i].Key())
		}
	}
}

func (t *table[T]) put(r T) {
	t.mu.Lock()
	defer t.mu.Unlock()
	old := t.index.get(r.meta().Key)
	r.inheritState(old)
	t.index.put(old, r)
	t.notifyHandlers(old, r)
}

func (t *table[T]) remove(key Key) {
	t.mu.Lock()
	defer t.mu.Unlock()
	var zero T
	if old := t.index.get(key); old != zero {
		t.index.remove(old.meta())
		t.notifyHandlers(old, zero)
	}
}

// replace sets the table's contents to records. It locks per record, so that relisting a large cluster does not block
// queries.
func (t *table[T]) replace(records sortedRecords[T]) {
	slices.SortFunc(records, func(a, b T) int { return a.meta().Compare(b.meta().Key) })
	for _, old := range slices.Collect(t.scan(Query{})) {
		if _, isListed := records.search(old.meta().Key); !isListed {
			t.remove(old.meta().Key)
		}
	}
	for _, r := range records {
		t.put(r)
	}
	t.lastProgressAt.Store(new(time.Now()))
	t.syncedAt.CompareAndSwap(nil, new(time.Now()))
}

func (t *table[T]) notifyHandlers(before, after T) {
	for handler := range t.handlers.All() {
		handler(before, after)
	}
}
