package inventory

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"
)

// Query selects records. Each field that is set narrows it; the zero Query selects all.
type Query struct {
	Namespace, Name, Node string
	Labels                labels.Selector
	// After excludes this key and all before it.
	After Key
}

// listIndexableRequirements returns the label requirements by which q's candidates are looked up.
func (q Query) listIndexableRequirements() (indexable labels.Requirements) {
	if q.Labels == nil || q.Node != "" || q.Name != "" {
		return nil
	}
	requirements, _ := q.Labels.Requirements()
	for i := range requirements {
		if IsIndexable(&requirements[i]) {
			indexable = append(indexable, requirements[i])
		}
	}
	return indexable
}

// Matcher tests records against a query. It is not safe for concurrent use.
type Matcher struct {
	query Query
	// Adjacent records usually belong to one workload, so the result for lastLabels is cached.
	lastLabels  Labels
	isLastMatch bool
}

// NewMatcher returns a Matcher for q.
func (q Query) NewMatcher() Matcher {
	if q.Labels != nil && q.Labels.Empty() {
		q.Labels = nil
	}
	return Matcher{query: q, isLastMatch: q.Labels == nil || q.Labels.Matches(Labels{})}
}

// Matches reports whether the query, apart from After, selects a record.
func (m *Matcher) Matches(record *Meta) bool {
	q := &m.query
	if q.Namespace != "" && q.Namespace != record.Namespace ||
		q.Name != "" && q.Name != record.Name ||
		q.Node != "" && q.Node != record.NodeName() {
		return false
	}
	if q.Labels != nil && record.Labels != m.lastLabels {
		m.lastLabels, m.isLastMatch = record.Labels, q.Labels.Matches(record.Labels)
	}
	return m.isLastMatch
}

// selectNamespaces returns the names of the namespaces in which q can select records, in order.
func (x *index[T]) selectNamespaces(q Query) []string {
	from, isFound := slices.BinarySearch(x.namespaceNames, max(q.Namespace, q.After.Namespace))
	switch {
	case q.Namespace == "":
		return x.namespaceNames[from:]
	case isFound && x.namespaceNames[from] == q.Namespace:
		return x.namespaceNames[from : from+1]
	}
	return nil
}

// lacksLabelIndex reports whether a namespace that q reads has not yet indexed a key of requirements.
func (x *index[T]) lacksLabelIndex(q Query, requirements labels.Requirements) bool {
	return slices.ContainsFunc(requirements, func(r labels.Requirement) bool {
		return slices.ContainsFunc(x.selectNamespaces(q), func(name string) bool { return x.namespaces[name].labelKeys.needsIndex(r.Key()) })
	})
}

// scan yields the records that q selects, in key order. requirements is q.listIndexableRequirements().
func (x *index[T]) scan(q Query, requirements labels.Requirements, yield func(T) bool) {
	matcher := q.NewMatcher()
	yieldIfMatch := func(r T) bool { return !matcher.Matches(r.meta()) || yield(r) }
	if q.Node != "" {
		mergeSorted([]sortedRecords[T]{x.byNode[q.Node]}, q.After, yieldIfMatch)
		return
	}
	for _, name := range x.selectNamespaces(q) {
		var lists []sortedRecords[T]
		if n := x.namespaces[name]; q.Name == "" {
			lists = n.findCandidates(requirements)
		} else if i, ok := n.all.search(Key{name, q.Name}); ok {
			lists = []sortedRecords[T]{n.all[i : i+1]}
		}
		if !mergeSorted(lists, q.After, yieldIfMatch) {
			return
		}
	}
}

// mergeSorted yields, in key order, the records of disjoint lists whose keys follow after. It returns false if yield
// does.
func mergeSorted[T record[T]](lists []sortedRecords[T], after Key, yield func(T) bool) bool {
	for i := range lists {
		lists[i] = lists[i].sliceAfter(after)
	}
	lists = slices.DeleteFunc(lists, func(s sortedRecords[T]) bool { return len(s) == 0 })
	byHead := func(a, b sortedRecords[T]) int { return a[0].meta().Compare(b[0].meta().Key) }
	slices.SortFunc(lists, byHead)
	for len(lists) > 0 {
		if !yield(lists[0][0]) {
			return false
		}
		rest := lists[0][1:]
		switch {
		case len(rest) == 0:
			lists = lists[1:]
		case len(lists) == 1 || byHead(rest, lists[1]) < 0:
			lists[0] = rest
		default:
			position, _ := slices.BinarySearchFunc(lists[1:], rest, byHead)
			copy(lists, lists[1:position+1])
			lists[position] = rest
		}
	}
	return true
}
