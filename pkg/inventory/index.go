package inventory

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
)

// record is *Pod or *Node.
type record[T any] interface {
	comparable
	meta() *Meta
	inheritState(previous T)
}

// sortedRecords is a list of records in key order.
type sortedRecords[T record[T]] []T

func (s sortedRecords[T]) search(key Key) (int, bool) {
	return slices.BinarySearchFunc(s, key, func(r T, key Key) int { return r.meta().Compare(key) })
}

func (s sortedRecords[T]) get(key Key) (found T) {
	if i, ok := s.search(key); ok {
		return s[i]
	}
	return found
}

func (s sortedRecords[T]) sliceAfter(key Key) sortedRecords[T] {
	if key == (Key{}) {
		return s
	}
	i, ok := s.search(key)
	if ok {
		i++
	}
	return s[i:]
}

func (s sortedRecords[T]) put(r T) sortedRecords[T] {
	key := r.meta().Key
	// The first list arrives in order, and so needs no search.
	if len(s) == 0 || s[len(s)-1].meta().Compare(key) < 0 {
		return append(s, r)
	}
	i, ok := s.search(key)
	if ok {
		s[i] = r
		return s
	}
	return slices.Insert(s, i, r)
}

func (s sortedRecords[T]) remove(key Key) sortedRecords[T] {
	if i, ok := s.search(key); ok {
		return slices.Delete(s, i, i+1)
	}
	return s
}

// invertedIndex maps a term to the records that have it.
type invertedIndex[Term comparable, T record[T]] map[Term]sortedRecords[T]

func (x invertedIndex[Term, T]) put(term Term, r T) { x[term] = x[term].put(r) }

func (x invertedIndex[Term, T]) remove(term Term, key Key) {
	if x[term] = x[term].remove(key); len(x[term]) == 0 {
		delete(x, term)
	}
}

// namespaceIndex holds the records of one namespace. Nodes are in the namespace with the empty name.
type namespaceIndex[T record[T]] struct {
	all sortedRecords[T]
	// byLabel has only the labels whose key is indexed.
	byLabel   invertedIndex[label, T]
	labelKeys labelKeys
}

// indexLabelKey adds the existing records to the index of key, unless that has been done.
func (n *namespaceIndex[T]) indexLabelKey(key string) {
	if !n.labelKeys.needsIndex(key) {
		return
	}
	n.labelKeys[key].isIndexed = true
	key = strings.Clone(key) // It may be part of a long request.
	for _, r := range n.all {
		if value, hasKey := r.meta().Labels.Lookup(key); hasKey {
			n.byLabel.put(label{key, value}, r)
		}
	}
}

// findCandidates returns disjoint lists whose union includes every record that can match requirements, using the most
// selective one. Each must be indexable.
func (n *namespaceIndex[T]) findCandidates(requirements labels.Requirements) []sortedRecords[T] {
	best, minCount := []sortedRecords[T]{n.all}, len(n.all)
	for i := range requirements {
		r := &requirements[i]
		if n.labelKeys.needsIndex(r.Key()) {
			continue
		}
		var lists []sortedRecords[T]
		count := 0
		for _, value := range slices.Compact(slices.Sorted(slices.Values(r.ValuesUnsorted()))) {
			if list := n.byLabel[label{r.Key(), value}]; len(list) > 0 {
				lists, count = append(lists, list), count+len(list)
			}
		}
		if count < minCount {
			best, minCount = lists, count
		}
	}
	return best
}

// index finds records by key, namespace, label and node.
type index[T record[T]] struct {
	namespaceNames []string // sorted
	namespaces     map[string]*namespaceIndex[T]
	byNode         invertedIndex[string, T]
}

func newIndex[T record[T]]() index[T] {
	return index[T]{namespaces: map[string]*namespaceIndex[T]{}, byNode: invertedIndex[string, T]{}}
}

func (x *index[T]) get(key Key) (found T) {
	if n := x.namespaces[key.Namespace]; n != nil {
		return n.all.get(key)
	}
	return found
}

// put adds r in place of old, which is the zero T for a new key.
func (x *index[T]) put(old, r T) {
	var zero T
	m := r.meta()
	n := x.namespaces[m.Namespace]
	if n == nil {
		n = &namespaceIndex[T]{byLabel: invertedIndex[label, T]{}, labelKeys: labelKeys{}}
		x.namespaces[m.Namespace] = n
		position, _ := slices.BinarySearch(x.namespaceNames, m.Namespace)
		x.namespaceNames = slices.Insert(x.namespaceNames, position, m.Namespace)
	}
	if old == zero || old.meta().Labels != m.Labels || old.meta().node != m.node {
		// Count first, so that a key which only this record has stays indexed.
		n.labelKeys.addRecords(m.Labels, 1)
		if old != zero {
			x.removeFromIndexes(old.meta())
		}
	}
	n.all = n.all.put(r)
	x.byNode.put(m.NodeName(), r)
	for term := range n.labelKeys.selectIndexedLabels(m.Labels) {
		n.byLabel.put(term, r)
	}
}

func (x *index[T]) remove(m *Meta) {
	x.removeFromIndexes(m)
	n := x.namespaces[m.Namespace]
	if n.all = n.all.remove(m.Key); len(n.all) == 0 {
		delete(x.namespaces, m.Namespace)
		position, _ := slices.BinarySearch(x.namespaceNames, m.Namespace)
		x.namespaceNames = slices.Delete(x.namespaceNames, position, position+1)
	}
}

func (x *index[T]) removeFromIndexes(m *Meta) {
	x.byNode.remove(m.NodeName(), m.Key)
	n := x.namespaces[m.Namespace]
	for term := range n.labelKeys.selectIndexedLabels(m.Labels) {
		n.byLabel.remove(term, m.Key)
	}
	n.labelKeys.addRecords(m.Labels, -1)
}
