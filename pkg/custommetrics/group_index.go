package custommetrics

import (
	"sync"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/plimsoll-k8s/plimsoll/pkg/inventory"
)

// groupIndex finds the groups that select a pod, without testing every selector of its namespace. It lists each group
// under one label that its selector requires. Its methods may be called concurrently, also under the inventory's lock.
type groupIndex struct {
	mu      sync.RWMutex
	byLabel map[namespacedLabel]sets.Set[*podGroup]
	labelOf map[*podGroup]namespacedLabel
}

// namespacedLabel has an empty key for the selectors that require no single value of any label.
type namespacedLabel struct{ namespace, key, value string }

func newGroupIndex() *groupIndex {
	return &groupIndex{byLabel: map[namespacedLabel]sets.Set[*podGroup]{}, labelOf: map[*podGroup]namespacedLabel{}}
}

// setSelector indexes g by selector, or removes g if selector is nil.
func (x *groupIndex) setSelector(g *podGroup, selector *labels.Selector) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if label, isIndexed := x.labelOf[g]; isIndexed {
		if delete(x.labelOf, g); x.byLabel[label].Delete(g).Len() == 0 {
			delete(x.byLabel, label)
		}
	}
	if selector == nil {
		return
	}
	label := x.findRarestLabel(g.subscription.namespace, *selector)
	if x.byLabel[label] == nil {
		x.byLabel[label] = sets.New[*podGroup]()
	}
	x.byLabel[label].Insert(g)
	x.labelOf[g] = label
}

// findRarestLabel returns the label with the fewest groups among those that selector requires, because all workloads of
// a Helm release share some labels.
func (x *groupIndex) findRarestLabel(namespace string, selector labels.Selector) namespacedLabel {
	rarest := namespacedLabel{namespace: namespace}
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		values := r.ValuesUnsorted()
		if len(values) != 1 || !inventory.IsIndexable(&r) {
			continue
		}
		if label := (namespacedLabel{namespace, r.Key(), values[0]}); rarest.key == "" || len(x.byLabel[label]) < len(x.byLabel[rarest]) {
			rarest = label
		}
	}
	return rarest
}

// findGroups returns the groups whose selector matches pod, in no particular order.
func (x *groupIndex) findGroups(pod *inventory.Pod) (groups []*podGroup) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	addMatches := func(key, value string) {
		for g := range x.byLabel[namespacedLabel{pod.Namespace, key, value}] {
			if g.isSelected(pod) {
				groups = append(groups, g)
			}
		}
	}
	addMatches("", "")
	for key, value := range pod.Labels.All() {
		addMatches(key, value)
	}
	return groups
}
