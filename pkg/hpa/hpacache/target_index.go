package hpacache

import (
	"cmp"
	"slices"
	"sync"

	"github.com/plimsoll-k8s/plimsoll/pkg/workload"
)

// MaxAutoscalersPerTarget bounds the result of ListByTarget, so that the cost of many autoscalers on one target is linear.
const MaxAutoscalersPerTarget = 20

// targetIndex holds the autoscalers of each target in the order of ListByTarget. The zero value is an empty index.
type targetIndex struct {
	mu      sync.RWMutex
	entries map[workload.Ref][]indexEntry
}

type indexEntry struct {
	key         Key
	isObserving bool
}

func newIndexEntry(a *Autoscaler) indexEntry { return indexEntry{a.Key, !a.IsScalingEnabled()} }

func compareEntries(a, b indexEntry) int {
	return cmp.Or(compareBools(a.isObserving, b.isObserving), cmp.Compare(a.key.Name, b.key.Name), compareBools(b.key.IsHPA, a.key.IsHPA))
}

func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

func (x *targetIndex) applyChange(before, after *Autoscaler) {
	if before != nil && after != nil && before.Target == after.Target && newIndexEntry(before) == newIndexEntry(after) {
		return
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	if before != nil {
		entries := x.entries[before.Target]
		if i, isFound := slices.BinarySearchFunc(entries, newIndexEntry(before), compareEntries); isFound && len(entries) > 1 {
			x.entries[before.Target] = slices.Delete(entries, i, i+1)
		} else if isFound {
			delete(x.entries, before.Target)
		}
	}
	if after != nil {
		if x.entries == nil {
			x.entries = map[workload.Ref][]indexEntry{}
		}
		i, _ := slices.BinarySearchFunc(x.entries[after.Target], newIndexEntry(after), compareEntries)
		x.entries[after.Target] = slices.Insert(x.entries[after.Target], i, newIndexEntry(after))
	}
}

func (x *targetIndex) listEntries(target workload.Ref) []indexEntry {
	x.mu.RLock()
	defer x.mu.RUnlock()
	entries := x.entries[target]
	return slices.Clone(entries[:min(len(entries), MaxAutoscalersPerTarget)])
}
