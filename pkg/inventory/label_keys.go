package inventory

import (
	"iter"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

type label struct{ key, value string }

// labelKeys has an element for each label key that a record of one namespace has. A key is indexed from the first query that selects on
// it, because most keys never are.
type labelKeys map[string]*labelKey

type labelKey struct {
	recordCount int
	isIndexed   bool
}

// addRecords adds delta to the record count of each key of set.
func (k labelKeys) addRecords(set Labels, delta int) {
	for key := range set.All() {
		state := k[key]
		if state == nil {
			state = &labelKey{}
			k[strings.Clone(key)] = state
		}
		if state.recordCount += delta; state.recordCount == 0 {
			delete(k, key)
		}
	}
}

// needsIndex reports whether some record has key, and key is not indexed.
func (k labelKeys) needsIndex(key string) bool {
	state := k[key]
	return state != nil && !state.isIndexed
}

// selectIndexedLabels yields each label of set whose key is indexed. addRecords must have counted set.
func (k labelKeys) selectIndexedLabels(set Labels) iter.Seq[label] {
	return func(yield func(label) bool) {
		for key, value := range set.All() {
			if k[key].isIndexed && !yield(label{key, value}) {
				return
			}
		}
	}
}

// IsIndexable reports whether r names the values that a label must have.
func IsIndexable(r *labels.Requirement) bool {
	op := r.Operator()
	return op == selection.Equals || op == selection.DoubleEquals || op == selection.In
}
